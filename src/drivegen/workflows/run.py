"""The main job: one clip in; its future generated, scored, narrated and put on a page."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from drivegen import generation, metrics, narration
from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.generation import Settings, make_plan
from drivegen.generation.prediction import sample_options
from drivegen.models import VideoModel
from drivegen.progress import say
from drivegen.report.run import ClipScores, Closeness, Future, Run, is_run_report, write_run_report
from drivegen.results import Result
from drivegen.sources import Clip

REPORT = "report.html"
WHAT_IF = {
    "Left": make_plan(steer=-0.5),
    "Straight": make_plan(steer=0.0),
    "Right": make_plan(steer=0.5),
    "Stop": make_plan(steer=0.0, speed=0.0),
}


def run(
    clip: Clip,
    out: Path,
    model: VideoModel,
    settings: Settings,
    *,
    vlm: str | None = narration.DEFAULT_VLM,
    what_if: bool = False,
) -> Run:
    """Write `out/<clip>/` and `out/report.html`, which names whatever had to be left out.

    `vlm=None` leaves out the narration. `what_if` adds `out/what-if/<choice>/<clip>/`.
    """
    if (out / REPORT).exists() and not is_run_report(out / REPORT):
        raise DrivegenError(
            f"{out} already holds a {REPORT} that `drivegen run` did not write; "
            "choose another --out."
        )
    jobs = {out: settings}
    for title, plan in WHAT_IF.items() if what_if else ():
        jobs[out / "what-if" / title.lower()] = replace(settings, controls=plan)
    for job in jobs.values():  # a model that cannot be steered refuses before any work
        sample_options(model, clip.frames[: settings.observe], job)
    results = [generation.generate([clip], folder, model, job)[0] for folder, job in jobs.items()]

    with ThreadPoolExecutor(1) as pool:  # loading a VLM keeps only one core busy
        scoring = pool.submit(score_clip, results[0])
        futures, unsaid = _narrate(results, vlm)
    scores, left_out = scoring.result(), {}
    if scores is None:
        left_out["Scores"] = (
            "The source ends with the observed frames, so there is no real future to compare "
            "with; use a longer one or a lower --observe."
        )
    finished = Run(
        future=futures[0],
        scores=scores,
        what_if=dict(zip(WHAT_IF, futures[1:], strict=what_if)),
        vlm=None if "Narration" in unsaid else vlm,
        left_out=left_out | unsaid,
    )
    write_run_report(out / REPORT, finished)
    return finished


def score_clip(result: Result) -> ClipScores | None:
    """The scores that need neither a download nor a second clip. `None` with no real future."""
    observed = result.meta.observed
    real = result.real()[observed:]
    if not len(real):
        return None
    predicted = result.sample()[observed:][: len(real)]

    def closeness(frames: Frames) -> Closeness:
        return Closeness(metrics.psnr(real, frames).tolist(), metrics.ssim(real, frames).tolist())

    frozen = metrics.BASELINES["freeze"](result.real()[:observed], len(real))
    return ClipScores(
        closeness(predicted), closeness(frozen), metrics.motion_ratio(real, predicted)
    )


def _narrate(results: list[Result], vlm: str | None) -> tuple[list[Future], dict[str, str]]:
    """Each result with its narration, and what was left out of those."""
    if vlm is None:
        turned_off = "It was turned off; run again without --no-narrate."
        return list(map(Future, results)), {"Narration": turned_off}
    clips = map(narration.predicted_clip, results)
    say(f"Narrating with {vlm}")
    try:
        narrator = narration.load_narrator(vlm)
    except DrivegenError as error:  # what optical flow measures needs no model
        return list(map(Future, results, narration.measure(clips))), {"Narration": str(error)}
    narrations = narrator.narrate(clips)
    failure = next((each.no_advice for each in narrations if each.no_advice), None)
    return list(map(Future, results, narrations)), {"Advice": failure} if failure else {}
