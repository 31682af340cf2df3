"""A template and its values become one HTML file that needs nothing else."""

import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from drivegen.files import atomic
from drivegen.progress import counted

# A path that starts at the root, at a drive or above the working folder, and the text after it.
_PATH = re.compile(r"(?<![\w./\\:<-])(?:[A-Za-z]:|\.\.|~)?[/\\](?=\S)")
# The bytes of a file's name that the locale could not decode. They are nearly always UTF-8.
_UNDECODED = re.compile("[\udc80-\udcff]+")


def write_page(path: Path, template: str, **values: Any) -> Path:
    """Render one of `templates/`, which extends `base.html` and may import `macros.html`.

    Every value is escaped, and loses the folders of this machine that it mentions.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("drivegen.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shareable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, number=number, percent=percent)
    page = environment.get_template(template).render(version=version("drivegen"), **values)
    page = _UNDECODED.sub(
        lambda found: found[0].encode(errors="surrogateescape").decode(errors="replace"), page
    )
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return path


def number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}".replace("-", "−")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def hide_folders(text: str) -> str:
    """Cut the folders that exist here from each path in `text`.

    Asking the file system finds where a path ends even if it holds spaces.
    """
    position = 0
    while found := _PATH.search(text, position):
        start, position = found.span()
        end = start
        for separator in re.finditer(r"[/\\]", text[position:]):
            folder = text[start : position + separator.end()]
            if not os.path.isdir(os.path.expanduser(folder)):  # noqa: PTH111, PTH112 (never raise)
                break
            end = start + len(folder)
        if end > start:
            text, position = text[:start] + text[end:], start
    return text


def _shareable(value: Any) -> Any:
    if isinstance(value, str | Path) and not isinstance(value, Markup):
        return hide_folders(str(value))
    return value
