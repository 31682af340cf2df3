"""The page of many clips: what `drivegen evaluate` writes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivegen.metrics.records import Evaluation, Example, Figure, Protocol, ScoredRun, Scores
from drivegen.narration.records import Validation
from drivegen.progress import counted
from drivegen.report.charts import Chart, Series, make_chart
from drivegen.report.media import Pane, Player, Timing, make_player
from drivegen.report.page import write_page
from drivegen.report.settings import describe_settings


@dataclass(frozen=True)
class Row:
    name: str
    scores: Scores
    baseline: bool = False


@dataclass(frozen=True)
class Board:
    """Runs that were scored on the same real clips, followed by the baselines that they share."""

    runs: list[ScoredRun]
    rows: list[Row]
    figures: dict[str, Figure]  # those that some row has
    charts: list[Chart]


def write_evaluation_report(
    path: Path, evaluation: Evaluation, validations: Mapping[str, Validation] | None = None
) -> Path:
    """`validations` holds the narration's, by the name of the run."""
    return write_page(
        path,
        "evaluation.html",
        evaluation=evaluation,
        boards=make_boards(evaluation),
        left_out=_left_out(evaluation),
        validations=validations or {},
        example_player=example_player,
        describe=describe_run,
    )


def make_boards(evaluation: Evaluation) -> list[Board]:
    boards = []
    for runs in evaluation.groups():
        rows = [Row(run.name, run.scores) for run in runs]
        rows += [Row(name, scores, baseline=True) for name, scores in runs[0].baselines.items()]
        figures = {
            key: figure
            for key, figure in evaluation.figures.items()
            if any(key in row.scores.values for row in rows)
        }
        charts = list(_charts(rows, evaluation.figures, runs[0].protocol))
        boards.append(Board(runs, rows, figures, charts))
    return boards


def example_player(example: Example, protocol: Protocol) -> Player:
    panes = [Pane("Prediction", example.generated), Pane("Real future", example.real, real=True)]
    frames = protocol.observed + example.clip.frames
    return make_player(panes, Timing(protocol.fps, protocol.observed, frames, example.aspect))


def _charts(rows: list[Row], figures: dict[str, Figure], protocol: Protocol) -> Iterator[Chart]:
    for key, figure in figures.items():
        series = []
        windowed = any(key in row.scores.by_window for row in rows)
        for row in rows:
            values: Sequence[float | None]
            values = (row.scores.by_window if windowed else row.scores.by_step).get(key, [])
            # A window is drawn at its middle, and a frame at its own time.
            frames, offset = (protocol.window, 0.5) if windowed else (1, 1)
            known = {
                (index + offset) * frames / protocol.fps: value
                for index, value in enumerate(values)
                if value is not None
            }
            if known:
                series.append(Series(row.name, list(known), list(known.values()), row.baseline))
        if any(len(line.x) > 1 for line in series):  # one point would only repeat the table
            hints = [f"{figure.better} is better"] if figure.better else []
            hints += [f"in windows of {protocol.window} frames"] if windowed else []
            yield make_chart(figure.label, ", ".join(hints), series)


def _left_out(evaluation: Evaluation) -> dict[str, str]:
    """Each distinct reason once, under everything that it explains."""
    names = {key: figure.label for key, figure in evaluation.figures.items()}
    explained: dict[str, list[str]] = defaultdict(list)
    for key, why in dict.fromkeys(item for run in evaluation.runs for item in run.reasons.items()):
        runs = [run.name for run in evaluation.runs if run.reasons.get(key) == why]
        which = f" ({', '.join(runs)})" if len(runs) < len(evaluation.runs) else ""
        explained[why].append(names.get(key, key.capitalize()) + which)
    return {", ".join(what): why for why, what in explained.items()}


def describe_run(run: ScoredRun) -> dict[str, Any]:
    protocol, network = run.protocol, run.protocol.network
    return {
        "Clips": f"{protocol.clips:,}, {'paired' if protocol.paired else 'unpaired'}",
        "Observed frames": protocol.observed,
        "Scored frames": f"up to {protocol.frames}",
        "Picture": f"{protocol.size}×{protocol.size} at {protocol.fps:g} fps",
        "Distances on": network
        and f"{protocol.fvd_clips} generated and {counted(protocol.fvd_real_clips, 'real clip')} "
        f"of {counted(protocol.fvd_frames, 'frame')}",
        "Network": network and f"{network.name} in {network.precision}, from {network.weights}",
        "Network’s SHA-256": network and network.sha256[:16],
        "LPIPS": protocol.lpips,
        "Real frames’ SHA-256": protocol.real_sha256[:16],
        **describe_settings(run.settings),
    }
