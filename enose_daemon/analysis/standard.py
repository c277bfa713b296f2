"""The standard of a conformity assay on one set of features: where good runs lie, and how far they stray."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from enose_daemon.analysis.runs import Runs, Training
from enose_daemon.analysis.scatter import (
    POOLED_RUNS,
    Scatter,
    column_variance,
    group_share,
    own_variance,
    root_mean_square,
)
from enose_daemon.drift.method import Bools, Floats, Ints

# The share of each feature's own variance that is added to the runs' covariance, which is singular without it.
RIDGE = 0.1
# A deviation that a sensor's columns do not share counts by this weight: it is more often a spike than a smell.
UNSHARED = 0.5
# Runs that repeat exactly would otherwise have a typical distance of 0.
SMALLEST_TYPICAL = 0.1
# At a calibration, the features' variances from training are worth this many runs.
TRAINING_RUNS = 6
# The runs of a calibration can say this much about how distances have grown, as an exponent, and up to this factor.
GROWTH_WEIGHT, LARGEST_GROWTH = 0.6, 2.0


@dataclass(frozen=True, eq=False)
class Standard:
    """`rows` R give the covariance RᵀR of good runs. `typical` is the median distance of one that was left out.

    `sensors` has each feature's sensor.
    """

    sensors: Ints
    centre: Floats
    rows: Floats
    variance: Floats
    scatter: Scatter
    typical: float = 1.0

    @classmethod
    def of(
        cls, sensors: Ints, z: Floats, variance: Floats, variance_runs: float, earlier: Floats | None = None
    ) -> "Standard":
        centre = z.mean(axis=0)
        rows = (z - centre) / np.sqrt(len(z))
        rows = rows if earlier is None else np.vstack([rows, earlier])
        variance = own_variance(z - centre, variance, variance_runs)
        return cls(sensors, centre, rows, variance, Scatter.of(rows, RIDGE * variance))

    def deviations(self, z: Floats) -> Floats:
        """Each feature's part in each run's distance, which is their root mean square."""
        stronger = self.scatter.whiten(z - self.centre) * np.where(self.centre < 0, -1, 1)
        _, first, sizes = np.unique(self.sensors, return_index=True, return_counts=True)
        shared = np.repeat(np.add.reduceat(stronger, first, axis=-1) / sizes, sizes, axis=-1)
        return np.asarray((shared + UNSHARED * (stronger - shared)) / self.typical)

    def distances(self, z: Floats) -> Floats:
        return root_mean_square(self.deviations(z))

    def pattern_differences(self, z: Floats) -> Floats:
        """The root mean square of log ratios of response, apart from the ways in which good runs vary widely."""
        return root_mean_square(self.pattern.unexplained(z - self.centre))

    @cached_property
    def typical_pattern_difference(self) -> float:
        return float(np.median(self.pattern_differences(self.centre + self.rows * np.sqrt(len(self.rows)))))

    @cached_property
    def pattern(self) -> Scatter:
        return Scatter.of_pattern(self.rows)


@dataclass(frozen=True, eq=False)
class Trained:
    """The standard as trained, and each training run's distance when it was left out.

    `group_share` is the share of a squared distance that a group's runs have in common, which no mean of them loses.
    """

    standard: Standard
    distances: Floats
    group_share: float


@lru_cache(maxsize=16)
def trained(training: Training, mask: bytes) -> Trained:
    features = np.frombuffer(mask, bool)
    z, sensors = training.filled[:, features], np.flatnonzero(features) // training.per_sensor
    pooled = column_variance(z - z.mean(axis=0), training.columns(features))
    deviations = np.empty_like(z)
    for held in training.folds():
        deviations[held] = Standard.of(sensors, z[~held], pooled, POOLED_RUNS).deviations(z[held])
    distances = root_mean_square(deviations)
    # An entry that was filled in adds nothing to the distance.
    distances /= np.sqrt(np.mean(~np.isnan(training.z[:, features]), axis=1).clip(0.25))
    typical = max(float(np.median(distances)), SMALLEST_TYPICAL)
    whole = replace(Standard.of(sensors, z, pooled, POOLED_RUNS), typical=typical)
    return Trained(whole, distances / typical, group_share(deviations, training.groups))


@lru_cache(maxsize=16)
def calibrated(training: Training, calibration: Runs, mask: bytes) -> Standard:
    """Centred on the calibration's runs, with their scatter added to that of training."""
    first, z = trained(training, mask), calibration.filled[:, np.frombuffer(mask, bool)]
    before = first.standard
    # The runs come from one bottle, whose mean is off by this much in squared distance. The centre moves only by
    # the part of their move that this does not explain (James and Stein's rule), and takes on that part of the error.
    error = first.group_share + (1 - first.group_share) / len(z)
    believed = 1 - error / max(float(before.distances(z.mean(axis=0))) ** 2, error)
    centre = before.centre + believed * (z.mean(axis=0) - before.centre)
    growth = np.sqrt(1 + believed * error)
    if len(z) > 2:
        # Left-out runs show the error of the centre, but for the part that they share.
        growth = np.sqrt(1 + believed * first.group_share)
        grown = (np.median(_left_out(before, z)) / before.typical) ** GROWTH_WEIGHT
        growth = max(growth, min(grown, LARGEST_GROWTH))
    return replace(_moved(before, z), centre=centre, typical=before.typical * float(growth))


def _left_out(before: Standard, z: Floats) -> Floats:
    """The distance of each run of a calibration from a standard calibrated on the others, before `typical`."""
    distances, fold = np.empty(len(z)), np.arange(len(z)) % 10
    for held in (fold == number for number in np.unique(fold)):
        distances[held] = _moved(before, z[~held]).distances(z[held])
    return distances


def present(training: Training, calibration: Runs | None, features: Bools) -> Standard:
    mask = features.tobytes()
    return calibrated(training, calibration, mask) if calibration else trained(training, mask).standard


def _moved(before: Standard, z: Floats) -> Standard:
    return Standard.of(before.sensors, z, before.variance, TRAINING_RUNS, before.rows)
