"""What a plan will do, and roughly what it will cost on this machine."""

from dataclasses import replace

from rich.filesize import decimal

from drivegen.device import best_device
from drivegen.generation.prediction import sample_options, seconds_per_call
from drivegen.progress import counted
from drivegen.sources.rendered import render_drive
from drivegen.workflows.reproduce import paper
from drivegen.workflows.reproduce.plan import Plan

# A training step, in sampling calls on ten frames given ten. Timing a real step would need the
# memory and the downloads of training itself. `benchmarks.training speed` prints these ratios.
STEP_COST = {"paper": 3.2, "fast": 2.2}
COPIES = 1 + 2 * 4  # of the weights: the model, and two checkpoints with their EMA and Adam moments


def forecast(plan: Plan) -> str:
    """The stages with their time and disk, from timing one network call."""
    model, sampling, cameras = plan.model.to(best_device()).eval(), plan.sampling, paper.CAMERAS
    size, half = plan.settings.size, model.config.window // 2
    observed = render_drive(frames=half, size=size).clip.frames
    call = seconds_per_call(model, observed, half, half, sample_options(model, observed, sampling))

    tests = len(cameras) * plan.test_videos
    schedules = [
        replace(sampling, scheme=s).schedule(model, sampling.observe) for s in paper.SCHEMES
    ]
    calls = tests * (sampling.steps or 1) * sum(len(each.stages) for each in schedules)
    video = sampling.frames * size * size * 3
    parameters = sum(parameter.numel() for parameter in model.parameters())
    rows = [
        (
            f"Prepare {plan.train_videos} + {plan.test_videos} videos of {sampling.frames} frames "
            f"for each of {len(cameras)} cameras",
            None,
            len(cameras) * (plan.train_videos + plan.test_videos) * video,
        ),
        *(
            (
                f"Train {camera}: {counted(iterations, 'iteration')}, "
                f"{parameters / 1e6:.1f}M parameters",
                iterations * STEP_COST[model.preset] * call,
                4 * parameters * COPIES,
            )
            for camera, iterations in plan.iterations.items()
        ),
        (
            f"Sample {tests} videos by {len(schedules)} schemes: {calls:,} network calls",
            calls * call,
            2 * tests * len(schedules) * video,  # each beside its real frames
        ),
        (f"Score, narrate with {plan.settings.vlm}, and report", None, 0),
    ]
    time, disk = sum(row[1] or 0 for row in rows), sum(row[2] for row in rows)
    rows.append((f"In all, on this machine's {model.device.type}, roughly", time, disk))
    width = max(len(row[0]) for row in rows)
    lines = [
        f"{what:{width}}  {_duration(seconds):>11}  {_bytes(stored):>8}".rstrip()
        for what, seconds, stored in rows
    ]
    lines += ["", "Departures from the paper:"]
    lines += [f"  {name}: {ours} (paper: {its})" for name, (its, ours) in plan.departures().items()]
    return "\n".join(lines)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "not timed"
    units = {"day": 86400, "hour": 3600, "minute": 60}
    unit = next((name for name, length in units.items() if seconds >= 2 * length), "second")
    return counted(round(seconds / units.get(unit, 1)), unit)


def _bytes(count: int) -> str:
    return decimal(count) if count else ""
