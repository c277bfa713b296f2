"""A changed array: which features continue which, and which classes are known on the new sensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged
from enose_daemon.drift.space import any_by_sensor


@dataclass(frozen=True, eq=False)
class ArrayChange:
    """Until new sensors have measured the reference, the model stays in its old features, and `origin` maps to them.

    `fresh` marks the new features until every class is `labelled` on them. `dead` marks the new ones that gave no
    reading at their first calibration. `old_suffice` is whether at least half of the old sensors remain.
    """

    origin: Ints | None
    fresh: Bools
    dead: Bools
    labelled: Bools
    old_suffice: bool = True

    @classmethod
    def none(cls, features: int, classes: int) -> Self:
        return cls(None, np.zeros(features, dtype=bool), np.zeros(features, dtype=bool), np.ones(classes, dtype=bool))

    def changed(self, origin: Ints, used: Bools) -> tuple["ArrayChange", Ints | None]:
        """Also gives the model's features to keep, if it can follow at once because no sensor is waiting.

        `used` is for the model's features.
        """
        new = origin < 0
        fresh, dead = new | self.fresh[origin], ~new & self.dead[origin]
        labelled = (self.labelled & ~new.any()) | ~fresh.any()
        if self.origin is not None:
            origin = np.where(new, -1, self.origin[origin])
        old = np.count_nonzero(used[origin] & ~fresh)
        suffice = bool(not fresh.any() or 2 * old >= min(int(used.sum()), len(origin)) > 0)
        if (origin < 0).any():
            return ArrayChange(origin, fresh, dead, labelled, suffice), None
        return ArrayChange(None, fresh, dead, labelled, suffice), origin

    def reviving(self, x: Floats, used: Bools, per_sensor: int) -> "ArrayChange":
        """A dead sensor that reads in these reference runs is new again."""
        if not self.dead.any():
            return self
        reads = any_by_sensor(self.dead & ~np.isnan(x).all(axis=0), per_sensor).repeat(per_sensor)
        return self.changed(np.where(reads, -1, np.arange(len(reads))), used)[0] if reads.any() else self

    def bridged(self, used: Bools, per_sensor: int) -> "ArrayChange":
        """`used` is for the new features."""
        unused = ~any_by_sensor(used, per_sensor).repeat(per_sensor)
        dead, fresh = (self.dead | self.fresh) & unused, self.fresh & ~unused
        return ArrayChange(None, fresh, dead, self.labelled | ~fresh.any(), self.old_suffice or not fresh.any())

    def after_labels(self, labels: Ints, classes: int) -> "ArrayChange":
        """There may be a class more than before."""
        labelled = np.concatenate([self.labelled, np.zeros(classes - len(self.labelled), dtype=bool)])
        labelled[labels] = True
        if labelled.all():
            return replace(self, fresh=np.zeros_like(self.fresh), labelled=labelled, old_suffice=True)
        return replace(self, labelled=labelled)

    def aligned(self, x: Floats, features: int) -> Floats:
        """In the model's features, with NaN for those that are gone."""
        if self.origin is None:
            return x
        aligned = np.full((len(x), features), np.nan)
        aligned[:, self.origin[self.origin >= 0]] = x[:, self.origin >= 0]
        return aligned

    def state(self) -> State:
        state: State = {"fresh": self.fresh, "dead": self.dead, "found": self.labelled, "old_suffice": self.old_suffice}
        return state if self.origin is None else {**state, "origin": self.origin + 1}

    @classmethod
    def restore(cls, saved: Saved, features: int) -> Self:
        origin = saved.ints("origin", saved.features, below=features + 1) - 1 if "origin" in saved.arrays else None
        if origin is None and features != saved.features:
            raise damaged("its sensors do not add up")
        fresh, dead = saved.bools("fresh", saved.features), saved.bools("dead", saved.features)
        return cls(origin, fresh, dead, saved.bools("found", saved.classes), bool(saved.bools("old_suffice")))
