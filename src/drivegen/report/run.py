"""The page of one clip: what `drivegen run` writes."""

from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from drivegen.files import is_marked
from drivegen.generation import Stage, diagram_svg
from drivegen.narration.records import NOTICE, Narration
from drivegen.report.charts import Chart, Series, make_chart
from drivegen.report.media import Pane, make_player, make_strip, panes_of
from drivegen.report.page import write_page
from drivegen.report.settings import describe_settings, last_part
from drivegen.results import Result


@dataclass(frozen=True)
class Closeness:
    """Against the real future, for each frame that has one."""

    psnr: list[float]
    ssim: list[float]


@dataclass(frozen=True)
class ClipScores:
    prediction: Closeness
    frozen: Closeness  # the last observed frame, repeated
    motion_ratio: float | None  # predicted over real; None if the real future stands still


@dataclass(frozen=True)
class Future:
    result: Result
    narration: Narration | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    future: Future
    scores: ClipScores | None = None
    what_if: dict[str, Future] = field(default_factory=dict)  # by title
    vlm: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # what, then why and how to get it


def write_run_report(path: Path, run: Run) -> Path:
    result = run.future.result
    meta, size = result.meta, result.sample().shape[1]
    choices = [Pane(title, future.result.sample()) for title, future in run.what_if.items()]
    return write_page(
        path,
        "run.html",
        run=run,
        name=result.name,
        meta=meta,
        player=make_player(panes_of(result), meta, least_size=256),
        what_if=make_player(choices, meta, least_size=192) if choices else None,
        strip=make_strip(result),
        charts=_charts(run.scores, meta.fps) if run.scores else [],
        diagram=Markup(diagram_svg([Stage(**stage) for stage in meta.stages])),
        settings={
            "Source": last_part(meta.source),
            "Start": f"{meta.start:g} s",
            "Camera": meta.camera,
            "Picture": f"{size}×{size} at {meta.fps:g} fps",
            **describe_settings(meta.settings | {"observe": meta.observed}),
            "VLM": last_part(run.vlm),
        },
        notice=NOTICE,
    )


def is_run_report(path: Path) -> bool:
    return is_marked(path, '<meta name="generator" content="drivegen run">')


def _charts(scores: ClipScores, fps: float) -> list[Chart]:
    ours, frozen = scores.prediction, scores.frozen
    if len(ours.psnr) < 2:  # one point would only repeat the tiles
        return []
    seconds = [(index + 1) / fps for index in range(len(ours.psnr))]
    return [
        make_chart(
            title,
            hint,
            [Series("Prediction", seconds, a), Series("Frozen picture", seconds, b, baseline=True)],
        )
        for title, hint, a, b in (
            ("PSNR", "dB, higher is closer", ours.psnr, frozen.psnr),
            ("SSIM", "1 is identical", ours.ssim, frozen.ssim),
        )
    ]
