"""The standard of a conformity assay on one set of features: where good runs lie, and how far they stray."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from enose_daemon.analysis.runs import Runs, Training
from enose_daemon.analysis.scatter import POOLED_RUNS, Scatter, column_variance, own_variance, root_mean_square
from enose_daemon.drift.method import Bools, Floats

# The share of each feature's own variance that is added to the runs' covariance, which is singular without it.
RIDGE = 0.1
# Runs that repeat exactly would otherwise have a typical distance of 0.
SMALLEST_TYPICAL = 0.1
# At a calibration, the features' variances from training are worth this many runs.
TRAINING_RUNS = 6
# The runs of a calibration can say this much about how distances have grown, as an exponent, and up to this factor.
GROWTH_WEIGHT, LARGEST_GROWTH = 0.6, 2.0
# The difference in pattern leaves out directions in which the standard scatters by more than this.
PATTERN_SD = 0.3


@dataclass(frozen=True, eq=False)
class Standard:
    """`rows` R give the covariance RᵀR of good runs. `typical` is the median distance of one that was left out."""

    centre: Floats
    rows: Floats
    variance: Floats
    scatter: Scatter
    typical: float = 1.0

    @classmethod
    def of(cls, z: Floats, variance: Floats, variance_runs: float, earlier: Floats | None = None) -> "Standard":
        centre = z.mean(axis=0)
        rows = (z - centre) / np.sqrt(len(z))
        rows = rows if earlier is None else np.vstack([rows, earlier])
        variance = own_variance(z - centre, variance, variance_runs)
        return cls(centre, rows, variance, Scatter.of(rows, RIDGE * variance))

    def deviations(self, z: Floats) -> Floats:
        """Each feature's part in each run's distance, which is their root mean square."""
        return self.scatter.whiten(z - self.centre) / self.typical

    def distances(self, z: Floats) -> Floats:
        return root_mean_square(self.deviations(z))

    def pattern_differences(self, z: Floats) -> Floats:
        """The root mean square of log ratios of response, apart from the ways in which good runs vary widely."""
        once = self._coarse.whiten(z - self.centre) * PATTERN_SD
        return root_mean_square(self._coarse.whiten(once) * PATTERN_SD)

    @cached_property
    def typical_pattern_difference(self) -> float:
        return float(np.median(self.pattern_differences(self.centre + self.rows * np.sqrt(len(self.rows)))))

    @cached_property
    def _coarse(self) -> Scatter:
        return Scatter.of(self.rows, np.full(len(self.centre), PATTERN_SD**2))


@dataclass(frozen=True, eq=False)
class Trained:
    """The standard as trained, and each training run's distance when it was left out."""

    standard: Standard
    distances: Floats


@lru_cache(maxsize=16)
def trained(training: Training, mask: bytes) -> Trained:
    features = np.frombuffer(mask, bool)
    z = training.filled[:, features]
    pooled = column_variance(z - z.mean(axis=0), training.columns(features))
    distances = np.empty(len(z))
    for held in training.folds():
        distances[held] = Standard.of(z[~held], pooled, POOLED_RUNS).distances(z[held])
    # An entry that was filled in adds nothing to the distance.
    distances /= np.sqrt(np.mean(~np.isnan(training.z[:, features]), axis=1).clip(0.25))
    typical = max(float(np.median(distances)), SMALLEST_TYPICAL)
    return Trained(replace(Standard.of(z, pooled, POOLED_RUNS), typical=typical), distances / typical)


@lru_cache(maxsize=16)
def calibrated(training: Training, calibration: Runs, mask: bytes) -> Standard:
    """Centred on the calibration's runs, with their scatter added to that of training."""
    before, z = trained(training, mask).standard, calibration.filled[:, np.frombuffer(mask, bool)]
    # The centre of a few runs is itself uncertain.
    growth = np.sqrt((1 + 1 / len(z)) / (1 + 1 / len(training)))
    if len(z) > 2:
        grown = (np.median(left_out(before, z)) / before.typical) ** GROWTH_WEIGHT
        growth = max(growth, min(grown, LARGEST_GROWTH))
    return replace(_moved(before, z), typical=before.typical * max(float(growth), 1))


def left_out(before: Standard, z: Floats) -> Floats:
    """The distance of each run of a calibration from a standard calibrated on the others, before `typical`."""
    distances, fold = np.empty(len(z)), np.arange(len(z)) % 10
    for held in (fold == number for number in np.unique(fold)):
        distances[held] = _moved(before, z[~held]).distances(z[held])
    return distances


def present(training: Training, calibration: Runs | None, features: Bools) -> Standard:
    mask = features.tobytes()
    return calibrated(training, calibration, mask) if calibration else trained(training, mask).standard


def _moved(before: Standard, z: Floats) -> Standard:
    return Standard.of(z, before.variance, TRAINING_RUNS, before.rows)
