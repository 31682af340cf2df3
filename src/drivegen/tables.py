"""Small tables that people write or export: CSV, TSV, JSON and JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from drivegen.errors import DrivegenError

LARGEST = 64 << 20  # bytes

Row = tuple[str, dict[str, Any]]  # where it stands ("line 3"), and its cells by lower-case column


def read_table(path: Path, key: Collection[str]) -> list[Row]:
    """The rows of a table that has a column with one of the names in `key`.

    In a CSV file that column marks the header and shows the separator, so titles above the
    header, empty rows and semicolons need no option.
    """
    try:
        if path.stat().st_size > LARGEST:
            raise DrivegenError(f"{path} is over {LARGEST >> 20} MiB, too large for a table.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DrivegenError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from error
    except OSError as error:
        raise DrivegenError(f"Cannot read {path}: {error.strerror}.") from error
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return list(_json_rows(path, text))
    return list(_csv_rows(path, text, key))


def _column(name: str) -> str:
    return name.strip().lower()


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    whole = text.lstrip().startswith("[")
    pieces = [text] if whole else text.split("\n")
    for line, piece in enumerate(pieces, 1):
        if not piece.strip():
            continue
        try:
            value = json.loads(piece)
        except json.JSONDecodeError as error:
            raise DrivegenError(
                f"{path}, line {line + error.lineno - 1}: {error.msg}; "
                "give a JSON list of objects, or one object a line."
            ) from error
        for number, row in enumerate(value if whole else [value], 1):
            place = f"row {number}" if whole else f"line {line}"
            if not isinstance(row, dict):
                raise DrivegenError(f"{path}, {place}: expected an object with named fields.")
            yield place, {_column(name): cell for name, cell in row.items()}


def _csv_rows(path: Path, text: str, key: Collection[str]) -> Iterator[Row]:
    names = "|".join(map(re.escape, key))
    found = re.search(rf'(?im)(^|[,;\t|])[ "]*(?:{names})[ "]*([,;\t|]|$)', text)
    if not found:
        raise DrivegenError(f"{path} has no header with a column named {' or '.join(key)}.")
    start = text.rfind("\n", 0, found.end(1)) + 1
    above = text.count("\n", 0, start)
    separator = found[2] or found[1] or ","
    reader = csv.reader(io.StringIO(text[start:]), delimiter=separator, skipinitialspace=True)
    try:
        header = [_column(name) for name in next(reader)]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise DrivegenError(f"{path} has two columns named {twice[0]}; remove one.")
        for cells in reader:
            place, cells = f"line {above + reader.line_num}", [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise DrivegenError(
                    f"{path}, {place}: more cells than the header has columns; "
                    f"put quotes around any that holds {separator!r}."
                )
            if any(cells):
                yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise DrivegenError(f"{path}, line {above + reader.line_num}: {error}.") from error
