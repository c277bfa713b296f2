"""The classes as one set of features follows them through a period, with any smells that nobody taught."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from enose_daemon.drift import matching
from enose_daemon.drift.clusters import ward
from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import has_gaps

# What a run counts for when its class is only a guess.
UNLABELLED = 0.5
# The shares of the drift covariance that pass to the next period: of the older one, and of this period's.
REMEMBERED, PASSED_ON = 0.7, 0.1
# The share of a class's own move that is undone for the next period, unless the class had a label.
TAKEN_BACK = 0.3
# A class's runs are put into so many clusters. One is set aside if it is further from the class's core than
# neighbouring classes are from each other, or, in squared distance, this many times further than two runs of a class
# typically are. That is judged from so many runs.
SUBCLUSTERS, APART, SCATTER_FROM = 4, 5.0, 6
# The core is the cluster nearest to where the class was expected, with distances divided by its size to this power.
CORE_SIZE = 0.3
# Runs set aside are followed into the next period if there are so many, and further while each period has so many.
# A view holds at most so many such smells from before, and as many from this period.
UNTAUGHT_RUNS, FOLLOWED_RUNS, MOST_UNTAUGHT = 4, 2, 2
SET_ASIDE = -1


@dataclass(frozen=True, eq=False)
class View:
    """The period's `prior` and runs `z` on these `features`, with the row of the prior that each run is `taken_for`.

    The first `taught` rows are the classes. Any others are untaught smells from earlier periods, and `set_aside` has
    the means of this period's, of which the first `lasting` had enough runs to be followed.
    `own_move` is how far a class has typically moved, apart from the move that all share.
    """

    features: Ints
    prior: GaussianClasses
    taught: int
    discounting: bool
    z: Floats
    labelled: Bools
    taken_for: Ints
    set_aside: Floats
    own_move: float = 0.0
    lasting: int = 0

    @classmethod
    def begin(cls, features: Ints, prior: GaussianClasses, discounting: bool) -> Self:
        z, taken_for = prior.means[:0], np.empty(0, dtype=np.intp)
        return cls(features, prior, len(prior.means), discounting, z, taken_for > 0, taken_for, z)

    @cached_property
    def weights(self) -> Floats:
        each = np.where(self.labelled, 1.0, UNLABELLED)
        if has_gaps(self.z):
            each[np.isnan(self.z).all(axis=1)] = 0
        return np.where(self.taken_for[:, None] == np.arange(len(self.prior.means)), each[:, None], 0.0)

    @cached_property
    def classes(self) -> GaussianClasses:
        return self.prior.updated(self.z, self.weights, self.discounting) if len(self.z) else self.prior

    @property
    def smells(self) -> GaussianClasses:
        """The classes, and then the smells that were set aside."""
        classes = self.classes
        return classes.at(np.concatenate([classes.means, self.set_aside])) if len(self.set_aside) else classes

    @property
    def taught_prior(self) -> GaussianClasses:
        return self.prior.at(self.prior.means[: self.taught])

    def next_prior(self) -> GaussianClasses:
        """This period's moves rest on guesses, so they pass on only in part."""
        if not len(self.z):
            return self.prior
        now, taught = self.classes, self.taught
        own = (now.means - self.prior.means)[:taught]
        own -= own.sum(axis=0) / taught
        own[self.taken_for[self.labelled]] = 0
        means = now.means[:taught] - TAKEN_BACK * own
        if self.lasting or len(now.means) > taught:
            followed = now.means[taught:][self.weights[:, taught:].sum(axis=0) >= FOLLOWED_RUNS * UNLABELLED]
            means = np.concatenate([means, followed, self.set_aside[: self.lasting]])[: taught + MOST_UNTAUGHT]
        drift_covariance = (REMEMBERED - PASSED_ON) * self.prior.drift_covariance
        drift_covariance += PASSED_ON * now.drift_covariance
        return GaussianClasses(means, now.within, drift_covariance)

    def calibrated(self, z: Floats, label: int) -> "View":
        z, now = z.take(self.features, axis=1), self.classes
        gap = (now.fill(z)[0].sum(axis=0) / len(z) - now.means[label]) @ now.whitening
        # Less what the runs' scatter alone would give.
        move = math.sqrt(max(float(gap @ gap) - len(gap) / len(z), 0))
        labels = np.full(len(z), label)
        return View(
            self.features, self.next_prior(), self.taught, self.discounting, z, labels >= 0, labels, z[:0], move
        )

    def fitted(self, z: Floats, labels: Ints, match: bool, set_aside: bool) -> "View":
        """With the class of every run whose label is -1 guessed afresh. One with none of the features has no weight."""
        z, taken_for = z.take(self.features, axis=1), labels.clip(0)
        view, read = self, ~np.isnan(z).all(axis=1)
        if read.any():
            view = self._guessed(z[read], labels[read], match)
            view = view._with_untaught_set_aside() if set_aside else view
            taken_for[read] = view.taken_for
        return replace(view, z=z, labelled=labels >= 0, taken_for=taken_for)

    def _guessed(self, z: Floats, labels: Ints, match: bool) -> "View":
        free, taken_for = labels < 0, labels.copy()
        view = replace(self, z=z, labelled=~free, taken_for=taken_for, set_aside=z[:0], lasting=0)
        # A feature that most runs lack would only repeat what the others say.
        common = np.flatnonzero(np.isnan(z).mean(axis=0) <= 0.5)
        expected = view.from_labels
        if match and free.any() and self.taught <= matching.MAX_CLASSES and len(common):
            stages = [self.prior, self.classes, expected]
            if len(common) < len(self.features):
                stages = [classes.select(common) for classes in stages]
            taken_for[free] = matching.match(stages[0], stages[1], stages[2], stages[0].fill(z[:, common])[0], labels)
        else:
            taken_for[free] = self.classes.distances(z)[free].argmin(axis=1)
        return view._with_own_move(expected)

    @cached_property
    def from_labels(self) -> GaussianClasses:
        """Where the labelled runs alone put the classes."""
        return self.keeping(np.flatnonzero(self.labelled)).classes

    def _with_untaught_set_aside(self) -> "View":
        """One class is seldom in two places, as far apart as classes are. The stranger part is another smell."""
        expected = self.from_labels
        z, means = self.prior.fill(self.z)[0], expected.whitened_means[: self.taught]
        seen, centres = self._seen_means()
        neighbours = float(np.median(expected.at(expected.means[: self.taught]).separations()))
        points, taken_for, found = z @ expected.whitening, self.taken_for.copy(), []
        residuals = points - (centres @ expected.whitening)[np.cumsum(seen)[taken_for] - 1]
        repeated = np.bincount(taken_for)[taken_for] > 1
        scatter = 2 * float(np.median(np.sum(residuals[repeated] ** 2, axis=1))) if repeated.any() else 0.0
        apart = min(APART * scatter, neighbours) if np.count_nonzero(repeated) >= SCATTER_FROM else neighbours
        for label in np.unique(taken_for[~self.labelled & (taken_for < self.taught)]):
            members = np.flatnonzero(self.taken_for == label)
            strangers = members[_apart(points[members], self.labelled[members], means[label], apart, scatter)]
            taken_for[strangers] = SET_ASIDE
            if len(strangers):
                found.append(strangers)
        found = sorted(found, key=len, reverse=True)[:MOST_UNTAUGHT]
        set_aside = np.array([z[runs].mean(axis=0) for runs in found]).reshape(-1, z.shape[1])
        lasting = sum(len(runs) >= UNTAUGHT_RUNS for runs in found)
        return replace(self, taken_for=taken_for, set_aside=set_aside, lasting=lasting)

    def named(self, z: Floats) -> "View":
        rows = np.arange(len(self.prior.means))
        nearest = self.classes.distances(z.take(self.features, axis=1)).argmin(axis=1)
        kept = rows[(rows < self.taught) | ~np.isin(rows, nearest)]
        return self if len(kept) == len(rows) else self._with_rows(self.prior.means, kept, self.taught)

    def with_class(self, mean: Floats) -> "View":
        rows = np.insert(np.arange(len(self.prior.means)), self.taught, len(self.prior.means))
        return self._with_rows(np.vstack([self.prior.means, mean[self.features]]), rows, self.taught + 1)

    def moved(self, moves: Floats) -> "View":
        means = self.prior.means.copy()
        means[: self.taught] += moves.take(self.features, axis=1)
        return replace(self, prior=self.prior.at(means))

    def recentred(self) -> "View":
        """Once every class has a label on new sensors, the prior borrowed from the old ones only blurs them."""
        seen, centres = self._seen_means()
        means = self.prior.means.copy()
        means[seen] = centres
        return replace(self, prior=GaussianClasses(means, self.prior.within, PASSED_ON * self.prior.drift_covariance))

    def keeping(self, runs: Ints) -> "View":
        return replace(self, z=self.z[runs], labelled=self.labelled[runs], taken_for=self.taken_for[runs])

    def select(self, kept: Ints, features: Ints) -> "View":
        """On its features `kept`, which are now the model's `features`."""
        z, set_aside = self.z.take(kept, axis=1), self.set_aside.take(kept, axis=1)
        return replace(self, features=features, prior=self.prior.select(kept), z=z, set_aside=set_aside)

    def state(self, name: str) -> State:
        own = {f"{name}.{part}": getattr(self, part) for part in ("set_aside", "own_move", "lasting")}
        return {**self.prior.state(name), **own, f"{name}.taken_for": self.taken_for + 1}

    @classmethod
    def restore(cls, saved: Saved, name: str, features: Ints, discounting: bool, z: Floats, labels: Ints) -> Self:
        rows, z = len(saved.floats(f"{name}.means", None, len(features))), z.take(features, axis=1)
        set_aside = saved.within(f"{name}.set_aside", -1e4, 1e4, None, len(features))
        taken_for = saved.ints(f"{name}.taken_for", len(z), below=rows + 1) - 1
        if not 0 <= rows - saved.classes <= MOST_UNTAUGHT or len(set_aside) > MOST_UNTAUGHT:
            raise damaged(f"{name} has the wrong number of classes")
        if (taken_for != labels)[labels >= 0].any():
            raise damaged(f"{name} disagrees with the labels")
        prior = GaussianClasses.restore(replace(saved, classes=rows), name, len(features))
        own_move = float(saved.within(f"{name}.own_move", 0, 1e15))
        lasting = int(saved.ints(f"{name}.lasting", below=len(set_aside) + 1))
        return cls(features, prior, saved.classes, discounting, z, labels >= 0, taken_for, set_aside, own_move, lasting)

    def _with_rows(self, means: Floats, rows: Ints, taught: int) -> "View":
        """With these rows of `means` as the prior. Runs of the others are set aside."""
        renumbered = np.full(len(means) + 1, SET_ASIDE)
        renumbered[rows] = np.arange(len(rows))
        return replace(self, prior=self.prior.at(means[rows]), taught=taught, taken_for=renumbered[self.taken_for])

    def _seen_means(self) -> tuple[Bools, Floats]:
        counts = self.weights.sum(axis=0)
        seen = counts > 0
        return seen, self.weights.T[seen] @ self.prior.fill(self.z)[0] / counts[seen, None]

    def _with_own_move(self, from_labels: GaussianClasses) -> "View":
        seen, means = self._seen_means()
        if len(means) < 2:
            return self
        moves = means - self.prior.means[seen]
        moves = (moves - moves.mean(axis=0)) @ self.prior.whitening
        squared = np.median(np.vecdot(moves, moves)) * len(moves) / (len(moves) - 1)
        view = replace(self, own_move=math.sqrt(max(squared, 0)))
        vars(view)["from_labels"] = from_labels
        return view


def _apart(points: Floats, labelled: Bools, expected: Floats, apart: float, scatter: float) -> Bools:
    """Those of one class's whitened runs that are further than `apart` from its core."""
    # The usual case, which needs no clustering.
    if 4 * np.sum((points - points.mean(axis=0)) ** 2, axis=1).max() <= apart:
        return np.zeros(len(points), dtype=bool)
    clusters = ward(points, SUBCLUSTERS)[0]
    sizes = clusters.sum(axis=1)
    centres = clusters @ points / sizes[:, None]
    if labelled.any():
        cores = points[labelled]
    else:
        cores = centres[[np.argmin(np.sum((centres - expected) ** 2, axis=1) / sizes**CORE_SIZE)]]
    nearest = np.sum((centres[:, None] - cores) ** 2, axis=2).min(axis=1)
    return np.asarray(clusters[nearest > apart + scatter / sizes].any(axis=0) & ~labelled)
