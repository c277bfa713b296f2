"""The linear classifier that a belief gives, and how far from a class its runs may lie."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from enose_daemon.drift.belief import Belief, patterns
from enose_daemon.drift.leeway import normal_reach
from enose_daemon.drift.method import Floats, Ints
from enose_daemon.drift.space import Space

# A class's odds fall as this power of (softness + squared distance): Student's t, since real scatter has long tails.
TAIL = 2.6
# The softness, in squared distance: this much always, and this much for each unit that classes have wandered.
SOFTNESS, WANDER_SOFTNESS = 3.0, 1.8


@dataclass(frozen=True, eq=False)
class Discriminant:
    """The nearest class wins, after the projection P_T.

    `reach` is how far each class's runs may lie, and `wander` how far classes have moved on their own (see Leeway):
    classes closer together than that are easily mistaken.
    """

    space: Space
    belief: Belief
    reach: Floats
    wander: float

    @cached_property
    def projection(self) -> tuple[Floats, Floats, Floats]:
        """P_T = Σ⁻¹Mᵀ(MΣ⁻¹Mᵀ)^(−½) for centred means M, then −2 times the classes after it, and their squares."""
        means = self.belief.means
        centred = means - means.sum(axis=0) / len(means)
        p_t = self.belief.precision @ centred.T
        values, axes = np.linalg.eigh(centred @ p_t)
        p_t = p_t @ (axes / np.sqrt(np.abs(values) + (1e-12 * values[-1] + 1e-30)))
        classes = means @ p_t
        return p_t, -2 * classes.T, np.vecdot(classes, classes)[None]

    def gaps(self, x: Floats) -> Floats:
        """Squared distances from each run to each class along P_T, over the features that the run has."""
        p_t, pulls, squares = self.projection
        projected = self.space(x).dot(p_t)
        gaps: Floats = projected.dot(pulls) + squares + np.vecdot(projected, projected)[:, None]
        # The quickest test for a NaN anywhere.
        if math.isnan(np.vdot(x, x)):
            for runs, seen in patterns(x):
                gaps[runs] = self.select(np.flatnonzero(seen)).gaps(x[runs][:, seen])
        return gaps

    @cached_property
    def softness(self) -> float:
        return SOFTNESS + WANDER_SOFTNESS * self.wander

    def probabilities(self, x: Floats) -> Floats:
        odds = (self.gaps(x) + self.softness) ** -TAIL
        odds /= np.add.reduce(odds, axis=1, keepdims=True)
        return odds

    def select(self, features: Ints) -> "Discriminant":
        """A feature of -1 is a new one, which plays no part."""
        return replace(self, space=self.space.select(features), belief=self.belief.select(features))

    def strangeness(self, z: Floats) -> Floats:
        """Each run's squared distance from each class, over that class's reach."""
        return self.belief.distances(z) / normal_reach(self.space.measured(z).sum(axis=1))[:, None] / self.reach
