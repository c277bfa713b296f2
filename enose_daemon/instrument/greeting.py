"""Puts a board's description together from the lines that answer a greeting."""

from firmware_protocol import Board, Channel, Identity, Sensor


class Description:
    """Keeps what it has across greetings, so that a noisy cable need not deliver all 129 lines in one go."""

    def __init__(self) -> None:
        self._identity: Identity | None = None
        self._sensors: dict[int, Sensor] = {}

    def add(self, part: Identity | Channel) -> None:
        if isinstance(part, Channel):
            self._sensors[part.index] = part.sensor
        elif part != self._identity:
            self._identity, self._sensors = part, {}

    def board(self) -> Board | None:
        identity = self._identity
        if identity is None or not self._sensors.keys() >= set(range(identity.count)):
            return None
        sensors = tuple(self._sensors[index] for index in range(identity.count))
        return Board(identity.model, sensors, identity.rate_hz, identity.serial)
