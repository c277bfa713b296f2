"""The curves of one run."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firmware_protocol import Phase, Sensor

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Recording:
    """One row a frame, in time order, with the phases in their order. A reading that was no number is NaN.

    `sensors` lists every channel, conditions too.
    """

    sensors: tuple[Sensor, ...]
    seconds: Floats
    phases: NDArray[np.uint8]
    readings: Floats

    def __len__(self) -> int:
        return len(self.seconds)

    def rows(self, rows: slice) -> "Recording":
        return Recording(self.sensors, self.seconds[rows], self.phases[rows], self.readings[rows])

    def gas(self) -> "Recording":
        """Without the conditions."""
        return self._channels([sensor.kind != "condition" for sensor in self.sensors])

    def conditions(self) -> "Recording":
        return self._channels([sensor.kind == "condition" for sensor in self.sensors])

    def _channels(self, kept: list[bool]) -> "Recording":
        if all(kept):
            return self
        return Recording(tuple(compress(self.sensors, kept)), self.seconds, self.phases, self.readings[:, kept])

    def during(self, phase: Phase) -> "Recording":
        return self.rows(slice(*np.searchsorted(self.phases, [phase, phase + 1])))

    @property
    def duration(self) -> float:
        """Seconds from the first frame to the last."""
        return float(self.seconds[-1] - self.seconds[0]) if len(self) else 0.0

    @property
    def interval(self) -> float:
        """The usual seconds from one frame to the next."""
        return float(np.median(np.diff(self.seconds))) if len(self) > 1 else 0.0

    def cut(self, exposure: float) -> "Recording":
        """The run as it stood `exposure` seconds after the first frame of its test phase."""
        test = self.during(Phase.TEST)
        kept = np.count_nonzero(test.seconds - test.seconds[:1] <= exposure)
        return self.rows(slice(len(self.during(Phase.BASELINE)) + kept))
