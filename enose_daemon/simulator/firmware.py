"""The board's side of the protocol, with no I/O. The same conformance tests hold it and the Arduino sketch."""

from collections.abc import Callable
from math import inf

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.simulator.source import Plan, Source
from firmware_protocol import (
    Abort,
    Boot,
    Channel,
    Command,
    Decoder,
    Durations,
    Encoder,
    End,
    Frame,
    Hello,
    Identity,
    Message,
    Phase,
    Start,
    State,
)

BATCH = 256
MAX_FAULT = 300


class Firmware:
    """From one boot to the next. The lines to send collect in `lines`.

    `sense` gives the readings for rows of the plan, and `started` is told what each run smells.
    `cleaning_s` is the cleaning that was still due when the board was reset.
    """

    def __init__(
        self,
        source: Source,
        sense: Callable[[Phase, slice], Floats],
        started: Callable[[Plan], None],
        cleaning_s: float = 0.0,
    ) -> None:
        self.lines: list[bytes] = []
        self.phase: Phase | None = None
        self._source, self._sense, self._started = source, sense, started
        self._decoder, self._encoder = Decoder(), Encoder()
        self._greeted = False
        self._run, self._fault = 0, ""
        self._row, self._skipped = 0, 0.0
        self._load(Plan("", np.empty(0), np.empty(0, np.uint8)))
        if cleaning_s:
            self._load(source.begin_cleaning(cleaning_s))
            self._skip_to(self._limits[Phase.CLEAN])
            self._enter()
        self._send(Boot())

    @property
    def cleaning_due(self) -> float:
        if self.phase not in (Phase.TEST, Phase.CLEAN):
            return 0.0
        return self._time(self._limits[-1]) - self._time(max(self._row, self._limits[Phase.CLEAN]))

    @property
    def next_frame(self) -> float:
        """Its time, in seconds from the start of the cycle."""
        return inf if self.phase is None else self._time(self._row) - self._first

    def receive(self, data: bytes) -> bool:
        """Whether a command was among these bytes."""
        commands = [message for _, message in self._decoder.feed(data) if isinstance(message, Command)]
        for command in commands:
            self._obey(command)
        return bool(commands)

    def stop(self, fault: str) -> None:
        if self.phase in (Phase.BASELINE, Phase.TEST):
            self._fault = fault
            self._skip_to(self._limits[Phase.CLEAN if self.phase is Phase.TEST else -1])
            self._turn()

    def play(self, until: float) -> None:
        """Sends a batch of the frames that are due `until` seconds into the cycle."""
        if (phase := self.phase) is None:
            return
        due = int(np.searchsorted(self._seconds, until + self._first + self._skipped + 1e-6, "right"))
        if self._ending and self._limits[phase] < self._row < due:
            self._skip_to(self._limits[phase + 1])
        else:
            rows = slice(self._row, min(due, self._limits[phase + 1], self._row + (1 if self._ending else BATCH)))
            if rows.stop <= rows.start:
                return
            self._send_frames(phase, rows)
            self._row = rows.stop
        if self._row == self._limits[phase + 1]:
            self._turn()

    def _obey(self, command: Command) -> None:
        if not self._greeted and command != Hello():
            self._send(Boot())
            return
        match command:
            case Hello():
                self._greeted, board = True, self._source.board
                self.stop("host lost")
                self._send(Identity(len(board.sensors), board.rate_hz, board.model, board.serial))
                for index, sensor in enumerate(board.sensors):
                    self._send(Channel(index, sensor))
            case Start(run, durations) if self.phase is None and run != self._run:
                self._run, self._fault = run, ""
                try:
                    plan = self._plan(durations)
                except (ValueError, OSError) as error:
                    self._fault = str(error)[:MAX_FAULT]
                else:
                    self._load(plan)
                    if not self.only_cleans:
                        self._started(plan)
            case End(phase) if phase is self.phase:
                self._ending = True
            case Abort():
                self.stop("aborted")
        self._send_state()

    def _plan(self, durations: Durations) -> Plan:
        if durations.clean and not durations.baseline and not durations.test:
            return self._source.begin_cleaning(durations.clean)
        return self._source.begin(durations)

    def _load(self, plan: Plan) -> None:
        self.only_cleans = len(plan.seconds) > 0 and not plan.smell
        self._seconds = plan.seconds
        self._first = float(plan.seconds[0]) if len(plan.seconds) else 0.0
        self._limits: list[int] = np.searchsorted(plan.phases, range(len(Phase) + 1)).tolist()
        self._row, self._skipped = 0, 0.0
        self._enter()

    def _time(self, row: int) -> float:
        """Later frames move up by what was skipped, so that a phase ended early leaves no gap."""
        if row < len(self._seconds):
            return float(self._seconds[row]) - self._skipped
        return self._time(row - 1) + 1 / self._source.board.rate_hz if row else 0.0

    def _skip_to(self, row: int) -> None:
        self._skipped += self._time(row) - self._time(self._row)
        self._row = row

    def _enter(self) -> None:
        self.phase = next((phase for phase in Phase if self._row < self._limits[phase + 1]), None)
        self._ending = False

    def _turn(self) -> None:
        self._enter()
        self._send_state()

    def _send_frames(self, phase: Phase, rows: slice) -> None:
        seconds = np.round(self._seconds[rows] - self._skipped, 6) if self._skipped else self._seconds[rows]
        encode, run = self._encoder.encode, self._run
        frames = zip(seconds.tolist(), as_printed(self._sense(phase, rows)), strict=True)
        self.lines += [encode(Frame(run, phase, time, readings)) for time, readings in frames]

    def _send_state(self) -> None:
        now = self._time(self._row)
        ends = now if self.phase is None or self._ending else self._time(self._limits[self.phase + 1])
        self._send(State(self._run, self.phase, round(now, 6), round(ends, 6), self._fault))

    def _send(self, message: Message) -> None:
        self.lines.append(self._encoder.encode(message))


def as_printed(readings: Floats) -> list[list[float]]:
    """Counts as integers, which is how a board prints them, and twice as quick."""
    with np.errstate(invalid="ignore"):
        counts = readings.astype(np.int64)
    rows: list[list[float]] = (counts if np.array_equal(counts, readings) else readings).tolist()
    return rows
