"""Frames as videos and film strips inside the page."""

import math
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from markupsafe import Markup
from PIL import Image

from drivegen.frames import Frames, stretch
from drivegen.results import Meta, Result
from drivegen.video import shown_size, write_video

LONG = 400  # frames; a longer video is not enlarged, to spare memory and keep the page small


@dataclass(frozen=True)
class Pane:
    title: str
    frames: Frames  # observed frames first
    real: bool = False


@dataclass(frozen=True)
class Timing:
    """How to show a clip. A result's `Meta` serves as one too."""

    fps: float
    observed: int
    frames: int
    aspect: float


@dataclass(frozen=True)
class Player:
    """Panes tiled into one video, so that they cannot drift apart."""

    video: Markup  # a data URL
    poster: Markup  # its first frame, for print and for browsers without H.264
    panes: Sequence[Pane]
    columns: int
    rows: int
    meta: Meta | Timing


@dataclass(frozen=True)
class Still:
    index: int
    real: Markup | None  # data URLs
    predicted: Markup


@dataclass(frozen=True)
class Strip:
    """The paper's figure: real frames above predicted ones."""

    stills: list[Still]
    meta: Meta


def panes_of(result: Result) -> list[Pane]:
    """The prediction, and the real future if there is one."""
    real, prediction = result.real(), Pane("Prediction", result.sample())
    if len(real) <= result.meta.observed:
        return [prediction]
    return [prediction, Pane("Real future", real, real=True)]


def make_player(panes: Sequence[Pane], meta: Meta | Timing, least_size: int = 0) -> Player:
    """Panes that end early go dark. Enlarging to `least_size` is sharper than a browser's."""
    columns = min(len(panes), 2)
    rows = math.ceil(len(panes) / columns)
    size = max(panes[0].frames.shape[1], least_size if meta.frames <= LONG else 0)
    mosaic = np.zeros((meta.frames, rows * size, columns * size, 3), np.uint8)
    for place, pane in enumerate(panes):
        top, left = (size * at for at in divmod(place, columns))
        frames = stretch(pane.frames[: meta.frames], size, size)
        mosaic[: len(frames), top : top + size, left : left + size] = frames
    with TemporaryDirectory() as folder:
        file = Path(folder) / "panes.mp4"
        write_video(file, mosaic, meta.fps)
        video = _data_url("video/mp4", file.read_bytes())
    return Player(video, _jpeg_url(mosaic[0]), panes, columns, rows, meta)


def make_strip(result: Result, count: int = 6) -> Strip:
    """The last observed frame, then predicted ones that lie ever further apart."""
    meta, real, sample = result.meta, result.real(), result.sample()
    last = (len(real) if len(real) > meta.observed else meta.frames) - 1
    first = max(meta.observed - 1, 0)
    indices = first + np.ceil((last - first) * np.linspace(0, 1, count) ** 2).astype(int)
    stills = [
        Still(
            index,
            picture_url(real[index], meta.aspect) if index < len(real) else None,
            picture_url(sample[index], meta.aspect),
        )
        for index in np.unique(indices).tolist()
    ]
    return Strip(stills, meta)


def picture_url(frame: Frames, aspect: float) -> Markup:
    return _jpeg_url(stretch(frame[None], *shown_size(len(frame), len(frame), aspect))[0])


def _jpeg_url(frame: Frames) -> Markup:
    Image.fromarray(frame).save(file := BytesIO(), "jpeg", quality=92, subsampling=0)
    return _data_url("image/jpeg", file.getvalue())


def _data_url(kind: str, content: bytes) -> Markup:
    return Markup(f"data:{kind};base64,{b64encode(content).decode()}")
