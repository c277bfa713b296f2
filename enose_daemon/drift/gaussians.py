"""Where the classes are, how runs scatter around them, and how a period's runs change that. All in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from enose_daemon.drift.caching import cached_by_mask
from enose_daemon.drift.mahalanobis import squared_distances, whitening
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.shrinkage import RIDGE, shrunk
from enose_daemon.drift.space import FURTHEST, class_means, has_gaps

# The scatter known so far counts as this many labelled runs.
SCATTER_RUNS = 200.0
# How far a class is expected to move in a period, as variances in units of the scatter:
# with all the others, with those that smell alike, and alone.
SHARED, ALIKE, OWN = 0.3, 0.05, 0.09
# The weight, beside the scatter, of the directions in which classes have moved.
DISCOUNT = 0.025
# Past drift matters less as the classes are seen where they now are: down to this share, half way at this many runs.
LEAST_WEIGHT, SEEN_RUNS = 0.3, 2.0
# Coordinates are bounded, so no mean or covariance that was really learned is larger than these.
LARGEST_MEAN, LARGEST = 1e4, 1e7


@dataclass(frozen=True, eq=False)
class GaussianClasses:
    """`means` has a row for each class. `within` is the covariance in a class, and `drift_covariance` of past moves."""

    means: Floats
    within: Floats
    drift_covariance: Floats

    @classmethod
    def of(cls, z: Floats, y: Ints, per_sensor: int = 1, between_sensors: float = 1.0) -> Self:
        means, measured = class_means(z, y), ~np.isnan(z)
        residuals = np.where(measured, z - means[y], 0)
        seen = np.array([measured[y == label].any(axis=0) for label in range(len(means))])
        freedom = measured.sum(axis=0) - seen.sum(axis=0)
        residuals /= np.sqrt(np.maximum(freedom, 1))
        within = shrunk(residuals.T @ residuals, freedom, per_sensor, between_sensors)
        # A class that saturates a sensor has no mean there. It gets the one that its other sensors suggest.
        doubt = 1 - seen.mean(axis=0)
        means, _ = cls(means, within, np.diag(doubt)).fill(np.where(seen, means, np.nan))
        return cls(means, within, np.diag(doubt**2))

    @property
    def covariance(self) -> Floats:
        covariance: Floats = self.within + self.drift_covariance
        covariance.ravel()[:: len(covariance) + 1] += RIDGE
        return covariance

    @cached_property
    def whitening(self) -> Floats:
        return whitening(self.covariance)

    @cached_property
    def whitened_means(self) -> Floats:
        return self.means @ self.whitening

    def at(self, means: Floats) -> "GaussianClasses":
        """With other means, and without factorising the covariance again."""
        moved = GaussianClasses(means, self.within, self.drift_covariance)
        if "whitening" in vars(self):
            vars(moved)["whitening"] = self.whitening
        return moved

    def separations(self) -> Floats:
        """The squared distance from each class to the nearest other."""
        return np.asarray(np.where(np.eye(len(self.means)), np.inf, self.distances(self.means)).min(axis=1))

    def shift_covariance(self, shared: float, alike: float, own: float) -> Floats:
        """The covariance between the classes' moves. A change of gain moves them in proportion to their means."""
        centred = self.means - self.means.sum(axis=0) / len(self.means)
        covariance: Floats = centred @ centred.T
        covariance *= alike * len(covariance) / (covariance.trace() + RIDGE)
        covariance.ravel()[:: len(covariance) + 1] += own
        return covariance + shared

    def updated(self, z: Floats, weights: Floats, discount: bool = True) -> "GaussianClasses":
        """After these runs, of which run i counts `weights[i, c]` times for class c, and for no other."""
        each, count = weights.sum(axis=1), weights.sum(axis=0) + 1e-9
        z, unmeasured = self.fill(z, each)
        seen = weights.T @ z / count[:, None]
        moved, shift_covariance = seen - self.means, self.shift_covariance(SHARED, ALIKE, OWN)
        evidence = np.linalg.inv(shift_covariance + np.diag(1 / count)) @ moved
        counts = count.tolist()
        runs = SCATTER_RUNS + sum(counts)
        residuals = (z - seen[weights.argmax(axis=1)]) * np.sqrt(each / runs)[:, None]
        within = residuals.T @ residuals
        within += SCATTER_RUNS / runs * self.within
        if unmeasured is not None:
            within += unmeasured / runs
        unseen = sum(SEEN_RUNS / (SEEN_RUNS + own) for own in counts) / len(counts)
        drift_covariance = (discount * DISCOUNT * moved.T) @ evidence
        drift_covariance += (LEAST_WEIGHT + (1 - LEAST_WEIGHT) * unseen) * self.drift_covariance
        return GaussianClasses(self.means + shift_covariance @ evidence, within, drift_covariance)

    def fill(self, z: Floats, weights: Floats | None = None) -> tuple[Floats, Floats | None]:
        """The runs with each gap at its expected value, whatever the class, and the scatter so hidden."""
        if not has_gaps(z):
            return z, None
        centre = self.means.mean(axis=0)
        total = self.covariance + (self.means - centre).T @ (self.means - centre) / len(self.means)
        filled, hidden = z.copy(), np.zeros_like(total)
        for runs, seen in patterns(z):
            slopes = np.linalg.solve(total[np.ix_(seen, seen)], total[np.ix_(seen, ~seen)])
            filled[np.ix_(runs, ~seen)] = centre[~seen] + (z[runs] - centre)[:, seen] @ slopes
            if weights is None:
                continue
            unexplained = total[np.ix_(~seen, ~seen)] - total[np.ix_(~seen, seen)] @ slopes
            # Never more than the scatter already known, or a sensor that stays dead would grow it without end.
            scale = np.sqrt(np.minimum(self.within.diagonal()[~seen].clip(0) / unexplained.diagonal(), 1))
            hidden[np.ix_(~seen, ~seen)] += weights[runs].sum() * unexplained * np.outer(scale, scale)
        return filled.clip(-FURTHEST, FURTHEST), hidden

    def distances(self, z: Floats) -> Floats:
        """Squared Mahalanobis distances from each run to each class, over the features that the run has."""
        if not has_gaps(z):
            return squared_distances(z @ self.whitening, self.whitened_means)
        distances = np.empty((len(z), len(self.means)))
        for runs, seen in patterns(z):
            whiten = self.whitening_of(seen)
            distances[runs] = squared_distances(z[runs][:, seen] @ whiten, self.means[:, seen] @ whiten)
        return distances

    def whitening_of(self, seen: Bools) -> Floats:
        """Of these features alone."""
        return self.whitening if seen.all() else self._masked_whitening(seen)

    def select(self, features: Ints) -> "GaussianClasses":
        """A feature of -1 is a new one, and is all zeros."""
        block, kept = np.ix_(features, features), features >= 0
        both = np.outer(kept, kept)
        return GaussianClasses(
            self.means.take(features, axis=1) * kept, self.within[block] * both, self.drift_covariance[block] * both
        )

    def state(self, name: str) -> State:
        return {f"{name}.{part}": getattr(self, part) for part in ("means", "within", "drift_covariance")}

    @classmethod
    def restore(
        cls, saved: Saved, name: str, features: int, parts: tuple[str, str] = ("within", "drift_covariance")
    ) -> Self:
        means = saved.within(f"{name}.means", -LARGEST_MEAN, LARGEST_MEAN, saved.classes, features)
        within, drift = (restored_covariance(saved, f"{name}.{part}", features) for part in parts)
        return cls(means, within, drift)

    @cached_by_mask
    def _masked_whitening(self, seen: Bools) -> Floats:
        return whitening(self.covariance[np.ix_(seen, seen)])


def restored_covariance(saved: Saved, name: str, features: int) -> Floats:
    covariance = saved.within(name, -LARGEST, LARGEST, features, features)
    if np.abs(covariance - covariance.T).max() > RIDGE / features or np.linalg.eigvalsh(covariance)[0] < -RIDGE / 4:
        raise damaged(f"{name} is not a covariance")
    return covariance


def patterns(z: Floats) -> Iterator[tuple[Ints, Bools]]:
    """The runs that measured the same features, with those features."""
    measured = ~np.isnan(z)
    if len(z) and (measured == measured[0]).all():
        yield np.arange(len(z)), measured[0]
        return
    alike: dict[bytes, list[int]] = {}
    for run, row in enumerate(measured):
        alike.setdefault(row.tobytes(), []).append(run)
    for runs in alike.values():
        yield np.array(runs), measured[runs[0]]
