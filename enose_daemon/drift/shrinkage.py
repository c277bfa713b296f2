"""A covariance from few runs, and how far to believe what they show between one sensor and another."""

import numpy as np

from enose_daemon.drift.method import Bools, Floats, Ints
from enose_daemon.drift.space import mean

# Added to every feature's variance, as a share of its variance in training.
RIDGE = 0.0003
# With few training runs, each feature's own variance is raised by this times (features / runs)⁴, up to a limit,
SHRINKAGE, MOST_SHRINKAGE = 0.04, 0.05
# and with next to none, this share of the variance between classes stands in for the scatter.
UNSEEN_SCATTER = 0.1
# The shares of the covariances between sensors that may be kept, and the folds that choose among them.
SHARES, FOLDS = (1.0, 0.9, 0.5), 4
# With this many degrees of freedom for each feature, all is kept.
ENOUGH = 1.5


def shrunk(covariance: Floats, freedom: Floats | int, per_sensor: int, between_sensors: float) -> Floats:
    shrinkage = np.minimum(SHRINKAGE * (len(covariance) / (1 + freedom)) ** 4, MOST_SHRINKAGE)
    own = np.diag(shrinkage * covariance.diagonal() + UNSEEN_SCATTER / (1 + freedom) ** 2)
    return np.asarray(covariance * np.where(same_sensor(len(covariance), per_sensor), 1, between_sensors) + own)


def share_between_sensors(z: Floats, y: Ints, per_sensor: int) -> float:
    """The share that makes left-out runs likeliest.

    Where the dose moves all sensors together, a few runs show that well. Where each sensor has noise of its own,
    they show covariances that are only chance. With one column, a sensor has no covariances to fall back on.
    """
    freedom = len(y) - y.max() - 1
    if per_sensor == 1 or not 2 * FOLDS <= freedom < ENOUGH * z.shape[1]:
        return 1.0
    contrasts = np.vstack([_contrasts(z[y == label]) for label in range(y.max() + 1)])
    misfits = np.empty((len(SHARES), freedom))
    for fold in range(FOLDS):
        out = np.arange(freedom) % FOLDS == fold
        covariance = contrasts[~out].T @ contrasts[~out] / np.count_nonzero(~out)
        for row, share in enumerate(SHARES):
            trial = shrunk(covariance, freedom, per_sensor, share) + RIDGE * np.eye(len(covariance))
            distances = np.vecdot(contrasts[out], np.linalg.solve(trial, contrasts[out].T).T)
            misfits[row, out] = 2 * np.log(np.linalg.cholesky(trial).diagonal()).sum() + distances
    return SHARES[misfits.sum(axis=1).argmin()]


def same_sensor(features: int, per_sensor: int) -> Bools:
    """For each pair of features."""
    sensors = np.arange(features) // per_sensor
    return np.asarray(sensors[:, None] == sensors)


def _contrasts(z: Floats) -> Floats:
    """Helmert's: one fewer than the runs, with the same covariance. Unlike residuals, they are independent."""
    residuals, earlier = np.nan_to_num(z - mean(z)), np.arange(1, len(z))[:, None]
    return np.asarray((residuals.cumsum(axis=0)[:-1] / earlier - residuals[1:]) * np.sqrt(earlier / (earlier + 1)))
