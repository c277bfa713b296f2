"""Evidence that something has moved: Page's cumulative sum over the runs that lie outside their class's limit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from enose_daemon.drift.answers import Cause, Drift
from enose_daemon.drift.gaussians import LARGEST, patterns
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State
from enose_daemon.drift.prototypes import Prototypes

# A sample adds the logarithm of its novelty score, held within ±1 so that a few odd runs cannot raise the alarm.
# This sum does, and the sum stops at this many alarms, so that it can fall again.
ALARM, CEILING = 6.0, 2.0
# What a reference run adds that has moved.
REFERENCE_STEP = 2.0
# A product has moved once its own sum is this large and the reference has not moved.
PRODUCT_ALARM = 2.0
# The blame is a mean over about this many runs.
BLAME_RUNS = 10
# A sensor is named if its mean squared residual is this many variances, and this share of the worst sensor's.
NAMED_VARIANCES, NAMED_SHARE = 4.0, 0.25


@dataclass(frozen=True, eq=False)
class Cusum:
    """`total` is the sum over all runs, and `by_class` over each class's.

    `cleared` marks the classes that were outside their limit while the reference had not moved: the sensors are not
    the cause, so their runs add nothing to the total. `blame` is each feature's recent squared residual, given the
    other features, over its variance.
    """

    by_class: Floats
    cleared: Bools
    blame: Floats
    total: float = 0.0
    reference_moved: bool = False

    @classmethod
    def zero(cls, classes: int, features: int) -> Self:
        return cls(np.zeros(classes), np.zeros(classes, dtype=bool), np.zeros(features))

    @property
    def due(self) -> bool:
        return self.total >= ALARM

    def after_samples(self, labels: Ints, novelty: Floats, residuals: Floats) -> "Cusum":
        total, by_class, cleared = self.total, self.by_class.copy(), self.cleared.copy()
        for label, step in zip(labels.tolist(), np.log(novelty.clip(1 / np.e, np.e)).tolist(), strict=True):
            if not cleared[label]:
                total = min(max(total + step, 0.0), CEILING * ALARM)
            by_class[label] = min(max(by_class[label] + step, 0.0), ALARM)
            cleared[label] &= by_class[label] > 0
        return Cusum(by_class, cleared, self._blamed(residuals), total, self.reference_moved and total > 0)

    def after_moved_reference(self, residuals: Floats) -> "Cusum":
        total = min(self.total + REFERENCE_STEP * len(residuals), CEILING * ALARM)
        return replace(self, blame=self._blamed(residuals), total=total, reference_moved=True)

    def after_still_reference(self) -> "Cusum":
        return Cusum(self.by_class, self.by_class > 0, np.zeros_like(self.blame))

    def after_labels(self, labels: Ints, classes: int) -> "Cusum":
        """A label accounts for its class's odd runs. There may be a class more than before."""
        labelled = np.isin(np.arange(classes), labels)
        more = (0, classes - len(self.by_class))
        by_class, cleared = np.pad(self.by_class, more), np.pad(self.cleared, more)
        explained = 0.0 if self.reference_moved else float(by_class[labelled & ~cleared].sum())
        total = max(self.total - explained, 0.0)
        return replace(self, by_class=by_class * ~labelled, cleared=cleared & ~labelled, total=total)

    def select(self, features: Ints) -> "Cusum":
        return replace(self, blame=self.blame[features])

    def report(self, per_sensor: int) -> Drift:
        score, blame = self.total / ALARM, self.blame.reshape(-1, per_sensor).mean(axis=1)
        least = max(min(NAMED_VARIANCES, blame.max()), NAMED_SHARE * blame.max()) if score >= 0.5 else np.inf
        worst = np.argsort(-blame, kind="stable")
        products = np.flatnonzero(self.cleared & (self.by_class >= PRODUCT_ALARM)).tolist()
        cause: Cause | None = None
        if self.reference_moved:
            cause = "sensors"
        elif self.due:
            cause = "undetermined"
        elif products:
            cause = "product"
        return Drift(score, self.due, worst[blame[worst] >= least].tolist(), cause, tuple(products))

    def state(self) -> State:
        return {f"cusum.{name}": value for name, value in vars(self).items()}

    @classmethod
    def restore(cls, saved: Saved, features: int) -> Self:
        return cls(
            saved.within("cusum.by_class", 0, ALARM, saved.classes),
            saved.bools("cusum.cleared", saved.classes),
            saved.within("cusum.blame", 0, 2 * LARGEST, features),
            float(saved.within("cusum.total", 0, CEILING * ALARM)),
            bool(saved.bools("cusum.reference_moved")),
        )

    def _blamed(self, residuals: Floats) -> Floats:
        blame = self.blame
        for residual in residuals:
            blame = blame + (residual - blame) / BLAME_RUNS
        return blame


def squared_residuals(prototypes: Prototypes, z: Floats, labels: Ints) -> Floats:
    """Of each feature, given the run's others, from the nearest prototype of the run's class."""
    classes, residuals = prototypes.expected, np.zeros_like(z)
    rows = np.where(prototypes.labels == labels[:, None], classes.distances(z), np.inf).argmin(axis=1)
    gaps = z - classes.means[rows]
    for runs, seen in patterns(z):
        whiten = classes.whitening_of(seen)
        residuals[np.ix_(runs, seen)] = (gaps[runs][:, seen] @ whiten @ whiten.T) ** 2 / np.vecdot(whiten, whiten)
    return np.minimum(residuals, LARGEST)
