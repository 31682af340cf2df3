"""The frames-by-stages diagram: a row for each stage and a column for each frame."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from drivegen.errors import DrivegenError
from drivegen.files import atomic, is_marked
from drivegen.generation.schemes import Stage

COLOURS = {"not yet known": "#e6e8ec", "known": "#a9b0bb", "given": "#e4572e", "sampled": "#2a7de1"}
INK = "#77808c"  # legible on light and dark pages
MOST_ROWS, MOST_COLUMNS = 120, 400  # past these, neighbours share a cell
WIDTH, LEFT, TOP = 880, 56, 30
TITLE = "Frames given and sampled at each stage"  # near the start of every diagram's file

Box = tuple[float, float, float, float, str]  # x, y, width, height, colour
Label = tuple[float, float, str]  # x, baseline, text


def diagram_svg(stages: Sequence[Stage]) -> str:
    """An `<svg>` element that scales to its container. It holds no text but our own."""
    width, height, boxes, labels = _lay_out(stages)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{TITLE}" font-family="sans-serif" '
        'font-size="12" shape-rendering="crispEdges">',
        *(
            f'<rect x="{x:.1f}" y="{y:.1f}" width="{w:.1f}" height="{h:.1f}" fill="{colour}"/>'
            for x, y, w, h, colour in boxes
        ),
        *(f'<text x="{x:.0f}" y="{y:.0f}" fill="{INK}">{text}</text>' for x, y, text in labels),
    ]
    return "".join(parts) + "</svg>"


def save_diagram(path: Path, stages: Sequence[Stage]) -> None:
    """Write the diagram as `.svg` or `.png`. Only another diagram is replaced."""
    if path.suffix.lower() not in (".svg", ".png"):
        raise DrivegenError(f"--plot {path} must end in .svg or .png.")
    if path.exists() and not is_marked(path, TITLE):
        raise DrivegenError(f"--plot {path} exists and is not a diagram; choose another name.")
    picture = diagram_svg(stages).encode() if path.suffix.lower() == ".svg" else _png(stages)
    with atomic(path) as partial:
        partial.write_bytes(picture)


def _png(stages: Sequence[Stage], zoom: int = 2) -> bytes:
    width, height, boxes, labels = _lay_out(stages)
    picture = Image.new("RGB", (width * zoom, height * zoom), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(12 * zoom)
    for x, y, w, h, colour in boxes:
        draw.rectangle([round(edge * zoom) for edge in (x, y, x + w, y + h)], colour)
    for x, y, text in labels:
        draw.text((x * zoom, y * zoom), text, INK, font, anchor="ls")
    info = PngInfo()
    info.add_text("Title", TITLE)
    picture.save(buffer := BytesIO(), "png", pnginfo=info)
    return buffer.getvalue()


def _lay_out(stages: Sequence[Stage]) -> tuple[int, int, list[Box], list[Label]]:
    frames = 1 + max(max(stage.sample) for stage in stages)
    grid = _grid(stages, frames)
    across, down = WIDTH / grid.shape[1], min(14, 480 / len(grid))
    bottom = TOP + round(down * len(grid))
    colours = list(COLOURS.values())
    boxes = [
        (LEFT + start * across, TOP + row * down, length * across, down * 0.85, colours[state])
        for row, states in enumerate(grid)
        for start, length, state in _runs(states)
    ]
    labels: list[Label] = [(6, TOP + 10, "stage 1"), (6, bottom + 16, "frame")]
    if len(stages) > 1:
        labels.append((6, bottom - 3, str(len(stages))))
    for index in sorted({round(part * (frames - 1) / 5) for part in range(6)}):
        labels.append((LEFT + index * WIDTH / frames, bottom + 16, str(index)))
    for place, (name, colour) in enumerate(reversed(COLOURS.items())):
        boxes.append((LEFT + place * 90, 6, 12, 12, colour))
        labels.append((LEFT + place * 90 + 17, 16, name))
    return LEFT + WIDTH + 40, bottom + 22, boxes, labels


def _grid(stages: Sequence[Stage], frames: int) -> NDArray[np.int64]:
    """Each cell's place in `COLOURS`; where frames or stages share a cell, the highest."""
    rows, columns = min(len(stages), MOST_ROWS), min(frames, MOST_COLUMNS)
    column_of = np.arange(frames) * columns // frames
    known_from = np.zeros(columns, int)
    grid = np.zeros((rows, columns), int)
    for number, stage in enumerate(stages):
        row = number * rows // len(stages)
        np.maximum.at(grid[row], column_of[stage.given], 2)
        grid[row, column_of[stage.sample]] = 3
        known_from[column_of[stage.sample]] = row
    return np.maximum(grid, np.arange(rows)[:, None] >= known_from)


def _runs(states: NDArray[np.int64]) -> Iterator[tuple[int, int, int]]:
    """Start, length and state of each run of equal cells."""
    starts = np.flatnonzero(np.diff(states, prepend=-1))
    return zip(starts, np.diff(starts, append=len(states)), states[starts], strict=True)
