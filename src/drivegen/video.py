"""Frames as H.264 that any browser plays."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from drivegen.files import atomic
from drivegen.frames import Frames

WIDEST = 8.0  # a sliver of a source would otherwise pass the encoders' largest size


def shown_size(width: int, height: int, aspect: float) -> tuple[int, int]:
    """The smallest picture of this `aspect` (width over height) that loses no pixels."""
    aspect = min(max(aspect, 1 / WIDEST), WIDEST)
    return max(width, round(height * aspect)), max(height, round(width / aspect))


def write_video(path: Path, frames: Frames, fps: float, aspect: float | None = None) -> None:
    """Encode `frames`, stretched to `aspect` if it is given."""
    import av  # imported here so that training runs where PyAV is missing

    height, width = frames.shape[1:3]
    if aspect is not None:
        width, height = shown_size(width, height, aspect)
    width, height = width + width % 2, height + height % 2  # yuv420p needs even sizes
    with atomic(path) as partial, av.open(partial, "w", options={"movflags": "+faststart"}) as file:
        rate = Fraction(fps).limit_denominator(1001)
        options = {"crf": "18", "preset": "veryfast", "g": "10"}  # key frames, for scrubbing
        stream = file.add_stream(
            "libx264", rate, options, width=width, height=height, pix_fmt="yuv420p"
        )
        for frame in frames:
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")
            file.mux(
                stream.encode(picture.reformat(width, height, "yuv420p", interpolation="BICUBIC"))
            )
        file.mux(stream.encode())
