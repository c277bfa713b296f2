"""What goes wrong with sensors, and with lines on their way to the host."""

from random import Random

from enose_daemon.features import Floats


class Faults:
    def __init__(self) -> None:
        self.random = Random(0)
        # A sensor's index, and the reading at which it is stuck: None for whatever it reads next.
        self.stuck: dict[int, float | None] = {}
        self.to_drop = self.to_corrupt = self.to_tear = 0
        self.loss = 0.0
        self.mute = False

    def to_readings(self, readings: Floats) -> Floats:
        if self.stuck:
            readings = readings.copy()
            for sensor, reading in self.stuck.items():
                readings[:, sensor] = self.stuck[sensor] = readings[0, sensor] if reading is None else reading
        return readings

    def to_lines(self, lines: list[bytes], counted: bool = True) -> bytes:
        """Lines that are not `counted` suffer only from a noisy or a mute cable."""
        if self.mute:
            return b""
        if counted and (self.to_drop or self.to_corrupt or self.to_tear):
            lines = [self._to_line(line) for line in lines]
        if self.loss:
            lines = [self._flip_bit(line) if self.random.random() < self.loss else line for line in lines]
        return b"".join(lines)

    def to_commands(self, data: bytes) -> bytes:
        if self.mute:
            return b""
        return b"".join(line for line in data.splitlines(keepends=True) if self.random.random() >= self.loss)

    def _to_line(self, line: bytes) -> bytes:
        if self.to_drop:
            self.to_drop -= 1
            return b""
        if self.to_tear:
            self.to_tear -= 1
            return line[len(line) // 2 :]
        if self.to_corrupt:
            self.to_corrupt -= 1
            return self._flip_bit(line)
        return line

    def _flip_bit(self, line: bytes) -> bytes:
        flipped = bytearray(line)
        if len(line) > 2:
            flipped[self.random.randrange(len(line) - 2)] ^= 1
        return bytes(flipped)
