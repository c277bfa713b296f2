"""Mahalanobis distances, as Euclidean ones after whitening."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from enose_daemon.drift.method import Floats

# Up to this size, halving a triangular matrix gains nothing.
INVERTED_WHOLE = 12
# Above any squared distance.
BORDER_VARIANCE = 1e300


def whitening(covariance: Floats) -> Floats:
    """L⁻ᵀ, where LLᵀ is the covariance. Rows times this have the identity as their covariance."""
    return np.asarray(_inverted(np.linalg.cholesky(covariance)[None])[0].T)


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


def _inverted(lower: NDArray[Any]) -> Floats:
    """A stack of lower triangular matrices, inverted in place, half by half.

    numpy's inverse does not see that they are triangular, and takes four times as long. scipy's does, but importing
    that would add a quarter to the daemon's memory.
    """
    count, size, _ = lower.shape
    if size <= INVERTED_WHOLE:
        return np.asarray(np.linalg.inv(lower), dtype=np.float64)
    half = size // 2
    first, last = lower[:, :half, :half], lower[:, half:, half:]
    if size % 2:
        first[:], last[:] = _inverted(first), _inverted(last)
    else:
        both = _inverted(np.concatenate([first, last]))
        first[:], last[:] = both[:count], both[count:]
    lower[:, half:, :half] = -last @ lower[:, half:, :half] @ first
    return lower
