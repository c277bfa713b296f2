"""One measurement cycle as the host sees it: its frames so far, and what was asked of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from enose_daemon.features import Floats, Recording
from enose_daemon.instrument.interface import CANCELLED
from enose_daemon.lines import find_error_codes, may_be_error_code
from firmware_protocol import Durations, Frame, Phase, Sensor

# 128 MB of readings: a whole default cycle of 128 sensors at 100 Hz takes three quarters of it.
MAX_READINGS = 16_000_000
MAX_FRAMES = 1_000_000
# A new value is held against this many frames before it, to tell an error code from a reading.
RECENT_FRAMES = 200


def frame_limit(channels: int) -> int:
    return min(MAX_FRAMES, MAX_READINGS // channels)


class ActiveCycle:
    """Other threads only read it, add to `ending` and call `fail`."""

    def __init__(self, sensors: tuple[Sensor, ...], durations: Durations, only_cleans: bool = False) -> None:
        """A cycle that `only_cleans` makes up for an interrupted one. It is no run, and keeps no frames."""
        self.durations, self.only_cleans = durations, only_cleans
        self.ending: set[Phase] = set()
        self.failure: str | None = None
        self.whole = False
        self.over = False
        self.frames = 0
        self._limit = 0 if only_cleans else frame_limit(len(sensors))
        # Up to a stated full scale, every value is a reading: at the very top, the sensor has saturated.
        self._full_scales = np.array([sensor.full_scale or -np.inf for sensor in sensors])
        self._room = _room_for(self._limit, sensors)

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
        if self.only_cleans:
            return
        room = self._limit - self.frames
        if len(frames) > room and frames[room].phase != Phase.CLEAN:
            self.fail(f"the run is past the limit of {self._limit} frames: shorten its phases or lower the rate")
        if not (frames := frames[:room]):
            return
        end = self.frames + len(frames)
        _, phases, seconds, readings = zip(*frames, strict=True)
        self._room.seconds[self.frames : end] = seconds
        self._room.phases[self.frames : end] = np.frombuffer(bytes(phases), np.uint8)
        self._room.readings[self.frames : end] = readings
        start = max(self.frames - RECENT_FRAMES, 0)
        if self._suspects(self._room.readings[self.frames : end]).any():
            codes = self._error_codes(self._room.readings[start:end])
            self._room.readings[self.frames : end][codes[self.frames - start :]] = np.nan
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
            # A code in the very first frames had no readings to stand apart from.
            if (codes := self._error_codes(self.recording.readings)).any():
                self._reallocate()
                self.recording.readings[codes] = np.nan
            self.whole = True

    def _suspects(self, readings: Floats) -> NDArray[np.bool_]:
        suspects = (readings < 0) | (readings > self._full_scales)
        return suspects & may_be_error_code(readings) if suspects.any() else suspects

    def _error_codes(self, readings: Floats) -> NDArray[np.bool_]:
        codes = self._suspects(readings)
        if (channels := codes.any(axis=0)).any():
            codes[:, channels] &= find_error_codes(readings[:, channels])
        return codes

    def _reallocate(self) -> None:
        """Into new arrays, so that the recordings already handed out stay as they are."""
        old, room = self.recording, _room_for(self._limit, self._room.sensors)
        room.seconds[: len(old)], room.phases[: len(old)] = old.seconds, old.phases
        room.readings[: len(old)] = old.readings
        self._room = room


def _room_for(frames: int, sensors: tuple[Sensor, ...]) -> Recording:
    """Reserved whole, so that it never has to be copied to grow. Only the pages that are written take memory."""
    return Recording(sensors, np.empty(frames), np.empty(frames, np.uint8), np.empty((frames, len(sensors))))
