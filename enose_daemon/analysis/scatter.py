"""How runs scatter about what is expected of them, and the limit that this puts on a new run's distance."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from enose_daemon.drift.method import Floats, Ints

# No feature is taken to repeat better than this. In compressed units, so about 0.1 %.
SMALLEST_SD = 1e-3
# A feature's own variance is pooled with that of the same column of the other sensors, worth this many runs.
POOLED_RUNS = 2
# Bounds on a limit, as standard deviations of the logarithm of a good run's distance: for what is only inferred
# from few runs, and for what left-out runs really showed.
INFERRED_LOG_SD, SHOWN_LOG_SD = 0.5, 0.59
# A few left-out distances can agree by chance.
SMALLEST_ROOT_SD = 0.1
# A difference in pattern leaves out the directions in which the taught runs vary by more than this.
PATTERN_SD = 0.3


@dataclass(frozen=True, eq=False)
class Scatter:
    """The covariance diag(sd²) + RᵀR, held as the principal axes of R / sd: cheap when features outnumber runs."""

    sd: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, rows: Floats, variance: Floats) -> Self:
        sd = np.sqrt(variance)
        return cls(sd, *principal_axes(rows / sd))

    def whiten(self, residuals: Floats) -> Floats:
        """Each row's norm is its Mahalanobis distance, and each entry is still that of its own feature."""
        scaled = residuals / self.sd
        return scaled - ((scaled @ self.axes.T) * (1 - (1 + self.variances) ** -0.5)) @ self.axes

    @classmethod
    def of_pattern(cls, rows: Floats) -> Self:
        """With one sd for all features, so that `unexplained` keeps the units of a log ratio."""
        return cls.of(rows, np.full(rows.shape[1], PATTERN_SD**2))

    def unexplained(self, residuals: Floats) -> Floats:
        """What remains of each row after the best estimate of its part along the axes."""
        scaled = residuals / self.sd
        return (scaled - ((scaled @ self.axes.T) * self.variances / (1 + self.variances)) @ self.axes) * self.sd


def principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The axes as rows, and the sum of squares along each, largest first."""
    if len(rows) > rows.shape[1]:
        squares, axes = np.linalg.eigh(rows.T @ rows)
        return axes.T[::-1], np.maximum(squares[::-1], 0)
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    return axes, lengths**2


def root_mean_square(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(rows**2, axis=-1)))


def along_first_axis(residuals: Floats) -> Floats:
    """The part of each residual that lies along the first principal component, which is usually the dose."""
    sd = np.maximum(root_mean_square(residuals.T), SMALLEST_SD)
    axis = principal_axes(residuals / sd)[0][0]
    return np.outer((residuals / sd) @ axis, axis * sd)


def own_variance(residuals: Floats, prior: Floats, prior_runs: float) -> Floats:
    """Each feature's variance without the first principal component, pooled with a prior that is worth some runs."""
    if len(residuals) < 3:
        return prior
    squares = np.sum((residuals - along_first_axis(residuals)) ** 2, axis=0)
    return np.asarray((squares + prior_runs * prior) / (len(residuals) - 2 + prior_runs))


def column_variance(residuals: Floats, columns: Ints) -> Floats:
    """For each feature, the median of `own_variance` over the features in the same column of every sensor."""
    variance = own_variance(residuals, np.zeros(len(columns)), 0)
    for column in np.unique(columns):
        variance[columns == column] = np.median(variance[columns == column])
    return np.maximum(variance, SMALLEST_SD**2)


def group_share(residuals: Floats, groups: Ints) -> float:
    """The intraclass correlation: the mean product of two rows of one group, over the mean square."""
    sizes, sums = np.bincount(groups), np.zeros((groups.max() + 1, residuals.shape[1]))
    np.add.at(sums, groups, residuals)
    pairs, squares = np.sum(sizes * (sizes - 1)), np.sum(residuals**2)
    if not pairs or not squares:
        return 0.0
    return float(np.clip((np.sum(sums**2) - squares) / pairs / (squares / len(groups)), 0, 1))


def independent_runs(share: float, groups: Ints) -> float:
    """How many independent runs these are worth, at this intraclass correlation (Kish's design effect)."""
    return len(groups) / (1 + (len(groups) / len(np.unique(groups)) - 1) * share)


def prediction_factor(share_beyond: float, runs: float) -> float:
    """The standard deviations beyond which this share of new values lies on one side, when mean and spread are
    estimated from so many runs."""
    # Imported here, since it would add a fifth to the memory of a daemon that only has classifiers.
    from scipy.special import stdtrit

    return float(stdtrit(max(runs - 1, 1), 1 - share_beyond) * np.sqrt(1 + 1 / runs))


def control_limit(distances: Floats, runs: float, false_alarm_rate: float) -> float:
    """The distance that a new run exceeds at the given rate, from left-out distances whose median is 1.

    `runs` is the number of independent runs that they are worth.

    The limit is the larger of a prediction limit and the conformal quantile, so that neither few runs nor a long
    tail make it too tight. It is bounded, because a few wild runs must not let everything pass.
    """
    # The cube root of a squared distance is nearly normal (Wilson and Hilferty).
    roots = distances ** (2 / 3)
    spread = prediction_factor(false_alarm_rate, runs) * max(roots.std(ddof=1), SMALLEST_ROOT_SD)
    predicted = (max(roots.mean(), 1) + spread) ** 1.5
    rank = min(int(np.ceil((len(distances) + 1) * (1 - false_alarm_rate))), len(distances))
    shown, normal = np.sort(distances)[rank - 1], NormalDist().inv_cdf(1 - false_alarm_rate)
    return float(max(min(predicted, np.exp(normal * INFERRED_LOG_SD)), min(shown, np.exp(normal * SHOWN_LOG_SD))))
