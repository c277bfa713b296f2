import numpy as np
import pytest
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from enose_daemon.drift.mahalanobis import squared_distances, whitened, whitening
from enose_daemon.drift.shrinkage import RIDGE


@pytest.mark.parametrize("size", [1, 2, 20, 21, 42, 96, 155, 157, 160, 640])
@pytest.mark.parametrize("largest", [1, 1e7])
def test_whitening_is_lapacks_triangular_inverse_even_if_few_directions_hold_all_the_variance(size, largest):
    directions = np.random.default_rng(size).normal(size=(5, size))
    covariance = largest / size * directions.T @ directions + RIDGE * np.eye(size)
    expected = solve_triangular(np.linalg.cholesky(covariance), np.eye(size), lower=True).T
    assert np.abs(whitening(covariance) - expected).max() < 1e-9 * np.abs(expected).max()


@pytest.mark.parametrize("count", [0, 1, 8, 45, 46, 3000])
def test_few_points_and_many_are_whitened_alike(count):
    runs, points = np.split(np.random.default_rng(count).lognormal(size=(200 + count, 45)), [200])
    covariance = np.cov(runs.T)
    expected = np.linalg.solve(np.linalg.cholesky(covariance), points.T).T
    assert whitened(points, covariance) == pytest.approx(expected, abs=1e-10)


def test_distances_after_whitening_are_mahalanobis_distances():
    runs, rows, others = np.split(np.random.default_rng(0).lognormal(size=(208, 45)), [200, 205])
    covariance = np.cov(runs.T)
    whiten, expected = whitening(covariance), cdist(rows, others, "mahalanobis", VI=np.linalg.inv(covariance)) ** 2
    assert squared_distances(rows @ whiten, others @ whiten) == pytest.approx(expected, rel=1e-10)
