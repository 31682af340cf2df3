"""Tiny footage whose frames say which they are."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from drivegen.sources import read_clips

BITS = 8


def counting(count, first=0, height=32, width=64):
    """Frames that show their number as black and white bars, which survive any codec."""
    numbers = np.arange(first, first + count)[:, None] >> np.arange(BITS) & 1
    bars = np.repeat(numbers * 255, width // BITS, axis=1).astype(np.uint8)
    return np.broadcast_to(bars[:, None, :, None], (count, height, width, 3)).copy()


def numbers(clip):
    size = clip.frames.shape[1]
    centres = (np.arange(BITS) * 2 + 1) * size // (2 * BITS)
    return ((clip.frames[:, size // 2, centres, 1] > 127) @ (1 << np.arange(BITS))).tolist()


def scene(height=48, width=64):
    """A smooth, colourful picture with no symmetry."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    return (20 + 190 * np.dstack([x, y, (1 - x) * (1 - y)])).astype(np.uint8)


def read(*sources, size=32, **options):
    return list(read_clips(sources, size=size, **options))


def save_video(
    path,
    frames,
    fps=10,
    *,
    seconds=None,
    codec="libx264",
    pixels="yuv420p",
    options=None,
    muxing=None,
    tags=None,
    edit=None,
):
    """`tags` are colour properties of the stream, and `edit` may change anything else about it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tags = tags or {}
    with av.open(path, "w", container_options=muxing or {}) as file:
        height, width = frames[0].shape[:2]
        stream = file.add_stream(codec, fps, options, width=width, height=height, pix_fmt=pixels)
        stream.codec_context.thread_count = 1
        if seconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if edit:
            edit(stream)
        for index, picture in enumerate(frames):
            depth = "rgb48le" if picture.dtype == np.uint16 else "rgb24"
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(picture), format=depth
            ).reformat(
                format=pixels,
                dst_colorspace={1: "ITU709", 9: "BT2020"}.get(tags.get("colorspace")),
                dst_color_range=tags.get("color_range"),
            )
            frame.pts = index if seconds is None else round(seconds[index] * 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def save_pictures(folder, frames, names):
    for frame, name in zip(frames, names, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(folder / name)
    return folder
