"""How far from its class a run may lie, estimated from the runs themselves."""

import math
from dataclasses import astuple, dataclass, fields, replace
from typing import Self

import numpy as np

from enose_daemon.drift.method import Floats, Saved, State

# The reach is the squared distance that holds this share of the runs.
HELD = 0.9
# The median of so few runs is not believed, and what was known before a period counts as this many.
FEW_RUNS, EARLIER_RUNS = 5, 20
# After a calibration, other classes may have moved this many times as far as the reference, in squared distance.
ALLOWANCE = 5.0
# Once several have been seen, at most this many times their typical own move counts as the reference's.
WANDER_MARGIN = 4.0
# That allowance halves once a class has had this many runs, and again once all of them together have had this many.
CLASS_RUNS, ALL_RUNS = 4.0, 100.0
# New sensors count as a move of this many reaches.
NEW_SENSORS = 100.0


@dataclass(frozen=True)
class Leeway:
    """`reach` is a multiple of the reach of normal scatter, and so are `usual`, for the median run, and `surprise`,
    for the reference's move at the calibration. `wander` is the distance that a class has typically moved on its own.
    `unshared` is as much of the surprise as other classes may not share.
    """

    reach: float
    usual: float
    earlier_reach: float
    earlier_usual: float
    surprise: float = 0.0
    wander: float = 0.0
    unshared: float = 0.0

    @classmethod
    def of(cls, distances: Floats, shares: Floats, features: Floats) -> Self:
        """From the squared distances of runs that have these shares in the estimate of the scatter."""
        # Sherman and Morrison's formula gives the distance that a run would have had if it had been left out.
        left_out = distances / np.maximum(1 - shares * distances, 0.01) / normal_reach(features)
        median, held = np.quantile(left_out, [0.5, HELD]).tolist()
        reach = max(held, 1.0)
        usual = (len(left_out) * median + FEW_RUNS * reach) / (len(left_out) + FEW_RUNS)
        return cls(reach, usual, reach, usual)

    def calibrated(self, shift: float | None, runs: int, features: int) -> "Leeway":
        """`shift` is the squared distance that the reference moved, or None on new sensors."""
        moved = NEW_SENSORS * self.reach if shift is None else shift / float(normal_reach(features))
        surprise = max(moved - self.reach / runs, 0.0)
        return Leeway(
            self.reach, self.usual, self.reach, self.usual, surprise, math.sqrt(surprise * features), surprise
        )

    def after(self, distances: Floats, shares: Floats, features: Floats, wander: float | None) -> "Leeway":
        """Given all the period's runs."""
        latest, trust = self.of(distances, shares, features), len(distances) / (len(distances) + EARLIER_RUNS)
        reach = self.earlier_reach ** (1 - trust) * latest.reach**trust
        usual = self.earlier_usual ** (1 - trust) * latest.usual**trust
        if wander is None:
            return replace(self, reach=reach, usual=usual)
        unshared = min(self.surprise, WANDER_MARGIN * wander**2 / float(normal_reach(features.max())))
        return replace(self, reach=reach, usual=usual, wander=wander, unshared=unshared)

    def reaches(self, runs: Floats) -> Floats:
        """For classes that have had so many runs in the period."""
        allowance = ALLOWANCE * self.unshared * CLASS_RUNS / (1 + float(runs.sum()) / ALL_RUNS)
        return self.reach + allowance / (CLASS_RUNS + runs)

    def state(self) -> State:
        return {"leeway": np.array(astuple(self), dtype=float)}

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        values = saved.within("leeway", 0, 1e30, len(fields(cls)))
        return cls(*np.maximum(values, [1e-9] * 4 + [0] * 3).tolist())


def normal_reach(features: Floats | int) -> Floats:
    """Close to the 0.9 quantile of χ²."""
    return np.asarray(features + 1.3 * (2 * features) ** 0.5 + 0.1)
