"""How labelled runs scatter around their class, and how far they reach. Neither samples nor calibrations change it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from enose_daemon.drift.bridge import Bridge
from enose_daemon.drift.caching import cached_by_mask
from enose_daemon.drift.gaussians import LARGEST_MEAN, GaussianClasses, restored_covariance
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged

# The limit is the squared Mahalanobis distance that holds this share of the training runs, each left out.
HELD = 0.9
# Over the χ² quantile, it is at least this share, or this many over the degrees of freedom if that is more, up to 1.
LEAST_LIMIT, FEW_DEGREES = 0.3, 12.0
# So many training residuals are kept, for the limits of masked runs.
KEPT_RESIDUALS = 64
# Features drift alike as this power of their correlation within a class, and each on its own by this share more.
ALIKE_POWER, OWN_DRIFT = 8, 0.03
# A feature that hardly varied in training is taken to drift at most this many times as far as the median one.
MOST_GAIN = 4.0


@dataclass(frozen=True, eq=False)
class Scatter:
    """`within` is the covariance, from `freedom` degrees of freedom, and `residuals` a sample of the runs.

    `gain` is the space's, and `limit` is over the χ² quantile. `between_sensors` is the share of those
    covariances that was kept.
    """

    per_sensor: int
    gain: Floats
    within: Floats
    freedom: float
    residuals: Floats
    limit: float = 1.0
    between_sensors: float = 1.0

    @classmethod
    def of(cls, classes: GaussianClasses, z: Floats, y: Ints, gain: Floats, per_sensor: int, shared: float) -> Self:
        counts = np.bincount(y)
        # A run pulls its class's mean towards itself, and looks nearer for it.
        residuals = (z - classes.means[y]) * np.sqrt(counts / np.maximum(counts - 1, 1))[y, None]
        residuals = residuals[counts[y] > 1]
        kept = residuals[np.argsort(y[counts[y] > 1], kind="stable")[:: len(residuals) // KEPT_RESIDUALS + 1]]
        within, freedom = classes.within + classes.drift_covariance, float(len(y) - len(counts))
        found = cls(per_sensor, gain, within, freedom, kept, between_sensors=shared)
        return replace(found, limit=found._held(residuals))

    @cached_property
    def used(self) -> Bools:
        return self.gain > 0

    @cached_property
    def centred(self) -> GaussianClasses:
        """One class at zero, with no allowance for drift."""
        return GaussianClasses(np.zeros((1, len(self.within))), self.within, np.zeros_like(self.within))

    @cached_property
    def unit(self) -> float:
        """The limit, as a squared distance over all features."""
        return self.limit * float(chi2_quantile(int(self.used.sum())))

    @cached_by_mask
    def unit_for(self, seen: Bools) -> float:
        if seen[self.used].all():
            return self.unit
        relative = self._held(np.where(seen, self.residuals, np.nan)) / self._held(self.residuals)
        return max(self.limit * relative, self._least_limit) * float(chi2_quantile(int((seen & self.used).sum())))

    @cached_property
    def relative_gain(self) -> Floats:
        """How far the same change of sensitivity moves each feature, beside the median one."""
        typical = np.median(self.gain[self.used]) if self.used.any() else 1.0
        return np.asarray(np.minimum(self.gain / typical, MOST_GAIN))

    @cached_property
    def sensitivity_drift(self) -> Floats:
        """The covariance of changes in sensitivity of about 1 in the median feature.

        Features that scatter together also drift together.
        """
        covariance = self.centred.covariance
        spread = np.sqrt(covariance.diagonal())
        alike = (covariance / np.outer(spread, spread)) ** ALIKE_POWER
        return np.asarray(np.outer(self.relative_gain, self.relative_gain) * (alike + OWN_DRIFT * np.eye(len(alike))))

    def pooled(self, residuals: Floats) -> "Scatter":
        """With the residuals of another class's runs around their mean."""
        known, more = max(self.freedom, 1), len(residuals) - 1
        within = (known * self.within + residuals.T @ residuals) / (known + more)
        return replace(self, within=within, freedom=self.freedom + more) if more else self

    def select(self, features: Ints) -> "Scatter":
        """A feature of -1 is a new one, which plays no part."""
        kept = features >= 0
        within, residuals = self.centred.select(features).within, self.residuals.take(features, axis=1) * kept
        return replace(self, gain=self.gain[features] * kept, within=within, residuals=residuals)

    def bridged(self, bridge: Bridge) -> "Scatter":
        residuals = self.residuals[:0] @ bridge.blend.T
        return replace(self, gain=bridge.space.gain, within=bridge.covariance(self.within), residuals=residuals)

    def state(self) -> State:
        return {
            f"scatter.{name}": getattr(self, name)
            for name in ("within", "freedom", "residuals", "limit", "between_sensors")
        }

    @classmethod
    def restore(cls, saved: Saved, gain: Floats, per_sensor: int) -> Self:
        residuals = saved.floats("scatter.residuals", None, len(gain), missing=True)
        if len(residuals) > KEPT_RESIDUALS or (np.abs(residuals) > LARGEST_MEAN).any():
            raise damaged("its residuals are too many or too large")
        return cls(
            per_sensor,
            gain,
            restored_covariance(saved, "scatter.within", len(gain)),
            float(saved.within("scatter.freedom", 0, 1e15)),
            residuals,
            float(saved.within("scatter.limit", LEAST_LIMIT, 1e30)),
            float(saved.within("scatter.between_sensors", 0, 1)),
        )

    @property
    def _least_limit(self) -> float:
        return min(max(FEW_DEGREES / max(self.freedom, 1), LEAST_LIMIT), 1.0)

    def _held(self, residuals: Floats) -> float:
        """The distance that holds most of these training residuals, over the χ² quantile."""
        features = (~np.isnan(residuals) & self.used).sum(axis=1)
        if not features.any():
            return 1.0
        distances, shared = self.centred.distances(residuals)[:, 0], self.between_sensors
        # Sherman and Morrison's formula gives the distance that a run would have had if it had been left out.
        # The part of the covariance that is kept sensor by sensor feels only one sensor's share of that distance.
        leverage = distances * (shared + (1 - shared) * self.per_sensor / len(self.within)) / max(self.freedom, 1)
        left_out = distances / np.maximum(1 - leverage, 0.01) / chi2_quantile(features)
        return max(float(np.quantile(left_out[features > 0], HELD)), self._least_limit)


def chi2_quantile(features: Floats | Ints | int) -> Floats:
    """Close to the 0.9 quantile."""
    return np.asarray(features + 1.3 * (2 * features) ** 0.5 + 0.1)
