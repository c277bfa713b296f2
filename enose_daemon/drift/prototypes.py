"""The classes as labelled runs alone show them, and how far from them a run may lie.

No sample ever moves or widens these. A class moves only by a label, or along with the reference.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift.bridge import Bridge
from enose_daemon.drift.gaussians import LARGEST_MEAN, GaussianClasses, patterns
from enose_daemon.drift.mahalanobis import squared_distances, whitened
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.scatter import Scatter
from enose_daemon.drift.shrinkage import same_sensor
from enose_daemon.drift.space import FURTHEST, has_gaps, mean, median, or_zero

# Other classes are expected to move by this share of the reference's move,
FOLLOWED = 0.6
# give or take these variances of the share: for the whole array, and for each sensor on its own.
ARRAY_VARIANCE, SENSOR_VARIANCE = 0.16, 0.1
# They also move in ways that the reference does not show. Their limit grows by this multiple of the reference's
# squared move, but by no more than this many scatter limits.
UNSHARED, MOST_UNSHARED = 1.3, 13.5
# A prototype of n runs has this many scatter limits more, over n²: a run or two show only one dose.
FEW_RUNS = 6.0
# A run is within a prototype's limit up to this multiple of the above.
TOLERANCE = 1.25
# The coarse metric adds this share of each feature's variance in training, and takes this share of the drift above.
COARSE_RIDGE, COARSE_DRIFT = 0.05, 0.1
# The reference has moved if its mean has gone this share of the scatter limit further than chance explains.
STILL = 0.25
# Prototypes kept for a class, and the most runs that one counts for.
PER_CLASS, MOST_RUNS = 3, 30.0


class Nearness(NamedTuple):
    """A row for each run and a column for each class.

    `distances` are squared, in scatter limits. `novelty` is the distance over the class's limit: at most 1 within it.
    """

    distances: Floats
    novelty: Floats


@dataclass(frozen=True, eq=False)
class Prototypes:
    """A row for each prototype, in class order and oldest first.

    Each is the mean of so many labelled `runs`, `taught` when the reference was `shifts` away from where it is now.
    `widening` is how much more the last reference runs scattered than the labelled runs of `scatter`.
    """

    scatter: Scatter
    labels: Ints
    taught: Floats
    shifts: Floats
    runs: Floats
    widening: float = 1.0

    @classmethod
    def at(cls, means: Floats, runs: Floats | Ints, scatter: Scatter) -> Self:
        return cls(scatter, np.arange(len(means)), means, np.zeros_like(means), np.minimum(runs, MOST_RUNS))

    @cached_property
    def expected(self) -> GaussianClasses:
        """Where the prototypes should be now."""
        newest = self.shifts[self.labels.searchsorted(self.labels[self.firsts], side="right") - 1]
        drift_covariance = newest.T @ (newest / max(len(newest) - 1, 1))
        drift_covariance *= _move_variances(len(drift_covariance), self.scatter.per_sensor)
        return GaussianClasses(self.taught + FOLLOWED * self.shifts, self.scatter.within, drift_covariance)

    @cached_property
    def isolation(self) -> Floats:
        """The log of each class's squared distance from its nearest neighbour, over the median class's.

        Drift spoils the fine differences between features first, so the metric is coarse: it sees only the large ones.
        """
        means, covariance = self.expected.means, self.scatter.within + COARSE_DRIFT * self.expected.drift_covariance
        covariance.ravel()[:: len(covariance) + 1] += COARSE_RIDGE
        means = whitened(means, covariance)
        distances = squared_distances(means, means) + 1e-9
        nearest = np.where(self.labels[:, None] == self.labels, np.inf, distances).min(axis=1)
        separations = np.minimum.reduceat(nearest, self.firsts)
        return np.asarray(np.log(separations / median(separations[:, None])))

    @cached_property
    def firsts(self) -> Ints:
        """Each class's first row."""
        return self.labels.searchsorted(np.arange(self.labels[-1] + 1))

    @cached_property
    def drifted(self) -> Floats:
        """The reference's squared move since each prototype was taught, in scatter limits."""
        shifts = self.shifts @ self.scatter.centred.whitening
        return np.asarray(np.vecdot(shifts, shifts) / self.scatter.unit)

    @cached_property
    def class_drifted(self) -> Floats:
        return np.asarray(np.minimum.reduceat(self.drifted, self.firsts))

    @cached_property
    def class_runs(self) -> Floats:
        return np.asarray(np.maximum.reduceat(self.runs, self.firsts))

    @cached_property
    def stale(self) -> Bools:
        """The classes that have had no label since the sensors last moved."""
        return self.class_drifted > 1

    @cached_property
    def limits(self) -> Floats:
        """In scatter limits."""
        unshared = np.minimum(UNSHARED * np.maximum(self.drifted - STILL, 0), MOST_UNSHARED)
        return np.asarray(TOLERANCE * (self.widening * (1 + 1 / self.runs + FEW_RUNS / self.runs**2) + unshared))

    def distances(self, z: Floats) -> Floats:
        """From each run to each prototype, in scatter limits for the features that the run has."""
        if not has_gaps(z):
            return self.expected.distances(z) / self.scatter.unit
        distances = self.expected.distances(z)
        for runs, seen in patterns(z):
            distances[runs] /= self.scatter.unit_for(seen)
        return distances

    def nearness(self, z: Floats) -> Nearness:
        distances = self.distances(z)
        measures = [distances, distances / self.limits]
        if len(self.firsts) == len(self.labels):
            return Nearness(*measures)
        return Nearness(*np.minimum.reduceat(measures, self.firsts, axis=2))

    def has_moved(self, z: Floats, label: int) -> bool:
        """Whether these runs' mean is further from their class than its scatter explains."""
        own = self.labels == label
        distances = self.distances(centre_of(z)[None])[0, own]
        return bool((distances > self.widening * (1 / len(z) + 1 / self.runs[own] + STILL)).all())

    def position(self, label: int) -> Floats:
        """Where the class would be if it had shared all of the reference's moves."""
        row = self._best_taught(label)
        return np.asarray(self.taught[row] + self.shifts[row])

    def calibrated(self, z: Floats, label: int, before: Floats, shares: Floats) -> "Prototypes":
        """The reference, last seen at `before`, is now at these runs. Each class has `shares` of that move to come."""
        centre, row = centre_of(z), self._best_taught(label)
        shift = or_zero(centre - before)
        taught, shifts, runs = self.taught.copy(), self.shifts + np.outer(shares[self.labels], shift), self.runs.copy()
        taught[row], shifts[row], runs[row] = before + shift, 0, min(len(z), MOST_RUNS)
        moved = replace(
            self, taught=taught.clip(-FURTHEST, FURTHEST), shifts=shifts.clip(-FURTHEST, FURTHEST), runs=runs
        )
        if len(z) < 3:
            return moved
        # The median, so that one bad run widens nothing.
        scatter = median(moved.distances(z + (moved.expected.means[row] - before - shift)))[row]
        widened = replace(moved, widening=max(2 * float(scatter) * len(z) / (len(z) - 1), 1.0))
        vars(widened)["expected"] = moved.expected
        return widened

    def confirmed(self, run: Floats, label: int) -> "Prototypes":
        """A run within the limit of one of its class's prototypes updates that one. Any other starts a new one."""
        own = np.flatnonzero(self.labels == label)
        novelty = (self.distances(run[None])[0] / self.limits)[own]
        row = own[novelty.argmin()]
        expected = self.expected.means[row]
        (filled,), _ = self.expected.at(expected[None]).fill(run[None])
        if novelty.min() > 1:
            return self._with(label, filled, 1.0, without=own[: max(len(own) + 1 - PER_CLASS, 0)])
        # Kalman's update: the more the sensors have moved since, the less the earlier runs count.
        earlier = 1 / (1 / self.runs[row] + UNSHARED * self.drifted[row])
        merged = (earlier * expected + filled) / (earlier + 1)
        return self._with(label, merged, min(earlier + 1, MOST_RUNS), without=np.array([row]))

    def retaught(self, z: Floats, label: int) -> "Prototypes":
        """With the mean of these runs as the class's only prototype. The label may be the next free one."""
        centre = self.expected.fill(centre_of(z)[None])[0][0]
        return self._with(label, centre, min(len(z), MOST_RUNS), without=np.flatnonzero(self.labels == label))

    def with_class(self, z: Floats) -> "Prototypes":
        """With a class more. The scatter of its runs, such as their dose, is pooled into the covariance."""
        pooled = replace(self, scatter=self.scatter.pooled(or_zero(z - centre_of(z))))
        return pooled.retaught(z, len(self.firsts))

    def shares_seen(self, shift: Floats, added: Bools) -> Floats:
        """How much of the reference's shift each class had already undergone, if it was `added` since a calibration.

        Drift is mostly unlike the differences between classes, so generalised least squares can tell the two apart.
        """
        shares = np.zeros(len(added))
        if not added.any() or not shift.any():
            return shares
        means = np.array([self.position(label) for label in range(len(shares))])
        centred = means - means[~added].mean(axis=0)
        between = centred[~added].T @ centred[~added] / np.count_nonzero(~added)
        between += np.diag(between.diagonal()) / 10
        direction = np.linalg.solve(self.scatter.centred.covariance + between, shift)
        shares[added] = (centred[added] @ direction / (shift @ direction + 1e-12)).clip(0, 1)
        return shares

    def select(self, features: Ints) -> "Prototypes":
        """A feature of -1 is a new one, which plays no part."""
        taught, shifts = (part.take(features, axis=1) * (features >= 0) for part in (self.taught, self.shifts))
        return replace(self, scatter=self.scatter.select(features), taught=taught, shifts=shifts)

    def bridged(self, bridge: Bridge, new: Bools) -> "Prototypes":
        taught, shifts = (part @ bridge.blend.T for part in (self.taught, self.shifts))
        return replace(
            self,
            scatter=self.scatter.bridged(bridge),
            taught=(taught + FOLLOWED * shifts * new).clip(-FURTHEST, FURTHEST),
            shifts=(shifts * ~new).clip(-FURTHEST, FURTHEST),
        )

    def state(self) -> State:
        names = ("labels", "taught", "shifts", "runs", "widening")
        return {**self.scatter.state(), **{f"prototypes.{name}": getattr(self, name) for name in names}}

    @classmethod
    def restore(cls, saved: Saved, gain: Floats, per_sensor: int) -> Self:
        labels = saved.ints("prototypes.labels", None, below=saved.classes)
        counts = np.bincount(labels, minlength=saved.classes)
        if (np.diff(labels) < 0).any() or not 0 < counts.min() <= counts.max() <= PER_CLASS:
            raise damaged("its prototypes do not match its classes")
        return cls(
            Scatter.restore(saved, gain, per_sensor),
            labels,
            saved.within("prototypes.taught", -LARGEST_MEAN, LARGEST_MEAN, len(labels), len(gain)),
            saved.within("prototypes.shifts", -FURTHEST, FURTHEST, len(labels), len(gain)),
            saved.within("prototypes.runs", 1, MOST_RUNS, len(labels)),
            float(saved.within("prototypes.widening", 1, 1e30)),
        )

    def _best_taught(self, label: int) -> int:
        own = np.flatnonzero(self.labels == label)
        return int(own[self.runs[own].argmax()])

    def _with(self, label: int, taught: Floats, runs: float, without: Ints) -> "Prototypes":
        rows = np.delete(np.arange(len(self.labels) + 1), without)
        labels = np.append(self.labels, label)
        rows = rows[np.argsort(labels[rows], kind="stable")]
        return replace(
            self,
            labels=labels[rows],
            taught=np.vstack([self.taught, taught.clip(-FURTHEST, FURTHEST)])[rows],
            shifts=np.vstack([self.shifts, np.zeros_like(taught)])[rows],
            runs=np.append(self.runs, runs)[rows],
        )


def centre_of(z: Floats) -> Floats:
    """NaN where no run measured the feature."""
    return mean(z, np.nan)


@lru_cache(maxsize=1)
def _move_variances(features: int, per_sensor: int) -> Floats:
    return np.asarray(ARRAY_VARIANCE + SENSOR_VARIANCE * same_sensor(features, per_sensor))
