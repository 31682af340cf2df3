"""What a dataset holds, at a glance: a table and a contact sheet."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from rich.table import Table
from rich.text import Text

from drivegen.dataset.store import Dataset
from drivegen.files import atomic
from drivegen.frames import stretch
from drivegen.sources.prepared import Entry

SHEET = "contact-sheet.jpg"
MOST_CLIPS, MOMENTS, COLUMNS = 48, 4, 3
WIDTH, HEIGHT, CAPTION, MARGIN = 128, 80, 20, 12  # pixels
COLOURS = {"train": "#d8dee9", "test": "#ffc857"}


def summary_table(dataset: Dataset) -> Table:
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in sorted(dataset.entries, key=lambda entry: entry.split, reverse=True):
        groups[entry.split, entry.camera].append(entry)
    table = Table("Split", "Camera", box=None)
    for heading in ("Drives", "Clips", "Frames", "Shortest", "Longest", "Minutes"):
        table.add_column(heading, justify="right")
    for (split, camera), entries in groups.items():
        lengths = [entry.frames for entry in entries]
        drives = {entry.drive for entry in entries}
        counts = (len(drives), len(entries), sum(lengths), min(lengths), max(lengths))
        minutes = sum(lengths) / dataset.fps / 60
        table.add_row(split, Text(camera), *(f"{count:,}" for count in counts), f"{minutes:.1f}")
    return table


def write_contact_sheet(dataset: Dataset) -> Path:
    """A few moments from each clip, or from an even spread of the clips where there are many."""
    shown = min(MOST_CLIPS, len(dataset.entries))
    entries = [dataset.entries[i * len(dataset.entries) // shown] for i in range(shown)]
    cell_width, cell_height = MOMENTS * WIDTH + MARGIN, HEIGHT + CAPTION + MARGIN
    columns, rows = min(COLUMNS, shown), -(-shown // COLUMNS)
    size = (columns * cell_width + MARGIN, rows * cell_height + MARGIN)
    sheet = Image.new("RGB", size, "#15181e")
    draw = ImageDraw.Draw(sheet)
    for index, entry in enumerate(entries):
        row, column = divmod(index, COLUMNS)
        left, top = MARGIN + column * cell_width, MARGIN + row * cell_height
        moments = np.linspace(0, entry.frames - 1, MOMENTS).round().astype(int)
        width = int(np.clip(HEIGHT * entry.aspect, 1, WIDTH))
        strip = np.hstack(list(stretch(dataset.clip(entry).frames[moments], width, HEIGHT)))
        sheet.paste(Image.fromarray(strip), (left, top + CAPTION))
        caption = f"{entry.split}  |  {entry.frames} frames  |  {entry.name[-52:]}"
        draw.text((left, top), caption, COLOURS[entry.split], font_size=13)
    with atomic(dataset.folder / SHEET) as partial:
        sheet.save(partial, quality=88)
    return dataset.folder / SHEET
