"""Distances between two sets of features, each `(clips, dimensions)`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating]


def frechet_distance(first: Array, second: Array) -> float:
    """|μ₁−μ₂|² + tr Σ₁ + tr Σ₂ − 2 tr √(Σ₁Σ₂), exact even where the covariances are singular.

    With Σ₁ = AᵀA and Σ₂ = BᵀB, the last trace is the sum of the singular values of ABᵀ.
    """
    (mean_a, a), (mean_b, b) = _gaussian(first), _gaussian(second)
    overlap = np.linalg.svdvals(a @ b.T).sum()
    distance = np.square(mean_a - mean_b).sum() + np.square(a).sum() + np.square(b).sum()
    return max(float(distance - 2 * overlap), 0.0)


def kernel_distance(first: Array, second: Array) -> float:
    """KVD: the unbiased squared MMD with kernel (x·y/d + 1)³. It may be negative."""
    x, y = _checked(first), _checked(second)
    return _mean_kernel(x, x) + _mean_kernel(y, y) - 2 * _mean_kernel(x, y)


def _checked(features: Array) -> NDArray[np.float64]:
    if features.ndim != 2 or len(features) < 2:
        raise ValueError(f"Expected the features of two or more clips, not {features.shape}.")
    return features.astype(np.float64)


def _gaussian(features: Array) -> tuple[Array, Array]:
    """The mean, and a factor A of the covariance AᵀA with no more rows than columns."""
    x = _checked(features)
    mean = x.mean(0)
    factor = (x - mean) / np.sqrt(len(x) - 1)
    return mean, np.linalg.qr(factor, mode="r") if len(x) > x.shape[1] else factor


def _mean_kernel(x: Array, y: Array) -> float:
    total = sum(
        ((x[at : at + 256] @ y.T / x.shape[1] + 1) ** 3).sum() for at in range(0, len(x), 256)
    )
    if x is not y:
        return float(total / (len(x) * len(y)))
    diagonal = ((np.square(x).mean(1) + 1) ** 3).sum()
    return float((total - diagonal) / (len(x) * (len(x) - 1)))
