"""An evaluation as terminal tables."""

from collections import defaultdict
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drivegen.metrics.records import Comparison, Evaluation, Figure, ScoredRun, Scores
from drivegen.narration.records import Validation

MAIN_FIGURES = 7  # the rest go in a second table, so that both fit 80 columns


def print_evaluation(evaluation: Evaluation, validations: dict[str, Validation]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    rows, figures = list(_rows(evaluation)), list(evaluation.figures.items())
    for table in (
        _figure_table(rows, dict(figures[:MAIN_FIGURES])),
        _figure_table(rows, dict(figures[MAIN_FIGURES:])),
        _time_table(evaluation),
        *(_narration_table(name, found) for name, found in validations.items()),
    ):
        if len(table.columns) > 1:
            console.print(table)
    for line in _remarks(evaluation):
        console.print(line, soft_wrap=True)


def _rows(evaluation: Evaluation) -> Iterator[tuple[Text, Scores, ScoredRun]]:
    """Runs on the same real clips, then the baselines that they share."""
    for group in evaluation.groups():
        yield from ((Text(run.name, "bold"), run.scores, run) for run in group)
        yield from ((Text(f"  {name}"), s, group[0]) for name, s in group[0].baselines.items())


def _table(*headings: str | Text, title: str | Text | None = None) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, title=title)
    table.add_column(overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _figure_table(rows: list[tuple[Text, Scores, ScoredRun]], figures: dict[str, Figure]) -> Table:
    shown = [name for name in figures if any(name in scores.values for _, scores, _ in rows)]
    table = _table(*(figures[name].label for name in shown))
    for label, scores, _ in rows:
        if any(name in scores.values for name in shown):
            table.add_row(label, *(_cell(scores, name, figures[name].digits) for name in shown))
    return table


def _cell(scores: Scores, name: str, digits: int) -> Text:
    if (value := scores.values.get(name)) is None:
        return Text("-")
    cell = Text(f"{value:.{digits}f}")
    if interval := scores.intervals.get(name):
        margin = max(value - interval[0], interval[1] - value)
        cell.append(f"\n±{margin:.{digits}f}", "dim")
    return cell


def _time_table(evaluation: Evaluation) -> Table:
    """The Fréchet distance in up to eight windows, where the runs' windows are alike."""
    name, figure = next(iter(evaluation.figures.items()))
    rows = [row for row in _rows(evaluation) if len(row[1].by_window.get(name, [])) > 1]
    seconds = {run.protocol.window / run.protocol.fps for *_, run in rows}
    if len(seconds) != 1:
        return Table()
    count, step = max(len(scores.by_window[name]) for _, scores, _ in rows), seconds.pop()
    shown = range(0, count, -(-count // 8))
    table = _table(*(f"{n * step:.1f} s" for n in shown), title=f"{figure.label} by window's start")
    for label, scores, _ in rows:
        values = scores.by_window[name]
        table.add_row(label, *(f"{values[n]:.0f}" if n < len(values) else "-" for n in shown))
    return table


def _narration_table(name: str, validation: Validation) -> Table:
    title = Text(f"How often {validation.vlm} reads the real future as it reads:")
    table = _table(Text(name), "Another drive", "Blank frames", "Clips", title=title)
    table.caption = Text(" ".join(validation.notes))
    for field, agreed in validation.agreement.items():
        shares = (agreed.prediction, agreed.other_clip, agreed.blank)
        table.add_row(field, *("-" if x is None else f"{x:.0%}" for x in shares), str(agreed.count))
    return table


def _remarks(evaluation: Evaluation) -> Iterator[str]:
    runs, about = evaluation.runs, defaultdict(list)
    for run in runs:
        for remark in _about(run, evaluation.figures):
            about[remark].append(run.name)
    for remark, names in about.items():
        yield remark if len(names) == len(runs) else f"{', '.join(names)}: {remark}"
    if any(run.scores.intervals for run in runs):
        yield "± is a 95% interval from resampling clips."
    for comparison in evaluation.comparisons:
        yield f"{comparison.second} minus {comparison.first}:{_verdict(comparison, evaluation)}"


def _about(run: ScoredRun, figures: dict[str, Figure]) -> Iterator[str]:
    protocol, distance = run.protocol, next(iter(figures.values())).label
    yield (
        f"Clips: {protocol.clips}, of {protocol.frames} frames after {protocol.observed} observed, "
        f"{protocol.size}×{protocol.size} at {protocol.fps:g} fps."
    )
    if network := protocol.network:
        yield (
            f"{distance}: {protocol.fvd_clips} clips against {protocol.fvd_real_clips} real, "
            f"{protocol.fvd_frames} frames each, on {network.name} from {network.weights} "
            f"({network.sha256[:8]}, {network.precision})."
        )
    if run.floor is not None:
        yield (
            f"Floor: real against real scores {run.floor:.1f} with {protocol.floor_clips} clips a "
            f"side; compare it with {distance} of halves."
        )
    yield from run.notes
    left_out, missing = defaultdict(list), defaultdict(list)
    for clip, why in run.left_out.items():
        left_out[why].append(clip)
    for why, clips in left_out.items():
        yield f"Left out {len(clips)} ({', '.join(clips[:3])}{', ...' * (len(clips) > 3)}): {why}"
    for name, why in run.reasons.items():
        if not name.startswith("diversity"):  # which most runs neither have nor miss
            missing[why].append(figures[name].label if name in figures else name)
    for why, labels in missing.items():
        yield f"No {', '.join(labels)}: {why}"


def _verdict(comparison: Comparison, evaluation: Evaluation) -> str:
    if comparison.reason:
        return f" not compared. {comparison.reason}"
    found = defaultdict(list)
    for name, change in comparison.differences.items():
        label, _, digits, _ = evaluation.figures[name]
        margin = change.interval[1] - change.value
        kind = "beyond noise" if change.beyond_noise else "within noise"
        found[kind].append(f"{label} {change.value:+.{digits}f} ±{margin:.{digits}f}")
    return "".join(f"\n  {kind}: {', '.join(found[kind])}" for kind in sorted(found))
