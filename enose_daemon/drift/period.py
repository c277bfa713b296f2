"""The runs since the last calibration, the classes that they are taken for, and the belief that follows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift import matching
from enose_daemon.drift.belief import Belief
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import FURTHEST

# What a run counts for when its class is only a guess.
UNLABELLED = 0.5
# The shares that pass to the next period: of the older memory of drift, and of this period's moves.
REMEMBERED, PASSED_ON = 0.7, 0.1
# The share of a class's own move that is undone for the next period, unless the class had a label.
TAKEN_BACK = 0.3
# The classes are guessed afresh whenever the unlabelled runs have grown by this factor, so a run costs little.
GROWTH = 1.2
# At this many runs, some are dropped to leave this many.
MAX_RUNS, KEPT_RUNS = 320, 256


class Parts(NamedTuple):
    """The parts of the method that can be switched off, to measure what each contributes."""

    observing: bool = True
    matching: bool = True
    discounting: bool = True
    relating: bool = True
    choosing: bool = True


@dataclass(frozen=True, eq=False)
class Period:
    """`labels` is -1 for an unlabelled run. `weights` covers the runs up to the last fit; the later ones wait."""

    parts: Parts
    prior: Belief
    z: Floats
    labels: Ints
    weights: Floats

    @classmethod
    def begin(cls, parts: Parts, prior: Belief) -> Self:
        classes, features = prior.means.shape
        return cls(parts, prior, np.empty((0, features)), np.empty(0, dtype=np.intp), np.empty((0, classes)))

    @classmethod
    def calibrated(cls, parts: Parts, prior: Belief, z: Floats, label: int) -> "Period":
        weights = np.zeros((len(z), len(prior.means)))
        weights[:, label] = 1
        return cls(parts, prior, z, np.full(len(z), label), weights).bounded()

    def legacy(self, now: Belief) -> Belief:
        """The next period's prior. This period's moves rest on guesses, so they pass on only in part."""
        moves = now.means - self.prior.means
        own = (moves - moves.sum(axis=0) / len(moves)) * ~self.labelled[:, None]
        memory = (REMEMBERED - PASSED_ON) * self.prior.memory + PASSED_ON * now.memory
        return Belief(now.means - TAKEN_BACK * own, now.within, memory)

    @cached_property
    def belief(self) -> Belief:
        return self._after(self.weights) if len(self.weights) else self.prior

    @property
    def labelled(self) -> Bools:
        """The classes that have a labelled run."""
        return np.bincount(self.labels + 1, minlength=len(self.prior.means) + 1)[1:] > 0

    @property
    def room(self) -> int:
        """How many more unlabelled runs it takes until the next fit."""
        guessed = np.count_nonzero(self.labels[: len(self.weights)] < 0)
        return max(min(len(self.weights) + int((GROWTH - 1) * guessed) + 1, MAX_RUNS) - len(self.z), 1)

    def extended(self, z: Floats, labels: Ints) -> "Period":
        return replace(self, z=np.vstack([self.z, z]), labels=np.concatenate([self.labels, labels]))

    def fitted(self, latest: Belief) -> "Period":
        """With every run's class guessed afresh."""
        z, free, classes = self.z, self.labels < 0, len(latest.means)
        weights = (self.labels[:, None] == np.arange(classes)).astype(float)
        # A feature that most runs lack would only repeat what the others say.
        common = np.flatnonzero(np.isnan(z).mean(axis=0) <= 0.5)
        if self.parts.matching and free.any() and classes <= matching.MAX_CLASSES and len(common):
            prior, now, expected = (belief.select(common) for belief in (self.prior, latest, self._after(weights)))
            matched = matching.match(prior, now, expected, prior.fill(z[:, common])[0], self.labels)
        else:
            matched = latest.distances(z)[free].argmin(axis=1)
        weights[free] = UNLABELLED * np.eye(classes)[matched]
        return replace(self, weights=weights)

    def anchored(self) -> "Period":
        """Once every class has a label on new sensors, the prior borrowed from the old ones only blurs them."""
        z, _ = self.prior.fill(self.z)
        means = self.weights.T @ z / self.weights.sum(axis=0)[:, None]
        return replace(self, prior=replace(self.prior, means=means, memory=PASSED_ON * self.prior.memory))

    def wander(self) -> float | None:
        """The typical distance that a class has moved, apart from the move that all share. None for a single class."""
        counts = self.weights.sum(axis=0)
        seen = counts > 0
        if seen.sum() < 2:
            return None
        z, _ = self.prior.fill(self.z)
        moves = self.weights.T[seen] @ z / counts[seen, None] - self.prior.means[seen]
        moves -= moves.mean(axis=0)
        squared = np.median(np.vecdot(moves @ self.prior.precision, moves)) * len(moves) / (len(moves) - 1)
        return math.sqrt(max(squared, 0))

    def bounded(self) -> "Period":
        """The commonest classes lose their oldest runs, so that a burst of one class cannot displace the others."""
        if len(self.z) < MAX_RUNS:
            return self
        kinds = 2 * self.weights.argmax(axis=1) + (self.labels < 0)
        newer = np.empty(len(kinds))
        for kind in np.unique(kinds):
            newer[kinds == kind] = np.arange(np.count_nonzero(kinds == kind))[::-1]
        kept = np.sort(np.argsort(newer, kind="stable")[:KEPT_RUNS])
        return replace(self, z=self.z[kept], labels=self.labels[kept], weights=self.weights[kept])

    def select(self, features: Ints) -> "Period":
        return replace(self, prior=self.prior.select(features), z=self.z.take(features, axis=1))

    def state(self) -> State:
        return {**self.prior.state("prior"), "z": self.z, "labels": self.labels + 1, "weights": self.weights}

    @classmethod
    def restore(cls, saved: Saved, parts: Parts, features: int) -> Self:
        z = saved.floats("z", None, features, missing=True)
        weights = saved.within("weights", 0, 1, None, saved.classes)
        if not len(weights) <= len(z) < MAX_RUNS or (np.abs(z) > FURTHEST).any():
            raise damaged("its runs are too many or too large")
        labels = saved.ints("labels", len(z), below=saved.classes + 1) - 1
        return cls(parts, Belief.restore(saved, "prior", features), z, labels, weights)

    def _after(self, weights: Floats) -> Belief:
        return self.prior.updated(self.z[: len(weights)], weights, self.parts.discounting)
