"""Textures that are filtered to each pixel's footprint, and the noise they are made from."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Colour: TypeAlias = Sequence[float] | Floats

_ROW = 2048  # OpenCV's remap takes at most 32,767 samples in a row


class Ripmap:
    """Equal-sized uint8 pictures, each kept at every halving of its width and of its height.

    Halving the two apart keeps a road or a wall sharp when it is seen at a grazing angle.
    """

    def __init__(self, pictures: Sequence[NDArray[np.uint8]]) -> None:
        self.height, self.width = pictures[0].shape[:2]
        self.atlas = np.vstack([_halvings(_halvings(picture, 0), 1) for picture in pictures])

    def column(self, u: Floats, footprint: Floats) -> Floats:
        """Where `u` lies in the atlas. It and its footprint are shares of a picture's width."""
        return _locate(u, footprint, self.width)

    def row(self, v: Floats, footprint: Floats, picture: Floats | int = 0) -> Floats:
        return _locate(v, footprint, self.height) + picture * (2 * self.height - 1)

    def fetch(self, columns: Floats, rows: Floats) -> Floats:
        """Bilinear samples from 0 to 255, shaped `(channels, *columns.shape)`."""
        count = columns.size
        places = np.zeros((2, count // _ROW + 1, _ROW), np.float32)
        places.reshape(2, -1)[:, :count] = columns.ravel(), rows.ravel()
        texels = cv2.remap(self.atlas, places[0], places[1], cv2.INTER_LINEAR)
        planes = texels.reshape(places[0].size, -1)[:count].T
        return planes.astype(np.float32, order="C").reshape(len(planes), *columns.shape)

    def sample(self, u: Floats, v: Floats, du: Floats, dv: Floats) -> Floats:
        """Samples from 0 to 1 of the first picture."""
        return self.fetch(self.column(u, du), self.row(v, dv)) / 255


def noise(rng: np.random.Generator, height: int, width: int, roughness: float = 1.0) -> Floats:
    """Tiling noise of unit variance, whose amplitude falls as frequency ** -roughness."""
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    phase = np.exp(2j * np.pi * rng.random(frequency.shape))
    field = np.fft.irfft2(phase * frequency**-roughness, (height, width))
    return (field / field.std()).astype(np.float32)


def to_bytes(picture: Floats) -> NDArray[np.uint8]:
    return (np.clip(picture, 0, 1) * 255 + 0.5).astype(np.uint8)


def smoothstep(x: Floats) -> Floats:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def _halvings(picture: Floats, axis: int) -> Floats:
    levels = [picture]
    while levels[-1].shape[axis] > 1:
        shape = list(levels[-1].shape[:2])
        shape[axis] //= 2
        levels.append(cv2.resize(levels[-1], shape[::-1], interpolation=cv2.INTER_LINEAR))
    return np.concatenate(levels, axis)


def _locate(share: Floats, footprint: Floats, texels: int) -> Floats:
    # The level whose texels are 0.8 to 1.6 pixels wide.
    level_size = np.exp2(np.floor(np.log2(1.25 / np.clip(footprint, 1 / texels, 1))))
    inside = np.clip(share * level_size - 0.5, 0, level_size - 1)
    return 2 * (texels - level_size) + inside
