"""The firmware of a board that takes no commands, and prints its readings as public e-nose projects do."""

import json
from collections.abc import Callable

from enose_daemon.features import Floats
from enose_daemon.simulator.firmware import as_printed
from enose_daemon.simulator.source import Plan, Source
from firmware_protocol import Durations, Phase

Row = dict[str, float]
BANNER = (b"E-Nose v2.1 starting\r\n", b"Warming up, 3 s left\r\n", b"# 9 MQ sensors, 10 bit\r\n")
HEADER_EVERY = 20


def _joined(row: Row, between: str, field: str = "{1}") -> str:
    return between.join(field.format(name, reading) for name, reading in row.items())


SHAPES: dict[str, Callable[[int, Row], str]] = {
    "csv": lambda ms, row: _joined(row, ","),
    "tagged": lambda ms, row: "OSM," + _joined(row, ","),
    "header": lambda ms, row: f"{ms},21.4,51.0," + _joined(row, ","),
    "spaces": lambda ms, row: _joined(row, "  ", "{1:.2f}"),
    "pairs": lambda ms, row: f"count={ms // 1000}," + _joined(row, ",", "{}={}"),
    "json": lambda ms, row: json.dumps({"time": ms, "Temp": 21.4} | row, separators=(",", ":")),
    "units": lambda ms, row: f"[DATA] {_joined(row, ' ', '{}={}')} t=23C rh=51%",
    "labelled": lambda ms, row: "Board -> " + _joined(row, " | ", "{}: {:.2f}"),
    "multiline": lambda ms, row: _joined(row, "\r\n", "{}: {}") + "\r\n--------",
}


class Printer:
    """Prints from its boot on. It has no valves: `expose` is the operator who brings and removes the sample."""

    def __init__(
        self, source: Source, sense: Callable[[Phase, slice], Floats], started: Callable[[Plan], None], shape: str
    ) -> None:
        self.lines = list(BANNER)
        self.phase = Phase.CLEAN
        self._source, self._sense, self._started, self._shape = source, sense, started, shape
        self._names = [sensor.name for sensor in source.board.sensors]
        self._row = 0

    @property
    def next_frame(self) -> float:
        return self._row / self._source.board.rate_hz

    def expose(self, exposed: bool) -> None:
        if exposed and self.phase is not Phase.TEST:
            self._started(self._source.begin(Durations()))
        self.phase = Phase.TEST if exposed else Phase.CLEAN

    def play(self, until: float) -> None:
        if self.next_frame > until:
            return
        if self._shape == "header" and self._row % HEADER_EVERY == 0:
            self.lines.append(f"ms,t,rh,{','.join(self._names)}\r\n".encode())
        [readings] = as_printed(self._sense(self.phase, slice(self._row, self._row + 1)))
        line = SHAPES[self._shape](round(1000 * self.next_frame), dict(zip(self._names, readings, strict=True)))
        self.lines.append(f"{line}\r\n".encode())
        self._row += 1
