"""Gaussian process regression of many features on one position, which runs from 0 to 1 over the taught range."""

from collections.abc import Callable

import numpy as np

from enose_daemon.drift.method import Floats

# A covariance between positions, which broadcasts.
Kernel = Callable[[Floats, Floats], Floats]

GRID = np.linspace(-0.5, 1.5, 401)
CORRELATION_LENGTH = 0.45
# Positions closer than this are pooled, which keeps the cost linear in the number of runs.
RESOLUTION = 1 / 60


def regress(positions: Floats, z: Floats, kernel: Kernel, noise_sd: float) -> tuple[Floats, Floats]:
    """The posterior mean of each feature, with a row for each point of GRID, and the posterior variance there."""
    _, level, counts = np.unique(np.round(positions / RESOLUTION), return_inverse=True, return_counts=True)
    pooling = (level == np.arange(len(counts))[:, None]) / counts[:, None]
    levels = pooling @ positions
    across = kernel(GRID[:, None], levels)
    weights = np.linalg.solve(kernel(levels[:, None], levels) + np.diag(noise_sd**2 / counts), across.T).T
    return weights @ (pooling @ z), np.maximum(kernel(GRID, GRID) - np.vecdot(weights, across), 0)


def smooth(positions: Floats, z: Floats, noise_sd: float) -> Floats:
    centre = z.mean(axis=0)
    return np.asarray(centre + regress(positions, z - centre, curve_kernel, noise_sd)[0])


def curve_kernel(a: Floats, b: Floats) -> Floats:
    """Almost any straight line, plus a smooth part of variance 1."""
    return 100 + 100 * (a - 0.5) * (b - 0.5) + correlation(a, b)


def correlation(a: Floats, b: Floats) -> Floats:
    return np.exp(-((a - b) ** 2) / (2 * CORRELATION_LENGTH**2))


def interpolate(values: Floats, positions: Floats) -> Floats:
    """The rows at these positions, from a row for each point of GRID."""
    index = np.interp(positions, GRID, np.arange(len(GRID)))
    below = np.minimum(index.astype(int), len(GRID) - 2)
    return np.asarray(values[below] + (index - below)[:, None] * (values[below + 1] - values[below]))
