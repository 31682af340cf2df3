"""HDR video, which phones record by default, as the ordinary picture that models know."""

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18  # transfer characteristics, as numbered by ITU-T H.273
WHITE = 203.0  # nits of diffuse white (ITU-R BT.2408)
KNEE = 0.8  # of white; brighter light is rolled off rather than clipped
LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)  # BT.2020
TO_BT709 = np.array(  # from BT.2020, in linear light (BT.2407)
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(pixels: NDArray[np.uint16], transfer: int) -> NDArray[np.uint8]:
    """16-bit BT.2020 RGB to 8-bit BT.709. The curves to nits are those of BT.2100."""
    signal = pixels.astype(np.float32) / 65535
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        nits = 10_000 * ratio ** (1 / 0.1593017578125)
    else:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        nits = 1000 * (scene @ LUMINANCE)[..., None] ** 0.2 * scene
    light = np.maximum(nits @ TO_BT709.T / WHITE, 0)
    light = np.minimum(light, KNEE) + (1 - KNEE) * np.tanh(np.maximum(light - KNEE, 0) / (1 - KNEE))
    return (255 * light ** (1 / 2.4)).round().astype(np.uint8)
