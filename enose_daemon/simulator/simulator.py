"""A virtual board, and the faults that can be done to it."""

from math import nan
from pathlib import Path

from enose_daemon.simulator.cable import Cable
from enose_daemon.simulator.printing import SHAPES, Printer
from enose_daemon.simulator.source import Source
from enose_daemon.simulator.synthetic import Synthetic
from enose_daemon.simulator.virtual_board import VirtualBoard


class Simulator(VirtualBoard):
    """A context manager: inside it, `link` leads to a board. A fault happens at once, or within a run through `at`:

    simulator.at(200, simulator.reboot)
    """

    def reboot(self, delay: float = 0.0) -> None:
        """The run is forgotten, and input is ignored for `delay` real seconds."""
        with self._paused():
            self._reset(delay)

    def unplug(self) -> None:
        with self._paused():
            self._unplug()

    def replug(self, link: Path | None = None, delay: float = 0.0) -> None:
        """On a new pty, and under another name if one is given."""
        with self._paused():
            self._unplug()
            self.link = link or self.link
            self._cable = Cable(self.link)
            self._boot(delay)

    def swap(self, source: Source) -> None:
        """Another board takes this one's place."""
        with self._paused():
            self.source = source
            self._faults.stuck.clear()
            self.replug()

    def send(self, data: bytes) -> None:
        """Puts any bytes on the line to the host."""
        with self._paused():
            if self._cable:
                self._cable.backlog += data

    def stray_bytes(self, count: int = 64) -> None:
        self.send(self._faults.random.randbytes(count))

    def flood(self, count: int = 1 << 20) -> None:
        """A megabyte with no newline."""
        self.send(b"7" * count)

    def modem_chatter(self) -> None:
        """The board hears ModemManager's probes, and the host their echo."""
        probes = b"AT\rAT+GCAP\r\n~\x00x\xf0~AT\r"
        with self._paused():
            if not isinstance(self._firmware, Printer):
                self._firmware.receive(probes)
            self.send(probes)

    def tear_lines(self, count: int = 1) -> None:
        """The board's next lines lose their first half."""
        with self._paused():
            self._faults.to_tear += _counted(count)

    def corrupt_lines(self, count: int = 1) -> None:
        """The board's next lines each have a bit flipped."""
        with self._paused():
            self._faults.to_corrupt += _counted(count)

    def drop_lines(self, count: int = 1) -> None:
        with self._paused():
            self._faults.to_drop += _counted(count)

    def noisy_cable(self, share: float) -> None:
        """From now on this share of the lines is damaged, in both directions."""
        if not 0 <= share <= 1:
            raise ValueError(f"a share is from 0 to 1, not {share}")
        self._faults.loss = share

    def mute(self, muted: bool = True) -> None:
        """Nothing passes either way, though the port stays."""
        self._faults.mute = muted

    def kill_sensor(self, index: int) -> None:
        """It freezes at its next reading."""
        self._stick(index, None)

    def saturate_sensor(self, index: int) -> None:
        """It reads its full scale, or 0 ohms if it has none."""
        self._stick(index, self.source.board.sensors[self._sensor(index)].full_scale or 0.0)

    def zero_sensor(self, index: int) -> None:
        self._stick(index, 0.0)

    def nan_sensor(self, index: int) -> None:
        self._stick(index, nan)

    def heal_sensors(self) -> None:
        with self._paused():
            self._faults.stuck.clear()

    def print_only(self, shape: str = "csv") -> None:
        """Reboots as a board that takes no commands, and prints lines of one of the SHAPES."""
        if shape not in SHAPES:
            raise ValueError(f"no line shape is called {shape!r}: choose from {', '.join(SHAPES)}")
        if self.speed is None or not isinstance(self.source, Synthetic):
            raise ValueError("a print-only board needs the synthetic source, and a speed other than max")
        with self._paused():
            self._shape = shape
            self._boot(0.0)

    def expose(self, exposed: bool = True) -> None:
        """Brings the next sample to a print-only board, or takes it away."""
        with self._paused():
            if not isinstance(self._firmware, Printer):
                raise ValueError("only a print-only board is exposed by hand: this one has valves")
            self._firmware.expose(exposed)

    def _sensor(self, index: int) -> int:
        if not 0 <= index < (count := len(self.source.board.sensors)):
            raise ValueError(f"the sensors are numbered from 0 to {count - 1}, not {index}")
        return index

    def _stick(self, index: int, reading: float | None) -> None:
        with self._paused():
            self._faults.stuck[self._sensor(index)] = reading


def _counted(lines: int) -> int:
    if lines < 0:
        raise ValueError(f"a count of lines cannot be {lines}")
    return lines
