"""The space that the model works in: features compressed so that a change of gain is a shift, then standardised."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from enose_daemon.drift.method import MAX_FEATURES, Bools, Floats, Ints, Saved, State, damaged

# What a column holds. "ratio": (Rs−R0)/R0, whose response is log(1 + x). "change": a response as it stands.
TRANSFORMS = ("ratio", "change")
# Where the compression turns from linear to logarithmic, as multiples of a feature's median size.
KNEES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# The smallest knee wins unless a larger one fits better by this many nats a feature.
KNEE_TOLERANCE = 0.03
# The knee is chosen on about this many runs.
KNEE_RUNS = 1000
# Rs/R0 is taken as at least this, so that a feature of −1 or less has a logarithm.
SMALLEST_RATIO = 1e-6
# Smaller sizes and spreads than these are rounding.
SMALLEST_KNEE, SMALLEST_SPREAD = 1e-100, 1e-9
LARGEST_KNEE = 1e110
# Coordinates stop at this many standard deviations, so that a wild reading cannot make a covariance singular.
FURTHEST = 300.0


@dataclass(frozen=True, eq=False)
class Space:
    """z = (asinh(u / knee) − centre)·gain. The response u is log(1 + x) where `relative`, and otherwise x.

    A feature that never varied in training has a gain of 0, and so plays no part.
    """

    relative: Bools
    knee: Floats
    centre: Floats
    gain: Floats

    @classmethod
    def of(cls, x: Floats, y: Ints, transforms: Sequence[str]) -> Self:
        """`transforms` has one for each of a sensor's columns."""
        relative = ratios(x, transforms)
        u = response(x, relative)
        few = np.argsort(y, kind="stable")[:: len(u) // KNEE_RUNS + 1]
        size = median(np.where(u[few] == 0, np.nan, np.abs(u[few])))
        size = np.where(size > 0, np.maximum(size, SMALLEST_KNEE), 1)
        fits = np.array([_likelihood(u[few], y[few], share * size) for share in KNEES])
        knee = KNEES[np.argmax(fits >= fits.max() - KNEE_TOLERANCE)] * size
        compressed = np.arcsinh(u / knee)
        centre = mean(compressed)
        spread = np.sqrt(mean((compressed - centre) ** 2))
        return cls(relative, knee, centre, (spread > SMALLEST_SPREAD) / np.maximum(spread, SMALLEST_SPREAD))

    @cached_property
    def used(self) -> Bools:
        return self.gain > 0

    @cached_property
    def _rows(self) -> tuple[Floats, Floats, Floats]:
        """numpy is quicker on a single run when it need not broadcast."""
        return self.knee[None], self.centre[None], self.gain[None]

    def __call__(self, x: Floats) -> Floats:
        knee, centre, gain = self._rows
        z = (np.arcsinh(response(x, self.relative) / knee) - centre) * gain
        return np.minimum(np.maximum(z, -FURTHEST), FURTHEST, order="C")

    def measured(self, z: Floats) -> Bools:
        return ~np.isnan(z) & self.used

    def compressed(self, z: Floats) -> Floats:
        """asinh(u / knee) at these coordinates."""
        return z / np.where(self.used, self.gain, 1) + self.centre

    def expanded(self, compressed: Floats) -> Floats:
        """The response u."""
        return np.asarray(self.knee * np.sinh(compressed.clip(-200, 200)))

    def select(self, features: Ints) -> "Space":
        gain = self.gain[features] * (features >= 0)
        return Space(self.relative[features], self.knee[features], self.centre[features], gain)

    def state(self) -> State:
        return {"relative": self.relative, "knee": self.knee, "centre": self.centre, "gain": self.gain}

    @classmethod
    def restore(cls, saved: Saved, per_sensor: int = 1) -> Self:
        knee = saved.within("knee", SMALLEST_KNEE * KNEES[0], LARGEST_KNEE, None)
        if not 0 < len(knee) <= MAX_FEATURES or len(knee) % per_sensor:
            raise damaged("its sensors do not add up")
        centre, gain = (
            saved.within("centre", -1e6, 1e6, len(knee)),
            saved.within("gain", 0, 1 / SMALLEST_SPREAD + 1, len(knee)),
        )
        return cls(saved.bools("relative", len(knee)), knee, centre, gain)


def guess_transforms(x: Floats, per_sensor: int) -> list[str]:
    """A column holds ratios if, over all sensors, it is mostly negative and never reaches −1."""
    columns = (column[~np.isnan(column)] for column in x.reshape(-1, per_sensor).T)
    return ["ratio" if (own > -1).all() and 2 * np.sum(own < 0) > len(own) else "change" for own in columns]


def ratios(x: Floats, transforms: Sequence[str]) -> Bools:
    """The features of ratio columns, but for those that reach −1: they are a signal's, and have no logarithm."""
    stated = np.resize([transform == "ratio" for transform in transforms], x.shape[1])
    return np.asarray(stated & ~(x <= -1).any(axis=0))


def response(x: Floats, relative: Bools) -> Floats:
    return np.asarray(np.log1p(np.maximum(x, SMALLEST_RATIO - 1), out=x.copy(), where=relative))


def any_by_sensor(features: Bools, per_sensor: int) -> Bools:
    """Whether any of a sensor's features is marked, along the last axis."""
    return np.asarray(features.reshape(*features.shape[:-1], features.shape[-1] // per_sensor, per_sensor).any(axis=-1))


def has_gaps(values: Floats) -> bool:
    """The quickest test for a NaN anywhere."""
    return math.isnan(np.vdot(values, values))


def mean(values: Floats, unmeasured: float = 0.0) -> Floats:
    """Each column's mean over the runs that measured it, and `unmeasured` if none did."""
    if len(values) and not has_gaps(values):
        return np.asarray(values.sum(axis=0) / len(values))
    measured = ~np.isnan(values)
    count = measured.sum(axis=0)
    return np.where(count > 0, values.sum(axis=0, where=measured) / np.maximum(count, 1), unmeasured)


def or_zero(values: Floats) -> Floats:
    """With 0 for NaN. numpy's nan_to_num takes ten times as long."""
    return np.where(np.isnan(values), 0, values)


def median(values: Floats) -> Floats:
    """Each column's median over the runs that measured it, and 0 if none did."""
    ordered = np.sort(values, axis=0)
    if not has_gaps(ordered[-1]):
        return np.asarray((ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2)
    count, columns = (~np.isnan(values)).sum(axis=0), np.arange(values.shape[1])
    return np.where(count > 0, (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2, 0)


def log_size(u: Floats) -> Floats:
    return np.asarray(np.log(np.abs(u) + SMALLEST_KNEE))


def class_means(values: Floats, y: Ints) -> Floats:
    return np.array([mean(values[y == label]) for label in range(y.max() + 1)])


def _likelihood(u: Floats, y: Ints, knee: Floats) -> float:
    """Of normal classes with one spread after this compression, for each feature (Box and Cox's criterion)."""
    compressed = np.arcsinh(u / knee)
    variance = mean((compressed - class_means(compressed, y)[y]) ** 2)
    varied = variance > SMALLEST_SPREAD**2
    fit = -np.log(variance[varied]) / 2 - mean(np.log(np.hypot(u, knee)))[varied]
    return float(fit.mean()) if varied.any() else 0.0
