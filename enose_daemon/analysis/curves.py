"""Response curves on one set of features: each feature against the amount, and the amount that fits a run best."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from enose_daemon.analysis.runs import Runs, Training
from enose_daemon.analysis.scatter import (
    POOLED_RUNS,
    Scatter,
    column_variance,
    control_limit,
    group_share,
    independent_runs,
    own_variance,
    prediction_factor,
    root_mean_square,
)
from enose_daemon.analysis.smoothing import GRID, correlation, curve_kernel, interpolate, regress, smooth
from enose_daemon.drift.method import Floats

# The ratios of noise to the smooth part, of which the one that best predicts left-out runs is used.
SMOOTHINGS = (0.3, 0.03)
# A scale or smoothing other than the first must lessen the left-out residuals by this much, in logarithms.
SHAPE_TOLERANCE = 0.1
# This many times each feature's own variance is added to the residuals' covariance, so no one feature decides.
RIDGE = 3.0
# How drift differs along the range, in units of a standard's noise: its slope, and its smooth part.
DRIFT_SLOPE, DRIFT_CURVE = 5.0, 2.0
# The weights with which the standards' moves count as scatter: their differences from each other, what they share,
# and both for each feature alone.
DIFFERENT_MOVES, SHARED_MOVE, OWN_MOVE = 5.0, 0.03, 0.1
# What widens an interval, each as a share of its size on the scale: a run's misfit, the drift (more so away from
# the standards, and up to a largest), and the curves' uncertainty between taught amounts.
MISFIT, DRIFT, LARGEST_DRIFT, GAP = 0.7, 0.17, 0.2, 0.2
# The curves' uncertainty between taught amounts is taken as if the runs had no more noise than this.
SMALLEST_NOISE = 0.01
# The share of runs on each side of the interval. Left-out errors count up to this many times their median.
BEYOND_INTERVAL, WINSORISED = 0.025, 4.0
# The share of taught-like runs that are taken for another smell.
MISFIT_ALARM_RATE = 0.01
# For runs that repeat exactly.
SMALLEST_ERROR, SMALLEST_MISFIT = 0.002, 0.05


class Scale(NamedTuple):
    """asinh(amount / knee), from 0 at the least taught amount to 1 at the greatest: logarithmic, but with a zero."""

    knee: float
    first: float
    span: float

    @classmethod
    def of(cls, amounts: Floats, knee: float) -> "Scale":
        ends = np.arcsinh(np.array([amounts.min(), amounts.max()]) / knee)
        return cls(knee, ends[0], ends[1] - ends[0])

    def position(self, amounts: Floats) -> Floats:
        return (np.arcsinh(amounts / self.knee) - self.first) / self.span

    def amount(self, positions: Floats) -> Floats:
        return self.knee * np.sinh(np.clip(positions * self.span + self.first, 0, 300))


class Estimates(NamedTuple):
    """Positions on the scale. `misfit` is the distance from the curves there, and 1 for a typical left-out run."""

    position: Floats
    half_width: Floats
    misfit: Floats


@dataclass(frozen=True, eq=False)
class Curves:
    """`values` has a row for each point of GRID, and `doubt` the half width that the curves' own doubt adds there.

    `rows` R and `variance` give the covariance RᵀR + diag(variance) of runs about the curves. `error` is the half
    width that left-out runs show, and `typical` their median misfit.
    """

    values: Floats
    rows: Floats
    variance: Floats
    doubt: Floats
    error: float = 0.0
    typical: float = 1.0

    @cached_property
    def scatter(self) -> Scatter:
        return Scatter.of(self.rows, self.variance)

    @cached_property
    def whitened(self) -> Floats:
        return self.scatter.whiten(self.values)

    @cached_property
    def slope(self) -> Floats:
        """How far the curves move for one unit of position, in the units of a misfit, but for the flattest parts."""
        slope = root_mean_square(np.gradient(self.whitened, GRID, axis=0))
        return np.maximum(slope, max(np.median(slope) / 3, 1e-9))

    def at(self, positions: Floats) -> Floats:
        return interpolate(self.values, positions)

    def estimate(self, z: Floats) -> Estimates:
        runs, curve = self.scatter.whiten(z), self.whitened
        nearest = np.argmin(np.vecdot(curve, curve) - 2 * runs @ curve.T, axis=1).clip(1, len(GRID) - 2)
        step = (curve[nearest + 1] - curve[nearest - 1]) / 2
        along = (np.vecdot(runs - curve[nearest], step) / np.maximum(np.vecdot(step, step), 1e-300)).clip(-1, 1)
        misfit = root_mean_square(runs - curve[nearest] - along[:, None] * step)
        # What left-out runs showed is in `error` already.
        unexplained = MISFIT * np.sqrt(np.maximum(misfit**2 - self.typical**2, 0)) / self.slope[nearest]
        error = self.error * np.maximum(misfit / self.typical, 1)
        half_width = np.sqrt(error**2 + self.doubt[nearest] ** 2 + unexplained**2)
        return Estimates(GRID[nearest] + along * (GRID[1] - GRID[0]), half_width, misfit / self.typical)


class Trained(NamedTuple):
    scale: Scale
    curves: Curves
    left_out: Estimates
    misfit_limit: float


@lru_cache(maxsize=16)
def trained(training: Training, mask: bytes) -> Trained:
    features = np.frombuffer(mask, bool)
    z, (scale, smoothing) = training.filled[:, features], _shape(training)
    positions = scale.position(training.amounts)
    residuals = _left_out_residuals(training, positions, z, smoothing)
    pooled = column_variance(residuals, training.columns(features))

    def curves(rows: Floats, at: Floats) -> Curves:
        values = smooth(at, rows, smoothing)
        residuals = rows - interpolate(values, at)
        variance = RIDGE * own_variance(residuals, pooled, POOLED_RUNS)
        return Curves(values, residuals / np.sqrt(len(rows)), variance, np.zeros(len(GRID)))

    estimated, misfit = np.empty(len(z)), np.empty(len(z))
    for held in training.folds():
        estimated[held], _, misfit[held] = curves(z[~held], positions[~held]).estimate(z[held])
    typical = max(float(np.median(misfit)), SMALLEST_MISFIT)
    spread = np.maximum(misfit / typical, 1)
    error = _half_width((estimated - positions) / spread, training)
    gaps = GAP * np.sqrt(regress(positions, z, curve_kernel, SMALLEST_NOISE)[1])
    whole = replace(curves(z, positions), doubt=gaps, error=error, typical=typical)
    runs = independent_runs(group_share(residuals, training.groups), training.groups)
    limit = control_limit(misfit / typical, runs, MISFIT_ALARM_RATE)
    return Trained(scale, whole, Estimates(estimated, error * spread, misfit / typical), limit)


@lru_cache(maxsize=16)
def calibrated(training: Training, standards: Runs, mask: bytes) -> Curves:
    """The trained curves, moved through the standards. Where those disagree, the features are trusted less."""
    scale, before, *_ = trained(training, mask)
    positions = scale.position(standards.amounts)
    moves = standards.filled[:, np.frombuffer(mask, bool)] - before.at(positions)

    # A change of gain moves a compressed response by its tanh: fully if it is strong, and not at all for a blank.
    reach = np.median(np.abs(np.tanh(before.values)), axis=1)

    def kernel(a: Floats, b: Floats) -> Floats:
        drift = 1e4 + DRIFT_SLOPE**2 * (a - 0.5) * (b - 0.5) + DRIFT_CURVE**2 * correlation(a, b)
        return np.asarray(drift * np.interp(a, GRID, reach) * np.interp(b, GRID, reach))

    move, variance = regress(positions, moves, kernel, 1.0)
    values = before.values + move

    own_reach = np.interp(positions, GRID, reach)
    shared = own_reach @ moves / max(own_reach @ own_reach, 1e-9)
    apart = (moves - np.outer(own_reach, shared)) / np.sqrt(len(moves))
    rows = np.vstack([before.rows, np.sqrt(DIFFERENT_MOVES) * apart, np.sqrt(SHARED_MOVE) * shared])
    own = before.variance + OWN_MOVE * (np.sum(apart**2, axis=0) + SHARED_MOVE * shared**2)
    after = replace(before, values=values, rows=rows, variance=own)

    span = float(root_mean_square(np.diff(before.at(np.array([0.0, 1.0])), axis=0)[0]))
    drift = min(float(root_mean_square(moves.ravel())) / max(span, 1e-9), LARGEST_DRIFT)
    # The standards' own errors pass into the curves, as does what they miss of the drift.
    doubt = np.sqrt(before.error**2 * variance / 2 + (DRIFT * drift) ** 2 * (1 + variance))
    return replace(after, doubt=np.hypot(before.doubt, doubt))


@lru_cache(maxsize=16)
def _shape(training: Training) -> tuple[Scale, float]:
    """The scale and smoothing that best predict the features of left-out runs. It does not depend on a mask."""
    z, positive = training.filled[:, training.features], training.amounts[training.amounts > 0]
    knees = (positive.min() / 10, positive.min(), positive.max())
    shapes = [(Scale.of(training.amounts, knee), smoothing) for knee in knees for smoothing in SMOOTHINGS]

    def badness(shape: tuple[Scale, float]) -> float:
        residuals = _left_out_residuals(training, shape[0].position(training.amounts), z, shape[1])
        return float(np.mean(np.log(root_mean_square(residuals.T) + 1e-9)))

    # The first is the plain logarithm, which the others must beat clearly.
    scores = np.array([badness(shape) for shape in shapes])
    return shapes[int(np.argmax(scores <= scores.min() + SHAPE_TOLERANCE))]


def _half_width(errors: Floats, training: Training) -> float:
    """From the runs that are not blanks: those have no error of dose, and would flatter."""
    dosed = training.amounts > 0
    errors, groups = errors[dosed], training.groups[dosed]
    bound = WINSORISED * np.median(np.abs(errors))
    errors = errors.clip(-bound, bound)
    factor = prediction_factor(BEYOND_INTERVAL, independent_runs(group_share(errors[:, None], groups), groups))
    return max(factor * float(root_mean_square(errors)), SMALLEST_ERROR)


def _left_out_residuals(training: Training, positions: Floats, z: Floats, smoothing: float) -> Floats:
    residuals = np.empty_like(z)
    for held in training.folds():
        residuals[held] = z[held] - interpolate(smooth(positions[~held], z[~held], smoothing), positions[held])
    return residuals
