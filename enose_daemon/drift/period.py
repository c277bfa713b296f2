"""The runs since the last calibration, and where they put the classes.

Several views, each on some of the features, follow the classes separately. A guess that is wrong in one view is seldom
wrong in the same way in all, so it shows as disagreement and does not confirm itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import FURTHEST
from enose_daemon.drift.view import View

# The classes are guessed afresh whenever the unlabelled runs have grown by this factor, so a run costs little.
GROWTH = 1.3
# At this many runs, some are dropped to leave this many.
MAX_RUNS, KEPT_RUNS = 320, 256


class Parts(NamedTuple):
    """The parts of the method that can be switched off, to measure what each contributes."""

    observing: bool = True
    matching: bool = True
    discounting: bool = True
    relating: bool = True
    choosing: bool = True
    views: bool = True
    untaught: bool = True


def view_features(used: Bools, per_sensor: int, parts: Parts) -> list[Ints]:
    """All; the later half of each sensor's columns; every other column; the first.

    With few columns, each half of the sensors takes their place.
    """
    features = np.arange(len(used))
    columns, sensors = np.unique(features[used] % per_sensor), np.unique(features[used] // per_sensor)
    if not parts.views or (len(columns) < 3 and len(sensors) < 4):
        return [features]
    if len(columns) < 3:
        return [features, *(features[np.isin(features // per_sensor, half)] for half in np.array_split(sensors, 2))]
    subsets = columns[len(columns) // 2 :], columns[::2], columns[:1]
    return [features, *(features[np.isin(features % per_sensor, subset)] for subset in subsets)]


@dataclass(frozen=True, eq=False)
class Period:
    """`labels` is -1 for an unlabelled run. The views have the runs up to the last fit; the later ones wait.

    The first view has all features, and only the taught classes. `shift` is the squared distance that the reference
    had moved there.
    """

    parts: Parts
    per_sensor: int
    views: tuple[View, ...]
    z: Floats
    labels: Ints
    shift: float = 0.0

    @classmethod
    def begin(cls, parts: Parts, per_sensor: int, prior: GaussianClasses, features: list[Ints]) -> Self:
        views = (View.begin(own, prior.select(own), parts.discounting) for own in features)
        return cls(parts, per_sensor, tuple(views), np.empty((0, len(features[0]))), np.empty(0, dtype=np.intp))

    @property
    def classes(self) -> GaussianClasses:
        return self.views[0].classes

    @cached_property
    def labelled(self) -> Bools:
        """The classes that have a labelled run."""
        return np.bincount(self.labels + 1, minlength=len(self.views[0].prior.means) + 1)[1:] > 0

    @cached_property
    def runs_by_class(self) -> list[int]:
        return list(np.bincount(self.views[0].taken_for, minlength=len(self.labelled)).tolist())

    @property
    def room(self) -> int:
        """How many more unlabelled runs it takes until the next fit."""
        fitted = self.views[0].labelled
        guessed = np.count_nonzero(~fitted)
        return max(min(len(fitted) + int((GROWTH - 1) * guessed) + 1, MAX_RUNS) - len(self.z), 1)

    def calibrated(self, z: Floats, label: int) -> "Period":
        """The next period, which starts with these runs of one class."""
        z = z[-KEPT_RUNS:]
        views = tuple(view.calibrated(z, label) for view in self.views)
        return Period(self.parts, self.per_sensor, views, z, np.full(len(z), label), views[0].own_move ** 2)

    def undone(self) -> "Period":
        """As if the period had had no runs."""
        views = tuple(View.begin(view.features, view.taught_prior, view.discounting) for view in self.views)
        return Period(self.parts, self.per_sensor, views, self.z[:0], self.labels[:0])

    def extended(self, z: Floats, labels: Ints) -> "Period":
        return replace(self, z=np.vstack([self.z, z]), labels=np.concatenate([self.labels, labels]))

    def fitted(self) -> "Period":
        views = tuple(
            view.fitted(self.z, self.labels, self.parts.matching, set_aside=self.parts.untaught and number > 0)
            for number, view in enumerate(self.views)
        )
        return replace(self, views=views)._bounded()

    def named(self, z: Floats) -> "Period":
        """Without the untaught smells that these runs belong to, now that they have labels."""
        return replace(self, views=tuple(view.named(z) for view in self.views))

    def with_class(self, mean: Floats) -> "Period":
        return replace(self, views=tuple(view.with_class(mean) for view in self.views))

    def moved(self, moves: Floats) -> "Period":
        """With a row added to each class's prior mean."""
        return replace(self, views=tuple(view.moved(moves) for view in self.views))

    def recentred(self) -> "Period":
        return replace(self, views=tuple(view.recentred() for view in self.views))

    def select(self, kept: Ints, features: list[Ints]) -> "Period":
        """On the features `kept`. The other views start again from the first."""
        views = tuple(self.views[0].select(kept[own], own) for own in features)
        return replace(self, views=views, z=self.z.take(kept, axis=1))

    def state(self) -> State:
        views = {name: value for n, view in enumerate(self.views) for name, value in view.state(f"view{n}").items()}
        return {"z": self.z, "labels": self.labels + 1, "shift": self.shift, **views}

    @classmethod
    def restore(cls, saved: Saved, parts: Parts, per_sensor: int, features: list[Ints]) -> Self:
        z = saved.floats("z", None, len(features[0]), missing=True)
        labels = saved.ints("labels", len(z), below=saved.classes + 1) - 1
        fitted = len(saved.ints("view0.taken_for", None))
        if not fitted <= len(z) < MAX_RUNS or (np.abs(z) > FURTHEST).any():
            raise damaged("its runs are too many or too large")
        views = tuple(
            View.restore(saved, f"view{number}", own, parts.discounting, z[:fitted], labels[:fitted])
            for number, own in enumerate(features)
        )
        if len(views[0].prior.means) != saved.classes or (views[0].taken_for < 0).any():
            raise damaged("its first view has an untaught smell")
        return cls(parts, per_sensor, views, z, labels, float(saved.within("shift", 0, 1e30)))

    def _bounded(self) -> "Period":
        """The commonest classes lose their oldest runs, so that a burst of one class cannot displace the others."""
        if len(self.z) < MAX_RUNS:
            return self
        kinds = 2 * self.views[0].taken_for + (self.labels < 0)
        newer = np.empty(len(kinds))
        for kind in np.unique(kinds):
            newer[kinds == kind] = np.arange(np.count_nonzero(kinds == kind))[::-1]
        kept = np.sort(np.argsort(newer, kind="stable")[:KEPT_RUNS])
        views = tuple(view.keeping(kept) for view in self.views)
        return replace(self, views=views, z=self.z[kept], labels=self.labels[kept])
