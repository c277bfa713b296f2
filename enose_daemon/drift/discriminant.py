"""The linear classifier P_T of a period, and the probabilities that it gives."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift.caching import cached_by_mask
from enose_daemon.drift.gaussians import patterns
from enose_daemon.drift.method import Bools, Floats, Ints
from enose_daemon.drift.period import Period

# A class's odds fall as this power of (softness + squared distance): Student's t, since real scatter has long tails.
TAIL = 2.6
# The views' evidence overlaps: together they count as this many.
INDEPENDENT_VIEWS = 2.0
# A view counts by its features, up to this many for each sensor.
MOST_COLUMNS = 2.5
# The softness, in squared distance: this much always, and this much for each unit that classes have moved on their own.
SOFTNESS, MOVE_SOFTNESS = 3.0, 1.8
# The offset of an untaught smell that only another view has.
ABSENT = 1e100


class Odds(NamedTuple):
    """For each run, the classes' probabilities, and how much nearer it is to an untaught smell than to any class.

    That is the log ratio of the squared distances, summed over the views in which it is positive.
    """

    probabilities: Floats
    untaught: list[float]


@dataclass(frozen=True, eq=False)
class Discriminant:
    """`p_t` has a matrix for each view, with zeros for the features that the view does not have.

    After it, a run p is at a squared distance of |p|² + p·pulls + offsets from the classes, softness included.
    """

    p_t: Floats
    pulls: Floats
    offsets: Floats
    powers: Floats
    taught: int

    @classmethod
    def of(cls, period: Period, seen: Bools, used: Bools) -> Self:
        """For runs that have the features `seen`."""
        # Each class with a label removes its part of the doubt about which class went where.
        guessed = 1 - np.count_nonzero(period.labelled) / (len(period.labelled) + 1)
        views = [view for view in period.views if np.count_nonzero((seen & used)[view.features])] or [period.views[0]]
        rows, masked = max(len(view.prior.means) + len(view.set_aside) for view in views), not seen.all()
        # The whitened means, also centred, and Σ⁻¹Cᵀ for the centred means C. Zeros pad the views to one size.
        means, centred = np.zeros((2, len(views), rows, len(seen)))
        weights, softness = np.zeros((len(views), len(seen), rows)), np.full((len(views), rows), ABSENT)
        for number, view in enumerate(views):
            classes, features = view.smells, view.features
            if masked:
                classes, features = classes.select(np.flatnonzero(seen[features])), features[seen[features]]
            own = classes.whitened_means
            count, size = own.shape
            means[number, :count, :size] = own
            centred[number, :count, :size] = own = own - own.sum(axis=0) / count
            weights[number, features, :count] = classes.whitening @ own.T
            softness[number, :count] = SOFTNESS + MOVE_SOFTNESS * guessed * view.own_move
        # P_T = Σ⁻¹Cᵀ(CΣ⁻¹Cᵀ)^(−½)
        values, axes = np.linalg.eigh(centred @ centred.mT)
        root = axes / np.sqrt(np.abs(values) + (1e-12 * values[:, -1:] + 1e-30))[:, None]
        p_t, centres = weights.compress(seen, axis=1) @ root, means @ centred.mT @ root
        offsets = (np.vecdot(centres, centres) + softness)[:, None]
        sizes = np.array([_size(view.features, period.per_sensor) for view in views])
        powers = -TAIL * min(INDEPENDENT_VIEWS, len(views)) * sizes[:, None, None] / sizes.sum()
        return cls(p_t, -2 * centres.mT, offsets, powers, len(period.labelled))

    def __call__(self, z: Floats) -> Odds:
        projected = z @ self.p_t
        distances = np.abs(projected @ self.pulls + self.offsets + np.vecdot(projected, projected)[:, :, None])
        taught = distances[:, :, : self.taught]
        odds: Floats = np.multiply.reduce(taught**self.powers)
        odds /= np.add.reduce(odds, axis=1, keepdims=True)
        if distances.shape[2] == self.taught:
            return Odds(odds, [0.0] * len(z))
        nearer = np.minimum.reduce(taught, axis=2) / np.minimum.reduce(distances, axis=2)
        return Odds(odds, np.log(np.multiply.reduce(nearer)).tolist())


def _size(features: Ints, per_sensor: int) -> float:
    return min(len(features), MOST_COLUMNS * np.count_nonzero(np.bincount(features // per_sensor)))


_discriminant_for = cached_by_mask(Discriminant.of)


def masked_odds(period: Period, z: Floats, used: Bools) -> Odds:
    """Each run's, from the features that it has."""
    probabilities, untaught = np.empty((len(z), len(period.labelled))), np.empty(len(z))
    for runs, seen in patterns(z):
        probabilities[runs], untaught[runs] = _discriminant_for(period, seen, used)(z[runs][:, seen])
    return Odds(probabilities, untaught.tolist())
