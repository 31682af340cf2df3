"""One run's record: its figures, its protocol, and a reason for whatever is missing."""

from dataclasses import replace

from drivegen.metrics.baselines import BASELINES
from drivegen.metrics.dynamics import REPLAY_FROM, WINDOW
from drivegen.metrics.measuring import GENERATED, REAL, Bench, Measured
from drivegen.metrics.pairs import Inputs
from drivegen.metrics.records import (
    Example,
    Protocol,
    ScoredClip,
    ScoredRun,
    distance_names,
    figures,
)
from drivegen.metrics.scoring import Column, between_halves, half_size, score_clip, score_side
from drivegen.metrics.uncertainty import FEWEST_CLIPS, Estimate, digest

EXAMPLES = 3  # of the best clips, and as many of the worst
EXAMPLE_FRAMES = 600  # a longer prediction is shown only this far


def summarise(
    name: str,
    inputs: Inputs,
    bench: Bench,
    measured: list[Measured],
    network: str,
    failures: dict[str, str],
) -> tuple[ScoredRun, dict[str, Estimate]]:
    """`failures` says why `fvd` or `lpips` was not measured."""
    generated = [clip for clip, pair in zip(measured, inputs.pairs, strict=True) if pair.samples]
    real = [clip for clip, pair in zip(measured, inputs.pairs, strict=True) if pair.real]
    clips = sorted(measured, key=lambda clip: clip.identity)  # so that names change no figure
    scores, estimates = score_side(clips, GENERATED, network)
    sides = BASELINES if bench.baselines and clips else {}
    baselines = {side: score_side(clips, side, network)[0] for side in sides}
    floor = between_halves(clips, REAL)

    longest = max((clip.frames for clip in generated), default=0)
    protocol = Protocol(
        clips=len(generated),
        paired=inputs.paired,
        observed=inputs.observed,
        frames=longest,
        fps=round(inputs.fps, 3),
        size=inputs.size,
        clips_by_step=[sum(clip.frames > step for clip in generated) for step in range(longest)],
        window=WINDOW,
        fvd_clips=len(Column.of(clips, GENERATED, "features")),
        fvd_real_clips=len(Column.of(clips, REAL, "features")),
        fvd_frames=bench.fvd_frames,
        floor_clips=half_size(clips),
        network=bench.extractor.network if bench.extractor else None,
        lpips=bench.lpips.identity if bench.lpips else None,
        real_sha256=digest(sorted(clip.identity for clip in real)),
    )
    present = {"baselines": baselines, "floor": floor is not None, "intervals": scores.intervals}
    found = {*scores.values, *(key for key, there in present.items() if there)}
    reasons = _reasons(protocol, bench, network, failures)
    per_clip = [score_clip(clip) for clip in generated] if inputs.paired else []
    best, worst = _examples(per_clip, inputs)
    run = ScoredRun(
        name=name,
        settings=inputs.settings,
        protocol=protocol,
        scores=scores,
        baselines=baselines,
        floor=floor,
        reasons={key: reason for key, reason in reasons.items() if key not in found},
        left_out=inputs.left_out,
        notes=inputs.notes + _notes(protocol, network),
        per_clip=per_clip,
        best=best,
        worst=worst,
    )
    return run, estimates


def _reasons(
    protocol: Protocol, bench: Bench, network: str, failures: dict[str, str]
) -> dict[str, str]:
    """For everything that could be missing, the first cause that applies."""

    def skipped(part: str) -> str | None:
        return None if bench.options.wants(part) else "--only leaves it out."

    fd, kd = distance_names(network)
    no_features = skipped("fvd") or failures.get("fvd")
    unpaired = None if protocol.paired else "It needs real videos named like the generated ones."
    unobserved = None if protocol.observed else "No frames were observed; see --observe."
    too_short = None if protocol.frames > 1 else "It needs 2 predicted frames."
    no_halves = no_features or "It needs 4 real clips, to make two halves."
    one_sample = "It needs two futures of a clip, from `generate --samples 2`."
    reasons = {
        **dict.fromkeys(("fvd", "kvd"), f"It is defined on I3D, and these features are {network}."),
        **dict.fromkeys((fd, kd), no_features),
        **dict.fromkeys(("psnr", "ssim"), skipped("pixels") or unpaired),
        "lpips": skipped("lpips") or unpaired or failures.get("lpips"),
        "motion_ratio": skipped("motion") or too_short or "The real clips stand still.",
        "replayed": skipped("motion")
        or unobserved
        or f"It needs over {REPLAY_FROM} predicted frames.",
        f"{fd}_with_observed": skipped("fvd-detail") or no_features or unobserved,
        f"{fd}_halves": no_halves,
        "diversity_psnr": skipped("pixels") or one_sample,
        "diversity_lpips": skipped("lpips") or failures.get("lpips") or one_sample,
        "floor": no_halves,
        "baselines": unpaired or unobserved or "--no-baselines leaves them out.",
        "intervals": f"They need {FEWEST_CLIPS} clips.",
    }
    if not protocol.clips:
        return dict.fromkeys(reasons, "No clip has a real future to be compared with.")
    return {key: reason for key, reason in reasons.items() if reason}


def _notes(protocol: Protocol, network: str) -> list[str]:
    label, length = figures(network)[distance_names(network)[0]].label, protocol.fvd_frames
    notes = []
    if protocol.clips and (reaching := protocol.clips_by_step[-1]) < protocol.clips:
        notes.append(
            f"Only {reaching} of the {protocol.clips} clips reach predicted frame "
            f"{protocol.frames}, so later steps are means over fewer clips."
        )
    if length and (protocol.fvd_clips < protocol.clips or length < protocol.frames):
        notes.append(
            f"{label} needs one length, so it takes the first {length} predicted frames of the "
            f"{protocol.fvd_clips} clips that have them; --frames sets a shorter one."
        )
    return notes


def _examples(clips: list[ScoredClip], inputs: Inputs) -> tuple[list[Example], list[Example]]:
    """The best clips, best first, and the worst, worst first."""
    pairs = {pair.name: pair for pair in inputs.pairs}

    def example(clip: ScoredClip) -> Example:
        pair = pairs[clip.name]
        assert pair.real is not None
        clip = replace(clip, frames=min(clip.frames, EXAMPLE_FRAMES))
        end = inputs.observed + clip.frames
        real, generated = (video.load()[:end] for video in (pair.real, pair.samples[0]))
        if end < pair.frames:  # a slice would keep the whole video alive
            real, generated = real.copy(), generated.copy()
        return Example(clip=clip, real=real, generated=generated, aspect=pair.aspect)

    # Plain PSNR would call the clips in which the car stands still the best.
    ranked = sorted(
        (clip for clip in clips if "psnr" in clip.values),
        key=lambda clip: -clip.values.get("psnr_over_freeze", clip.values["psnr"]),
    )
    middle = (len(ranked) + 1) // 2
    best, worst = ranked[:middle][:EXAMPLES], ranked[middle:][::-1][:EXAMPLES]
    return [example(clip) for clip in best], [example(clip) for clip in worst]
