"""Mahalanobis distances, as Euclidean ones after whitening."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from enose_daemon.drift.method import Floats

# Up to this size, halving a triangular matrix gains nothing.
INVERTED_WHOLE = 20
# Above any squared distance.
BORDER_VARIANCE = 1e300


def whitening(covariance: Floats) -> Floats:
    """L⁻ᵀ, where LLᵀ is the covariance. Rows times this have the identity as their covariance."""
    lower = np.linalg.cholesky(covariance)
    _invert(lower)
    return np.asarray(lower.T, dtype=np.float64)


def whitened(points: Floats, covariance: Floats) -> Floats:
    """points @ whitening(covariance). For a few points it takes a third of the time."""
    size, count = len(covariance), len(points)
    if count > size:
        return points @ whitening(covariance)
    # If the points border the covariance, its Cholesky factor is bordered by the whitened points.
    bordered = np.zeros((size + count, size + count))
    bordered.ravel()[:: len(bordered) + 1] = BORDER_VARIANCE
    bordered[:size, :size], bordered[size:, :size] = covariance, points
    return np.asarray(np.linalg.cholesky(bordered)[size:, :size], dtype=np.float64)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """The Euclidean one, from each of `rows` to each of `others`."""
    return np.asarray(np.abs(np.vecdot(rows, rows)[:, None] - 2 * (rows @ others.T) + np.vecdot(others, others)))


def _invert(lower: NDArray[Any]) -> None:
    """Inverts a lower triangular matrix, or each in a stack, in place and half by half.

    numpy's inverse does not see that it is triangular, and takes three times as long. scipy's does, but importing that
    would add a quarter to the daemon's memory.
    """
    *stack, size, _ = lower.shape
    if size <= INVERTED_WHOLE:
        lower[:] = np.linalg.inv(lower)
        return
    half = size // 2
    first, last, corner = lower[..., :half, :half], lower[..., half:, half:], lower[..., half:, :half]
    if size % 2:
        _invert(first)
        _invert(last)
    else:
        # Both at once, through a view of the two blocks on the diagonal.
        _invert(np.einsum("...iaib->...iab", lower.reshape(*stack, 2, half, 2, half)))
    corner[:] = last @ -corner @ first
