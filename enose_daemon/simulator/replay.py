"""Plays a recording folder, one row of runs.csv for each run."""

from pathlib import Path

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files import read_folder
from enose_daemon.simulator.source import Plan, steady_plan
from firmware_protocol import Board, Durations, Phase


class Replay:
    """Each run has its recorded phases and times, whatever the host asks for. `position` is the next row, from 0."""

    def __init__(self, folder: Path) -> None:
        self._folder = read_folder(Path(folder))
        self.entries = self._folder.entries
        if not self.entries:
            raise ValueError(f"{folder}/runs.csv lists no run")
        first = self._folder.read(self.entries[0])
        rate_hz = (len(first) - 1) / first.duration if first.duration else 1.0
        self.board = Board("replay", tuple(self._folder.sensors), float(f"{rate_hz:.3g}"))
        self.position = 0
        self._readings, self._clean_air = np.empty((0, 0)), first.readings[0]

    def begin(self, durations: Durations) -> Plan:
        if self.position >= len(self.entries):
            raise ValueError(f"the replay is over: all {len(self.entries)} rows of runs.csv have been played")
        entry = self.entries[self.position]
        # Before reading, so that a damaged file costs one run and the rows after it keep their turn.
        self.position += 1
        recording = self._folder.read(entry)
        self._readings = recording.readings
        return Plan(f"{entry.label or 'no label'} ({entry.file})", recording.seconds, recording.phases)

    def begin_cleaning(self, seconds: float) -> Plan:
        plan = steady_plan("", Durations(0, 0, seconds), self.board.rate_hz)
        self._readings = np.broadcast_to(self._clean_air, (len(plan.seconds), len(self._clean_air)))
        return plan

    def read(self, phase: Phase, rows: slice) -> Floats:
        return self._readings[rows]

    def rest(self, seconds: float) -> None:
        """A recording does not change with time."""
