"""Asks a board to describe itself, without holding it in its bootloader."""

from firmware_protocol import Board, Boot, Channel, Identity, Message, Sensor, State

REPEAT_S = 0.25
# Opening the port resets an Arduino. Its bootloader listens first, and the firmware is up after this long at most.
BOOT_S = 3.0
# A Mega's bootloader that has received any byte starts the firmware only after about 5 s without another.
BOOTLOADER_EXIT_S = 7.0
# Unanswered greetings between two silences of that length.
BURST = 4
# When to give up: after this many greetings in a row got no answer, or this many in all got no whole one.
MAX_UNANSWERED = 2 * BURST
MAX_GREETINGS = 60


class Greeting:
    """`due` is when the next HELLO may go out. `announced` says that the firmware's BOOT has been heard already.

    It keeps the parts that it has across greetings, so that a noisy cable need not deliver all 129 lines in one go.
    """

    def __init__(self, now: float, announced: bool) -> None:
        self.due = now if announced else now + BOOT_S
        self._sent = self._unanswered = 0
        self._identity: Identity | None = None
        self._sensors: dict[int, Sensor] = {}

    @property
    def is_late(self) -> bool:
        return self._unanswered >= BURST or self._sent >= MAX_GREETINGS // 3

    @property
    def has_failed(self) -> bool:
        return self._unanswered >= MAX_UNANSWERED or self._sent >= MAX_GREETINGS

    def note_sent(self, now: float) -> None:
        self._sent += 1
        self._unanswered += 1
        self.due = now + (REPEAT_S if self._unanswered % BURST else BOOTLOADER_EXIT_S)

    def receive(self, message: Message, now: float) -> Board | None:
        """The board, once its description is whole."""
        self._unanswered = 0
        if isinstance(message, Boot):
            self._identity, self._sensors, self.due = None, {}, now
        elif isinstance(message, Identity | Channel):
            self._add(message)
            # A long description on a slow line must not be asked for again while it is still arriving.
            self.due = now + REPEAT_S
        elif self._sent:
            # Before that, a frame may be left over from before the reset, and proves nothing.
            self.due = min(self.due, now + REPEAT_S)
        return self._board() if isinstance(message, State) else None

    def _add(self, part: Identity | Channel) -> None:
        if isinstance(part, Channel):
            self._sensors[part.index] = part.sensor
        elif part != self._identity:
            self._identity, self._sensors = part, {}

    def _board(self) -> Board | None:
        identity = self._identity
        if identity is None or not self._sensors.keys() >= set(range(identity.count)):
            return None
        sensors = tuple(self._sensors[index] for index in range(identity.count))
        return Board(identity.model, sensors, identity.rate_hz, identity.serial)
