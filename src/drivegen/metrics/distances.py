"""Distances between two sets of features, each `(clips, dimensions)`.

Counts say how often each clip was drawn, for the bootstrap.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating]


def frechet_distance(
    first: Array, second: Array, counts: tuple[Array, Array] | None = None
) -> float:
    """|μ₁−μ₂|² + tr Σ₁ + tr Σ₂ − 2 tr √(Σ₁Σ₂), exact even where the covariances are singular.

    With Σ₁ = AᵀA and Σ₂ = BᵀB, the last trace is the sum of the singular values of ABᵀ.
    """
    counts = counts or (np.ones(len(first)), np.ones(len(second)))
    (mean_a, a), (mean_b, b) = _gaussian(first, counts[0]), _gaussian(second, counts[1])
    overlap = np.linalg.svdvals(a @ b.T).sum()
    distance = np.square(mean_a - mean_b).sum() + np.square(a).sum() + np.square(b).sum()
    return max(float(distance - 2 * overlap), 0.0)


def kernel_distance(first: Array, second: Array) -> float:
    """KVD: the unbiased squared MMD with kernel (x·y/d + 1)³. It may be negative."""
    once = np.ones((1, len(first))), np.ones((1, len(second)))
    return float(kernel_distances(first, second, once)[0])


def kernel_distances(first: Array, second: Array, counts: tuple[Array, Array]) -> Array:
    """KVD for each row of counts. A clip is never paired with a copy of itself."""
    x, y, (u, v) = _checked(first), _checked(second), counts
    across = _kernel_sums(x, y, u, v) / (u.sum(1) * v.sum(1))
    return _within(x, u) + _within(y, v) - 2 * across


def _checked(features: Array) -> Array:
    if features.ndim != 2 or len(features) < 2:
        raise ValueError(f"Expected the features of two or more clips, not {features.shape}.")
    return features.astype(np.float64, copy=False)


def _gaussian(features: Array, counts: Array) -> tuple[Array, Array]:
    """The mean, and a factor A of the covariance AᵀA with no more rows than columns."""
    x, counts = _checked(features)[counts > 0], counts[counts > 0]
    mean = counts @ x / counts.sum()
    factor = (x - mean) * np.sqrt(counts / (counts.sum() - 1))[:, None]
    return mean, np.asarray(np.linalg.qr(factor, mode="r")) if len(x) > x.shape[1] else factor


def _within(x: Array, counts: Array) -> Array:
    diagonal = counts**2 @ (np.square(x).mean(1) + 1) ** 3
    pairs = counts.sum(1) ** 2 - np.square(counts).sum(1)
    return (_kernel_sums(x, x, counts, counts) - diagonal) / pairs


def _kernel_sums(x: Array, y: Array, u: Array, v: Array) -> Array:
    """uᵀKv for each row of `u` and `v`, without holding all of K."""
    sums = np.zeros(len(u))
    for rows in (slice(at, at + 256) for at in range(0, len(x), 256)):
        kernel = (x[rows] @ y.T / x.shape[1] + 1) ** 3
        sums += (u[:, rows] @ kernel * v).sum(1)
    return sums
