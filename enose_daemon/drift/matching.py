"""Which class each cluster of unlabelled runs belongs to, judged for all the clusters together.

Giving each run to its nearest class fails once classes have moved further than they lie apart. But they move
alike, in few directions, and one class is seldom in two places. So a labelling is scored by the volume that the
moves it implies take up, which is their likelihood when the covariance of drift is unknown:

    cost = log det(Ω + κ·Δ Σ⁻¹ Δᵀ / D) − log det Ω + λ·mean log d² + β·H

Row g of Δ is cluster g's centre less its class's mean, and Ω is the covariance expected between those rows.
d² is the cluster's distance from where the labelled runs alone would put its class. H is the entropy of the
classes' shares: without it, a lab's one product is shared out among the classes that are absent.
"""

from functools import cache
from itertools import combinations, permutations

import numpy as np

from enose_daemon.drift.clusters import ward
from enose_daemon.drift.gaussians import SCATTER_RUNS, GaussianClasses
from enose_daemon.drift.method import Bools, Floats, Ints

CLUSTERS = 28
# With more classes than this there are too many labellings to try, and too few runs of each class to judge them.
MAX_CLASSES = 20
# Variances, in units of the scatter, of a move: shared by all classes, by those alike, a class's own, a cluster's own.
SHARED, ALIKE, OWN, CLUSTER = 0.7, 0.2, 2.5, 0.02
# Of a single run.
RUN = 0.5
# κ, λ and β above.
VOLUME, NEARNESS, ENTROPY = 10.0, 8.0, 2.0
# Few runs say little about the shares, so β grows with them up to this many.
ENTROPY_RUNS = 100


class Labellings:
    """The cost of any labelling of the clusters. The first clusters are the labelled runs of the classes `fixed`."""

    def __init__(
        self, prior: GaussianClasses, z: Floats, members: Bools, fixed: Ints, expected: GaussianClasses
    ) -> None:
        sizes = members.sum(axis=1)
        centres = members @ z / sizes[:, None]
        residuals = z - members.T @ centres
        within = (SCATTER_RUNS * prior.within + residuals.T @ residuals) / (SCATTER_RUNS + len(z) - len(sizes))
        whiten = GaussianClasses(prior.means, within, prior.drift_covariance).whitening * np.sqrt(VOLUME / z.shape[1])
        means, points = prior.means @ whiten, centres @ whiten
        shift_covariance, noise = prior.shift_covariance(SHARED, ALIKE, OWN), CLUSTER + RUN / sizes
        # With Y the one-hot labelling, Ω + κΔΣ⁻¹Δᵀ/D = rest + (Y − slopes)·between·(Y − slopes)ᵀ, so that
        # a labelling costs one determinant with a row for each class, not one for each cluster.
        between = shift_covariance + means @ means.T
        slopes = np.linalg.solve(between, means @ points.T)
        rest = np.diag(noise) + points @ points.T - slopes.T @ between @ slopes
        values, vectors = np.linalg.eigh(rest)
        self._whiten = vectors / np.sqrt(np.maximum(values, noise.min()))
        self._slopes, self._between = slopes @ self._whiten, np.linalg.inv(between)
        self._shift_precision, self._weights, self._fixed = np.linalg.inv(shift_covariance), 1 / noise, fixed
        # Runs of one cluster are not independent draws of a class, so it counts as the root of its size.
        shares = np.sqrt(sizes) * (np.arange(len(sizes)) >= len(fixed))
        self._shares = shares / shares.sum()
        self._entropy = ENTROPY * min(sizes[len(fixed) :].sum() / ENTROPY_RUNS, 1)
        self._classes = np.arange(len(shift_covariance))
        self.nearness = np.log1p(expected.distances(centres[len(fixed) :]))

    def cost(self, labellings: Ints) -> Floats:
        whole = np.hstack([np.tile(self._fixed, (len(labellings), 1)), labellings])
        y = (whole[:, None] == self._classes[:, None]).reshape(-1, whole.shape[1]).astype(float)
        gaps = (y @ self._whiten).reshape(len(whole), len(self._classes), -1) - self._slopes
        counts = (y @ self._weights).reshape(len(whole), -1, 1) * np.eye(len(self._classes))
        volume = np.linalg.slogdet(self._between + gaps @ gaps.transpose(0, 2, 1))[1]
        near = self.nearness[np.arange(labellings.shape[1]), labellings].mean(axis=1)
        volume -= np.linalg.slogdet(self._shift_precision + counts)[1]
        shares = (y @ self._shares).reshape(len(whole), -1)
        return np.asarray(volume + NEARNESS * near - self._entropy * np.vecdot(shares, np.log(shares + 1e-12)))

    def improve(self, labelling: Ints, branches: Bools) -> tuple[float, Ints]:
        """Moves a branch to another class, or merges or exchanges two classes, for as long as that helps."""
        cost = float(self.cost(labelling[None])[0])
        for _ in range(2 * CLUSTERS):
            moved = np.where(branches[:, None], self._classes[:, None], labelling).reshape(-1, len(labelling))
            trials = np.vstack([moved, _renamings(len(self._classes))[:, labelling]])
            trials = trials[(trials != labelling).any(axis=1)]
            costs = self.cost(trials)
            if costs.min() > cost - 1e-6:
                break
            cost, labelling = costs.min(), trials[costs.argmin()]
        return cost, labelling


def match(prior: GaussianClasses, now: GaussianClasses, expected: GaussianClasses, z: Floats, labels: Ints) -> Ints:
    """A class for each run whose label is -1.

    `prior` has the classes before the period, `now` the latest, and `expected` those from labelled runs alone.
    """
    free = labels < 0
    # The directions of drift are left in: they are what tells a class's new cluster from its neighbours.
    without_drift = GaussianClasses(now.means, now.within, np.zeros_like(now.drift_covariance))
    clusters, branches = ward(z[free] @ without_drift.whitening, CLUSTERS)
    fixed = np.unique(labels[~free])
    members = np.vstack([fixed[:, None] == labels, np.zeros((len(clusters), len(z)), dtype=bool)])
    members[len(fixed) :, free] = clusters
    labellings = Labellings(prior, z, members, fixed, expected)
    latest = now.distances(clusters @ z[free] / clusters.sum(axis=1)[:, None]).argmin(axis=1)
    starts = np.unique([latest, labellings.nearness.argmin(axis=1)], axis=0)
    _, best = min((labellings.improve(start, branches) for start in starts), key=lambda found: found[0])
    return np.asarray(best[clusters.argmax(axis=0)])


@cache
def _renamings(classes: int) -> Ints:
    """Each way to merge one class into another, and to exchange two."""
    changes = [{a: b} for a, b in permutations(range(classes), 2)]
    changes += [{a: b, b: a} for a, b in combinations(range(classes), 2)]
    return np.array([[change.get(label, label) for label in range(classes)] for change in changes])
