"""The runs since the last calibration, the classes that they are taken for, and the belief that follows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift import matching
from enose_daemon.drift.belief import LARGEST, Belief, softmax
from enose_daemon.drift.method import Floats, Ints, Saved, State, damaged

# What a run counts for when its class is only a guess, and when the operator gave it.
UNLABELLED, LABELLED = 0.25, 1.0
# Guesses are softened by dividing their log odds by this.
SOFTEN = 2.0
# The share of the memory of drift that passes to the next period.
REMEMBERED = 0.6
# The classes are guessed afresh whenever the unlabelled runs have grown by this factor, so a run costs little.
GROWTH = 1.4
# At this many runs, the older half is absorbed into the prior and dropped.
MAX_RUNS = 320
EM = 1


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
    def calibrated(cls, parts: Parts, before: Belief, z: Floats, label: int) -> "Period":
        weights = np.zeros((len(z), len(before.means)))
        weights[:, label] = LABELLED
        return cls(parts, _faded(before), z, np.full(len(z), label), weights).bounded()

    @cached_property
    def belief(self) -> Belief:
        return self._after(self.weights) if len(self.weights) else self.prior

    @property
    def room(self) -> int:
        """How many more unlabelled runs it takes until the next fit."""
        guessed = np.count_nonzero(self.labels[: len(self.weights)] < 0)
        return max(min(len(self.weights) + int((GROWTH - 1) * guessed) + 1, MAX_RUNS) - len(self.z), 1)

    def extended(self, z: Floats, labels: Ints) -> "Period":
        return replace(self, z=np.vstack([self.z, z]), labels=np.concatenate([self.labels, labels]))

    def fitted(self, latest: Belief) -> tuple["Period", Floats]:
        """With every run's class guessed afresh, and how clearly each class was matched."""
        z, free, classes = self.z, self.labels < 0, len(latest.means)
        weights, margins = LABELLED * (self.labels[:, None] == np.arange(classes)), np.zeros(classes)
        # A feature that most runs lack would only repeat what the others say.
        common = np.flatnonzero(np.isnan(z).mean(axis=0) <= 0.5)
        if self.parts.matching and free.any() and classes <= matching.MAX_CLASSES and len(common):
            beliefs = [self.prior, latest, self._after(weights)]
            if len(common) < z.shape[1]:
                beliefs = [belief.select(common) for belief in beliefs]
            filled, _ = beliefs[0].fill(z[:, common], np.zeros(len(z)))
            matched, margins = matching.match(*beliefs, z=filled, labels=self.labels)
            weights[free] = UNLABELLED * np.eye(classes)[matched]
            if not EM:
                return replace(self, weights=weights), margins
            latest = self._after(weights)
        weights[free] = UNLABELLED * softmax(latest.distances(z)[free] / (-2 * SOFTEN))
        return replace(self, weights=weights), margins

    def bounded(self) -> "Period":
        if len(self.z) < MAX_RUNS:
            return self
        old = len(self.z) - MAX_RUNS // 2
        prior = _faded(self._after(self.weights[:old]))
        return Period(self.parts, prior, self.z[old:].copy(), self.labels[old:].copy(), self.weights[old:].copy())

    def select(self, features: Ints) -> "Period":
        return replace(self, prior=self.prior.select(features), z=self.z.take(features, axis=1))

    def state(self) -> State:
        return {**self.prior.state("prior"), "z": self.z, "labels": self.labels + 1, "weights": self.weights}

    @classmethod
    def restore(cls, saved: Saved, parts: Parts, features: int) -> Self:
        z = saved.floats("z", None, features, missing=True)
        weights = saved.within("weights", 0, LABELLED, None, saved.classes)
        if not len(weights) <= len(z) < MAX_RUNS or (np.abs(z) > LARGEST**0.5).any():
            raise damaged("its runs are too many or too large")
        labels = saved.ints("labels", len(z), below=saved.classes + 1) - 1
        return cls(parts, Belief.restore(saved, "prior", features), z, labels, weights)

    def _after(self, weights: Floats) -> Belief:
        return self.prior.updated(self.z[: len(weights)], weights, self.parts.discounting)


def _faded(belief: Belief) -> Belief:
    return Belief(belief.means, belief.within, REMEMBERED * belief.memory)
