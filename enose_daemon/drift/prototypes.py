"""The classes as labelled runs alone show them, and how far from them a run may lie.

No sample ever moves or widens these. A class moves only by a label, or along with the reference.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift.bridge import Bridge
from enose_daemon.drift.caching import cached_by_mask
from enose_daemon.drift.gaussians import LARGEST_MEAN, GaussianClasses, patterns, restored_covariance, same_sensor
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import FURTHEST, mean

# The scatter limit is the squared Mahalanobis distance that holds this share of the training runs, each left out.
HELD = 0.9
# Over the χ² quantile, it is at least this share, or this many over the degrees of freedom if that is more, up to 1.
LEAST_LIMIT, FEW_DEGREES = 0.3, 12.0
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
# Prototypes kept for a class, the most runs that one counts for, and training residuals kept for masked runs' limits.
PER_CLASS, MOST_RUNS, KEPT_RESIDUALS = 3, 30.0, 64


class Nearness(NamedTuple):
    """A row for each run and a column for each class.

    `distances` are squared, in scatter limits. `novelty` is the distance over the class's limit: at most 1 within it.
    `coarse` is the squared distance in the coarse metric, over that from the class to its nearest neighbour.
    """

    distances: Floats
    novelty: Floats
    coarse: Floats


@dataclass(frozen=True, eq=False)
class Prototypes:
    """A row for each prototype, in class order and oldest first.

    Each is the mean of so many labelled `runs`, `taught` when the reference was `shifts` away from where it is now.
    `within` is the covariance of labelled runs, from `freedom` degrees of freedom, and `residuals` a sample of them.
    `scatter_limit` is over the χ² quantile, and `widening` is how much more the last reference runs scattered.
    """

    per_sensor: int
    used: Bools
    labels: Ints
    taught: Floats
    shifts: Floats
    runs: Floats
    within: Floats
    freedom: float
    residuals: Floats
    scatter_limit: float = 1.0
    widening: float = 1.0

    @classmethod
    def of(cls, classes: GaussianClasses, z: Floats, y: Ints, used: Bools, per_sensor: int) -> Self:
        counts = np.bincount(y)
        # A run pulls its class's mean towards itself, and looks nearer for it.
        residuals = (z - classes.means[y]) * np.sqrt(counts / np.maximum(counts - 1, 1))[y, None]
        residuals = residuals[counts[y] > 1]
        found = cls.at(classes, np.minimum(counts, MOST_RUNS), float(len(y) - len(counts)), used, per_sensor)
        kept = residuals[np.argsort(y[counts[y] > 1], kind="stable")[:: len(residuals) // KEPT_RESIDUALS + 1]]
        return replace(found, residuals=kept, scatter_limit=found._held(residuals))

    @classmethod
    def at(cls, classes: GaussianClasses, runs: Floats, freedom: float, used: Bools, per_sensor: int) -> Self:
        means, within = classes.means, classes.within + classes.drift_covariance
        return cls(
            per_sensor, used, np.arange(len(means)), means, np.zeros_like(means), runs, within, freedom, means[:0]
        )

    @cached_property
    def unshifted(self) -> GaussianClasses:
        """With no allowance for drift."""
        return GaussianClasses(self.taught, self.within, np.zeros_like(self.within))

    @cached_property
    def expected(self) -> GaussianClasses:
        """Where the prototypes should be now."""
        newest = self.shifts[np.append(self.firsts[1:], len(self.labels)) - 1]
        variances = ARRAY_VARIANCE + SENSOR_VARIANCE * same_sensor(len(self.within), self.per_sensor)
        drift_covariance = newest.T @ newest / max(len(newest) - 1, 1) * variances
        return GaussianClasses(self.taught + FOLLOWED * self.shifts, self.within, drift_covariance)

    @cached_property
    def coarse(self) -> GaussianClasses:
        """Drift spoils the fine differences between features first, so this metric sees only the large ones."""
        expected = self.expected
        drift_covariance = COARSE_DRIFT * expected.drift_covariance + COARSE_RIDGE * np.eye(len(self.within))
        return replace(expected, drift_covariance=drift_covariance)

    @cached_property
    def coarse_separations(self) -> Floats:
        return self.coarse.separations(self.labels) + 1e-9

    @cached_property
    def isolation(self) -> Floats:
        """The log of each class's squared coarse distance from its nearest neighbour, over the median class's."""
        separations = np.minimum.reduceat(self.coarse_separations, self.firsts)
        return np.asarray(np.log(separations / np.median(separations)))

    @cached_property
    def firsts(self) -> Ints:
        """Each class's first row."""
        return np.flatnonzero(np.diff(self.labels, prepend=-1))

    @cached_property
    def unit(self) -> float:
        """The scatter limit, as a squared distance over all features."""
        return self.scatter_limit * float(chi2_quantile(int(self.used.sum())))

    @cached_property
    def drifted(self) -> Floats:
        """The reference's squared move since each prototype was taught, in scatter limits."""
        return np.asarray(np.vecdot(self.shifts @ self.unshifted.precision, self.shifts).clip(0) / self.unit)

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
        unshared = np.clip(UNSHARED * (self.drifted - STILL), 0, MOST_UNSHARED)
        return np.asarray(TOLERANCE * (self.widening * (1 + 1 / self.runs + FEW_RUNS / self.runs**2) + unshared))

    def distances(self, z: Floats) -> Floats:
        """From each run to each prototype, in scatter limits for the features that the run has."""
        if not np.isnan(z).any():
            return self.expected.distances(z) / self.unit
        distances = self.expected.distances(z)
        for runs, seen in patterns(z):
            distances[runs] /= self._unit_for(seen)
        return distances

    def nearness(self, z: Floats) -> Nearness:
        distances = self.distances(z)
        measures = [distances, distances / self.limits, self._coarse(z)]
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
        shift = np.nan_to_num(centre - before)
        taught, shifts, runs = self.taught.copy(), self.shifts + np.outer(shares[self.labels], shift), self.runs.copy()
        taught[row], shifts[row], runs[row] = before + shift, 0, min(len(z), MOST_RUNS)
        moved = replace(
            self, taught=taught.clip(-FURTHEST, FURTHEST), shifts=shifts.clip(-FURTHEST, FURTHEST), runs=runs
        )
        if len(z) < 3:
            return moved
        # The median, so that one bad run widens nothing.
        scatter = np.median(moved.distances(z + (moved.expected.means[row] - before - shift))[:, row])
        widened = replace(moved, widening=max(2 * float(scatter) * len(z) / (len(z) - 1), 1.0))
        vars(widened)["expected"] = moved.expected
        return widened

    def confirmed(self, run: Floats, label: int) -> "Prototypes":
        """A run within the limit of one of its class's prototypes updates that one. Any other starts a new one."""
        own = np.flatnonzero(self.labels == label)
        novelty = (self.distances(run[None])[0] / self.limits)[own]
        row = own[novelty.argmin()]
        expected = self.expected.means[row]
        filled = GaussianClasses(expected[None], self.within, self.expected.drift_covariance).fill(run[None])[0][0]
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

    def with_scatter(self, z: Floats) -> "Prototypes":
        """With the scatter of these runs of a new class, such as its dose, pooled into the covariance."""
        residuals, freedom = np.nan_to_num(z - centre_of(z)), self.freedom + len(z) - 1
        if len(z) < 2:
            return self
        within = (max(self.freedom, 1) * self.within + residuals.T @ residuals) / (max(self.freedom, 1) + len(z) - 1)
        return replace(self, within=within, freedom=freedom)

    def select(self, features: Ints) -> "Prototypes":
        """A feature of -1 is a new one, which plays no part."""
        kept = self.unshifted.select(features)
        shifts, residuals = (part.take(features, axis=1) * (features >= 0) for part in (self.shifts, self.residuals))
        used = self.used[features] & (features >= 0)
        return replace(self, used=used, taught=kept.means, shifts=shifts, within=kept.within, residuals=residuals)

    def bridged(self, bridge: Bridge, new: Bools) -> "Prototypes":
        taught, shifts = (part @ bridge.blend.T for part in (self.taught, self.shifts))
        return replace(
            self,
            used=bridge.space.used,
            taught=(taught + FOLLOWED * shifts * new).clip(-FURTHEST, FURTHEST),
            shifts=(shifts * ~new).clip(-FURTHEST, FURTHEST),
            within=bridge.covariance(self.within),
            residuals=self.residuals[:0] @ bridge.blend.T,
        )

    def state(self) -> State:
        names = ("labels", "taught", "shifts", "runs", "within", "freedom", "residuals", "scatter_limit", "widening")
        return {f"prototypes.{name}": getattr(self, name) for name in names}

    @classmethod
    def restore(cls, saved: Saved, used: Bools, per_sensor: int) -> Self:
        labels, features = saved.ints("prototypes.labels", None, below=saved.classes), len(used)
        counts = np.bincount(labels, minlength=saved.classes)
        residuals = saved.floats("prototypes.residuals", None, features, missing=True)
        if (np.diff(labels) < 0).any() or not 0 < counts.min() <= counts.max() <= PER_CLASS:
            raise damaged("its prototypes do not match its classes")
        if len(residuals) > KEPT_RESIDUALS or (np.abs(residuals) > LARGEST_MEAN).any():
            raise damaged("its residuals are too many or too large")
        return cls(
            per_sensor,
            used,
            labels,
            saved.within("prototypes.taught", -LARGEST_MEAN, LARGEST_MEAN, len(labels), features),
            saved.within("prototypes.shifts", -FURTHEST, FURTHEST, len(labels), features),
            saved.within("prototypes.runs", 1, MOST_RUNS, len(labels)),
            restored_covariance(saved, "prototypes.within", features),
            float(saved.within("prototypes.freedom", 0, 1e15)),
            residuals,
            float(saved.within("prototypes.scatter_limit", LEAST_LIMIT, 1e30)),
            float(saved.within("prototypes.widening", 1, 1e30)),
        )

    def _coarse(self, z: Floats) -> Floats:
        if not np.isnan(z).any():
            return self.coarse.distances(z) / self.coarse_separations
        found = np.empty((len(z), len(self.labels)))
        for runs, seen in patterns(z):
            coarse, separations = self._coarse_for(seen)
            found[runs] = coarse.distances(z[runs][:, seen]) / separations
        return found

    @cached_by_mask
    def _coarse_for(self, seen: Bools) -> tuple[GaussianClasses, Floats]:
        coarse = self.coarse.select(np.flatnonzero(seen))
        return coarse, coarse.separations(self.labels) + 1e-9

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

    @property
    def _least_limit(self) -> float:
        return min(max(FEW_DEGREES / max(self.freedom, 1), LEAST_LIMIT), 1.0)

    def _held(self, residuals: Floats) -> float:
        """The distance that holds most of these training residuals, over the χ² quantile."""
        features = (~np.isnan(residuals) & self.used).sum(axis=1)
        if not features.any():
            return 1.0
        distances = replace(self.unshifted, means=np.zeros((1, len(self.used)))).distances(residuals)[:, 0]
        # Sherman and Morrison's formula gives the distance that a run would have had if it had been left out.
        left_out = distances / np.maximum(1 - distances / max(self.freedom, 1), 0.01) / chi2_quantile(features)
        return max(float(np.quantile(left_out[features > 0], HELD)), self._least_limit)

    @cached_by_mask
    def _unit_for(self, seen: Bools) -> float:
        if seen[self.used].all():
            return self.unit
        relative = self._held(np.where(seen, self.residuals, np.nan)) / self._held(self.residuals)
        return max(self.scatter_limit * relative, self._least_limit) * float(
            chi2_quantile(int((seen & self.used).sum()))
        )


def centre_of(z: Floats) -> Floats:
    """NaN where no run measured the feature."""
    return np.where(np.isnan(z).all(axis=0), np.nan, mean(z))


def chi2_quantile(features: Floats | Ints | int) -> Floats:
    """Close to the 0.9 quantile."""
    return np.asarray(features + 1.3 * (2 * features) ** 0.5 + 0.1)
