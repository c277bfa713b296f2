"""What every published method here is made of: scaled features, a bounded sample of runs and linear scores."""

from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift.method import Floats, Ints, Saved, State, damaged

# Features are compressed above this share of their median size, since dose and drift both multiply a response.
KNEE = 0.1
KEPT_RUNS = 2048
KEPT_OF_A_CLASS = 256
# Scaling statistics settle long before this many runs.
SCALED_ON = 4096
# No real run lies this many standard deviations out. Squares of larger values would swamp the others.
FARTHEST = 1e3
# The odds that a run with perfect one-hot scores is given.
BEST_ODDS = 99


class Scaling(NamedTuple):
    """z = (asinh(x / knee) − mean) / spread. NaN stays NaN."""

    knee: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, x: Floats) -> Self:
        runs = x[evenly(len(x), SCALED_ON)]
        runs = np.where(np.isnan(runs).all(axis=0), 0, runs)
        knee = KNEE * np.nanmedian(np.abs(runs), axis=0) + 1e-12
        compressed = np.arcsinh(runs / knee)
        spread = np.nanstd(compressed, axis=0)
        # A feature that never varied or was never measured says nothing, whatever it reads later.
        return cls(knee, np.nanmean(compressed, axis=0), np.where(spread > 1e-9, spread, 1e100))

    @classmethod
    def restored(cls, saved: Saved, features: int) -> Self:
        scaling = cls(*saved.floats("scaling", 3, features))
        if (np.minimum(scaling.knee, scaling.spread) < 1e-12).any():
            raise damaged("a scale is not positive")
        return scaling

    def state(self) -> State:
        return {"scaling": np.array(self)}

    def columns(self, columns: Ints) -> "Scaling":
        return Scaling(*np.array(self)[:, columns])

    def __call__(self, x: Floats) -> Floats:
        return ((np.arcsinh(x / self.knee) - self.mean) / self.spread).clip(-FARTHEST, FARTHEST)


def evenly(count: int, most: int) -> Ints:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def kept_of_a_class(classes: int) -> int:
    return min(KEPT_OF_A_CLASS, KEPT_RUNS // classes)


def sample(y: Ints) -> Ints:
    """A bounded choice of runs, spread over each class and in class order."""
    members = [np.flatnonzero(y == label) for label in range(y.max() + 1)]
    return np.concatenate([runs[evenly(len(runs), kept_of_a_class(len(members)))] for runs in members])


def with_class(kept: Floats, labels: Ints, z: Floats, label: int) -> tuple[Floats, Ints]:
    """The sample, with runs of a new class."""
    labels = np.append(labels, np.full(len(z), label))
    chosen = sample(labels)
    return np.vstack([kept, z])[chosen], labels[chosen]


def restored_sample(saved: Saved, features: int | None) -> tuple[Floats, Ints]:
    kept = saved.floats("kept", None, features)
    labels = saved.ints("kept_labels", len(kept), below=saved.classes)
    if len(np.unique(labels)) < saved.classes or len(kept) > KEPT_RUNS or (np.diff(labels) < 0).any():
        raise damaged("its training runs do not match its classes")
    return kept, labels


def fill_by_class(z: Floats, y: Ints) -> Floats:
    """A training run's missing feature becomes its class's mean."""
    if not np.isnan(z).any():
        return z
    means = np.array([np.ma.masked_invalid(z[y == label]).mean(axis=0).filled(0) for label in range(y.max() + 1)])
    return np.where(np.isnan(z), means[y], z)


def precision_of(covariance: Floats) -> Floats:
    return np.asarray(np.linalg.inv(covariance + 0.01 * np.eye(len(covariance))))


def fill(z: Floats, precision: Floats) -> Floats:
    """A missing feature becomes its expected value given the others, under a normal fit to the training runs."""
    missing = np.isnan(z)
    if not missing.any():
        return z
    filled = np.where(missing, 0, z)
    patterns, which = np.unique(np.packbits(missing, axis=1), axis=0, return_inverse=True)
    for number in range(len(patterns)):
        rows = np.flatnonzero(which == number)
        lost = np.flatnonzero(missing[rows[0]])
        pull = precision[lost] @ filled[rows].T
        filled[np.ix_(rows, lost)] = -np.linalg.solve(precision[np.ix_(lost, lost)], pull).T
    return filled


def with_bias(z: Floats) -> Floats:
    return np.concatenate([z, np.ones((len(z), 1))], axis=1)


def scores(z: Floats, weights: Floats) -> Floats:
    return np.asarray(z @ weights[:-1] + weights[-1])


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def from_one_hot(estimates: Floats) -> Floats:
    """Probabilities from estimates of a one-hot label. The papers give labels only."""
    return softmax(np.log(BEST_ODDS * (estimates.shape[1] - 1)) * estimates)
