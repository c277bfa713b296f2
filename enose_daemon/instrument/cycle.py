"""One measurement cycle as the host sees it: its frames so far, and what was asked of it."""

from collections.abc import Sequence

import numpy as np

from enose_daemon.features import Recording
from enose_daemon.instrument.interface import CANCELLED
from firmware_protocol import Durations, Frame, Phase, Sensor

# 128 MB of readings: a whole default cycle of 128 sensors at 100 Hz takes three quarters of it.
MAX_READINGS = 16_000_000
MAX_FRAMES = 1_000_000


class Cycle:
    """Other threads only read it, add to `ending` and call `fail`."""

    def __init__(self, sensors: tuple[Sensor, ...], durations: Durations) -> None:
        self.durations = durations
        self.ending: set[Phase] = set()
        self.failure: str | None = None
        self.whole = False
        self.over = False
        self.frames = 0
        self._limit = min(MAX_FRAMES, MAX_READINGS // len(sensors))
        self._room = Recording(sensors, np.empty(0), np.empty(0, np.uint8), np.empty((0, len(sensors))))

    @property
    def recording(self) -> Recording:
        return self._room.rows(slice(self.frames))

    @property
    def cancelled(self) -> bool:
        return self.failure == CANCELLED

    def fail(self, reason: str) -> None:
        """The first reason stands. The cycle goes on until the board has cleaned."""
        self.failure = self.failure or reason

    def add(self, frames: Sequence[Frame]) -> None:
        room = self._limit - self.frames
        if len(frames) > room and frames[room].phase != Phase.CLEAN:
            self.fail(f"the run is past the limit of {self._limit} frames: shorten its phases or lower the rate")
        if not (frames := frames[:room]):
            return
        end = self.frames + len(frames)
        if end > len(self._room):
            self._grow(min(max(2 * end, 1024), self._limit))
        _, phases, seconds, readings = zip(*frames, strict=True)
        self._room.seconds[self.frames : end] = seconds
        self._room.phases[self.frames : end] = np.frombuffer(bytes(phases), np.uint8)
        self._room.readings[self.frames : end] = readings
        self.frames = end

    def finish_test(self, missing: int) -> None:
        """Judges the run once its test phase is over. `missing` frames were lost from that phase's very end."""
        if self.whole or self.failure:
            return
        baseline, test = (len(self.recording.during(phase)) for phase in (Phase.BASELINE, Phase.TEST))
        if not baseline or not test:
            self.fail(f"no frame of the {'test' if baseline else 'baseline'} phase arrived: check the cable")
        # A gap inside the curves gets a flag, but one at their end would pass for a shorter exposure.
        elif missing > max(3, test // 10):
            self.fail(f"the last {missing} frames of the test phase were lost: check the cable")
        else:
            self.whole = True

    def _grow(self, rows: int) -> None:
        """Into new arrays, so that the recordings already handed out stay as they are."""
        old, sensors = self.recording, self._room.sensors
        room = Recording(sensors, np.empty(rows), np.empty(rows, np.uint8), np.empty((rows, len(sensors))))
        room.seconds[: len(old)], room.phases[: len(old)] = old.seconds, old.phases
        room.readings[: len(old)] = old.readings
        self._room = room
