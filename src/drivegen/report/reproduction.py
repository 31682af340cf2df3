"""The page of the whole paper: what `drivegen reproduce` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from markupsafe import Markup

from drivegen.generation import Stage, diagram_svg
from drivegen.metrics.records import Evaluation
from drivegen.narration import NOTICE, Example, Narration
from drivegen.report.evaluation import describe_run, make_boards
from drivegen.report.media import Pane, Player, make_player, make_strip, picture_url
from drivegen.report.page import write_page
from drivegen.report.settings import last_part
from drivegen.results import Result


@dataclass(frozen=True, kw_only=True)
class Camera:
    """One camera's model and results, beside the paper's."""

    name: str
    iterations: int
    seconds: float  # of training
    paper_iterations: int
    paper_hours: float
    paper_fvd: dict[str, float]  # by scheme
    samples: dict[str, list[Result]]  # likewise
    evaluation: Evaluation  # with a run named after each scheme


@dataclass(frozen=True)
class Narrated:
    vlm: str
    examples: Sequence[Example]
    clips: list[tuple[Result, Narration]]


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    is_waymo: bool
    cameras: list[Camera]
    narrated: Narrated | None
    departures: dict[str, tuple[str, str]]  # the paper's choice, then ours
    left_out: dict[str, str]  # what, then why and how to get it


def write_reproduction_report(path: Path, reproduction: Reproduction) -> Path:
    diagrams = {
        scheme: Markup(diagram_svg([Stage(**stage) for stage in results[0].meta.stages]))
        for scheme, results in reproduction.cameras[0].samples.items()
    }
    return write_page(
        path,
        "reproduction.html",
        **vars(reproduction),
        diagrams=diagrams,
        twins=_twins(reproduction.cameras),
        describe=describe_run,
        make_boards=make_boards,
        make_strip=make_strip,
        schemes_player=_schemes_player,
        picture_url=picture_url,
        last_part=last_part,
        notice=NOTICE,
    )


def _twins(cameras: list[Camera]) -> list[tuple[str, str]]:
    """Pairs of schemes that gave the very same frames, whose equal scores would look a mistake."""
    return [
        (one, other)
        for one, other in combinations(cameras[0].samples, 2)
        if all(
            np.array_equal(a.sample(), b.sample())
            for camera in cameras
            for a, b in zip(
                camera.samples.get(one, ()), camera.samples.get(other, ()), strict=False
            )
        )
    ]


def _schemes_player(camera: Camera) -> Player:
    """The first test clip's real future, beside what each scheme made of it."""
    firsts = {scheme: results[0] for scheme, results in camera.samples.items()}
    first = next(iter(firsts.values()))
    panes = [Pane(scheme, result.sample()) for scheme, result in firsts.items()]
    return make_player([Pane("Real future", first.real(), real=True), *panes], first.meta)
