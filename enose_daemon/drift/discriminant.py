"""The linear classifier that a belief gives, and how far from a class its runs may lie."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from enose_daemon.drift.belief import Belief, softmax
from enose_daemon.drift.method import Bools, Floats
from enose_daemon.drift.space import Space, response

# A class's reach is the squared distance that holds this share of its runs.
HELD = 0.9
# Real scatter has heavier tails than the normal, and the means are uncertain. Log odds are divided by this.
TEMPERATURE = 2.0
TP = 0.5


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`reach` has a value for each class, as a multiple of the reach of normal scatter."""

    space: Space
    belief: Belief
    reach: Floats

    @cached_property
    def temperature(self) -> float:
        return float(TEMPERATURE * self.reach.min() ** TP)

    @cached_property
    def projection(self) -> tuple[Floats, Floats]:
        """P_T = Σ⁻¹Mᵀ and its bias, with the standardisation and the temperature folded in."""
        means = self.belief.means
        p_t = self.belief.precision @ means.T / self.temperature
        folded = p_t * self.space.gain[:, None]
        return folded, -0.5 * (means.T * p_t).sum(axis=0) - self.space.centre @ folded

    def probabilities(self, x: Floats) -> Floats:
        p_t, bias = self.projection
        scores = np.arcsinh(response(x, self.space.relative) / self.space.knee).dot(p_t) + bias
        gaps = np.isnan(scores[:, 0])
        if gaps.any():
            scores[gaps] = self.belief.distances(self.space(x[gaps])) / (-2 * self.temperature)
        return softmax(scores)

    def strangeness(self, z: Floats) -> Floats:
        """Each run's squared distance from each class, over that class's reach."""
        return self.belief.distances(z) / normal_reach(self.measured(z).sum(axis=1))[:, None] / self.reach

    def measured(self, z: Floats) -> Bools:
        return ~np.isnan(z) & self.space.used


def normal_reach(features: Floats) -> Floats:
    """Close to the 0.9 quantile of χ²."""
    return np.asarray(features + 1.3 * np.sqrt(2 * features) + 0.1)


def reach(distances: Floats, shares: Floats, features: Floats) -> float:
    """From runs that the scatter was itself estimated from, each with its share in that estimate.

    Sherman and Morrison's formula gives the distance that a run would have had if it had been left out.
    """
    left_out = distances / np.maximum(1 - shares * distances, 0.01)
    return max(float(np.quantile(left_out / normal_reach(features), HELD)), 1.0)
