"""How close two clips are, frame by frame."""

import cv2
import numpy as np

from drivegen.frames import Frames
from drivegen.metrics.distances import Array

PSNR_OF_EQUAL_FRAMES = 100.0  # in place of infinity, which no mean survives
SSIM_WINDOW = 11


def psnr(first: Frames, second: Frames) -> Array:
    """Peak signal-to-noise ratio of each pair of frames, in dB."""
    errors = [cv2.norm(a, b, cv2.NORM_L2SQR) / a.size for a, b in zip(first, second, strict=True)]
    return decibels(np.array(errors))


def decibels(squared_error: Array) -> Array:
    return -10 * np.log10(np.maximum(squared_error / 255**2, 10 ** (-PSNR_OF_EQUAL_FRAMES / 10)))


def ssim(first: Frames, second: Frames) -> Array:
    """Structural similarity of each pair of frames, averaged over the colour channels.

    The settings are those of Wang et al. (2004): an 11×11 Gaussian window with σ 1.5.
    """
    return np.array([_ssim(a, b) for a, b in zip(first, second, strict=True)])


def _ssim(first: Frames, second: Frames) -> float:
    def local_mean(picture: Array) -> np.ndarray:
        edge = SSIM_WINDOW // 2
        return cv2.GaussianBlur(picture, (SSIM_WINDOW, SSIM_WINDOW), 1.5)[edge:-edge, edge:-edge]

    x, y = first.astype(np.float32), second.astype(np.float32)
    mean_x, mean_y = local_mean(x), local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = local_mean(x * y) - product, local_mean(x * x + y * y) - squares
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    index = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return float(index.mean(dtype=np.float64))
