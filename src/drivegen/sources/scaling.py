"""A decoded video frame as a small upright square, in true colours."""

import struct
from typing import Any

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from drivegen.sources import hdr
from drivegen.sources.recording import Picture

BICUBIC = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND


class Scaler:
    """For one stream. FFmpeg's bicubic filter is antialiased, as Pillow's is."""

    def __init__(self, size: int, pixel_aspect: float) -> None:
        self.size, self.pixel_aspect = size, pixel_aspect
        self.resizer = VideoReformatter()
        self.matrix: tuple[int, ...] = ()

    def picture(self, frame: av.VideoFrame) -> Picture:
        pixels, aspect = self._square(frame), frame.width / frame.height * self.pixel_aspect
        # The display matrix turns and mirrors: (x, y) is shown at (ax + cy, bx + dy).
        self.matrix = self.matrix or _display_matrix(frame)
        a, b, _, c, d = self.matrix[:5]
        if abs(b) > abs(a):
            pixels, aspect, a, d = pixels.swapaxes(0, 1), 1 / aspect, c, b
        return Picture(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], aspect)

    def _square(self, frame: av.VideoFrame) -> NDArray[Any]:
        if frame.color_trc in (hdr.PQ, hdr.HLG):
            return hdr.tone_map(self._resize(frame, "rgb48le"), frame.color_trc)
        # Averaging is far cheaper than the filter, which still has the last 2×.
        while min(frame.width, frame.height) >= 4 * self.size and _can_halve(frame):
            frame = _halved(frame)
        return self._resize(frame, "gbrp")  # FFmpeg writes planes twice as fast as packed RGB

    def _resize(self, frame: av.VideoFrame, pixels: str) -> NDArray[Any]:
        return self.resizer.reformat(
            frame, self.size, self.size, pixels, interpolation=BICUBIC, threads=1
        ).to_ndarray()


def _can_halve(frame: av.VideoFrame) -> bool:
    return frame.format.name in ("yuv420p", "yuvj420p") and frame.width % 4 == frame.height % 4 == 0


def _halved(frame: av.VideoFrame) -> av.VideoFrame:
    half = av.VideoFrame(frame.width // 2, frame.height // 2, frame.format.name)
    half.colorspace, half.color_range = frame.colorspace, frame.color_range
    for plane, small in zip(frame.planes, half.planes, strict=True):
        size = (small.width, small.height)
        cv2.resize(_samples(plane), size, _samples(small), interpolation=cv2.INTER_AREA)
    return half


def _samples(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width]


def _display_matrix(frame: av.VideoFrame) -> tuple[int, ...]:
    stored = frame.side_data.get("DISPLAYMATRIX")
    return struct.unpack("9i", bytes(stored)) if stored else (1, 0, 0, 0, 1, 0, 0, 0, 1)
