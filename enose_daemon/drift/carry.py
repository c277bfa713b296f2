"""Carrying a model over to a changed array: which features continue which, and how far it is trusted there."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from enose_daemon.drift.method import Bools, Floats, Ints, Saved, State, damaged

# Unless every class has been labelled on the new sensors, none is trusted before this many runs a class.
TRIAL_RUNS = 2


@dataclass(frozen=True, eq=False)
class Carry:
    """Until new sensors have measured the reference, the model stays in its old features, and `origin` maps to them.

    `fresh` marks the new features, `found` the classes known for sure on them, and `runs` counts what they taught.
    """

    origin: Ints | None
    fresh: Bools
    found: Bools
    runs: int = 0

    @classmethod
    def none(cls, features: int, classes: int) -> Self:
        return cls(None, np.zeros(features, dtype=bool), np.ones(classes, dtype=bool))

    @property
    def tried(self) -> bool:
        return self.runs >= TRIAL_RUNS * len(self.found)

    @property
    def trusted(self) -> Bools:
        return self.found & (self.tried or self.found.all())

    def changed(self, origin: Ints) -> tuple["Carry", Ints | None]:
        """Also gives the model's features to keep, if it can follow at once because no sensor is waiting."""
        new = origin < 0
        fresh = new | (self.fresh[origin] & ~self.found.all())
        found = (self.found & ~new.any()) | ~fresh.any()
        if self.origin is not None:
            origin = np.where(new, -1, self.origin[origin])
        if (origin < 0).any():
            return Carry(origin, fresh, found), None
        return Carry(None, fresh, found, self.runs), origin

    def finding(self, classes: Ints) -> "Carry":
        found = self.found.copy()
        found[classes] = True
        return replace(self, found=found)

    def aligned(self, x: Floats, features: int) -> Floats:
        """In the model's features, with NaN for those that are gone."""
        if self.origin is None:
            return x
        aligned = np.full((len(x), features), np.nan)
        aligned[:, self.origin[self.origin >= 0]] = x[:, self.origin >= 0]
        return aligned

    def state(self) -> State:
        state = {"fresh": self.fresh, "found": self.found, "carried": np.array(self.runs)}
        return state if self.origin is None else {**state, "origin": self.origin + 1}

    @classmethod
    def restore(cls, saved: Saved, features: int) -> Self:
        origin = saved.ints("origin", saved.features, below=features + 1) - 1 if "origin" in saved.arrays else None
        if origin is None and features != saved.features:
            raise damaged("its sensors do not add up")
        fresh, found = saved.bools("fresh", saved.features), saved.bools("found", saved.classes)
        return cls(origin, fresh, found, int(saved.ints("carried")))
