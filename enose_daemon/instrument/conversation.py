"""The host's side of the protocol. Every command is repeated until the board's state shows its effect."""

from math import inf

from enose_daemon.instrument.cycle import Cycle
from enose_daemon.instrument.driver import REBOOTED, SILENCE_S, Driver, Interrupted
from enose_daemon.instrument.greeting import Description
from enose_daemon.instrument.interface import NotConnected
from firmware_protocol import (
    MAX_RUN,
    SEQUENCES,
    VERSION,
    Abort,
    Boot,
    Channel,
    Decoder,
    Encoder,
    End,
    Frame,
    Hello,
    Identity,
    Message,
    Phase,
    Ping,
    Start,
    State,
)

PING_S = 1.0
REPEAT_S = 0.25
# A board may take long to boot, and opening its port again would start that over.
GREETING_S = 15.0
MAX_STARTS = 40


class Conversation(Driver):
    farewell = Encoder().encode(Abort())

    def __init__(self) -> None:
        self._decoder, self._encoder, self._description = Decoder(), Encoder(), Description()
        self._misfits = 0
        self._sequence: int | None = None
        self._waited = 0.0
        self._sent: Message | None = None
        self._board_run = 0
        self._follow(None)

    @property
    def dropped_lines(self) -> int:
        return self._decoder.dropped + self._misfits

    def step(self, data: bytes, now: float, cycle: Cycle | None) -> bytes:
        if cycle is not self._cycle:
            self._follow(cycle)
        try:
            for sequence, message in self._decoder.feed(data):
                if self.board is None:
                    self._greet(message, now)
                else:
                    self._receive(sequence, message)
        finally:
            self._keep_frames()
        return self._command(now)

    def _follow(self, cycle: Cycle | None) -> None:
        self._cycle = cycle
        self._run = self._board_run % MAX_RUN + 1
        self._starts = 0
        self._started = False
        self._frames: list[Frame] = []
        self._last = (Phase.BASELINE, -inf)
        self._phase_ends = 0.0
        self._missing = 0

    def _greet(self, message: Message, now: float) -> None:
        match message:
            case Boot():
                self._description, self.due = Description(), now
            case Identity() | Channel():
                self._description.add(message)
                # A long description on a slow line must not be asked for again while it is still arriving.
                self.due = now + REPEAT_S
            case State():
                self.board = self._description.board()
                if self.board:
                    self._waited = 0.0
                    self._note_state(message)

    def _receive(self, sequence: int, message: Message) -> None:
        if isinstance(message, Boot):
            raise Interrupted(REBOOTED)
        if sequence == self._sequence:
            self._misfits += 1
            return
        if self._cycle and self._sequence is not None and (gap := (sequence - self._sequence - 1) % SEQUENCES):
            self.lost_frames += gap
            self._miss(gap)
        self._sequence = sequence
        if isinstance(message, Frame):
            self._note_frame(message)
        elif isinstance(message, State):
            self._waited = 0.0
            self._note_state(message)

    def _note_frame(self, frame: Frame) -> None:
        assert self.board
        self._waited = 0.0
        run, phase, seconds, readings = frame
        if not self._cycle or run != self._run:
            return
        if len(readings) != len(self.board.sensors) or phase < self._last[0] or seconds < self._last[1]:
            self._misfits += 1
            self._miss(1)
            return
        if phase is not self.phase:
            # The State that announced this phase was lost. The next one will correct the estimate.
            self.phase, self._phase_ends = phase, seconds + self._cycle.durations[phase]
        if phase is not Phase.CLEAN:
            self._missing = 0
        self._started, self._last = True, (phase, seconds)
        self._frames.append(frame)

    def _miss(self, frames: int) -> None:
        """Counts what was lost since the last frame of the baseline or the test."""
        if self._last[0] is not Phase.CLEAN:
            self._missing += frames

    def _keep_frames(self) -> None:
        if self._cycle and self._frames:
            self._cycle.add(self._frames)
            self.seconds_left = max(self._phase_ends - self._frames[-1].seconds, 0.0)
            self._frames = []

    def _note_state(self, state: State) -> None:
        self._keep_frames()
        self._board_run, self.phase, self._phase_ends = state.run, state.phase, state.phase_ends
        self.seconds_left = None if state.phase is None else max(state.phase_ends - state.seconds, 0.0)
        if not (cycle := self._cycle):
            return
        if state.run != self._run:
            if self._started:
                raise NotConnected("the board is on another run: make sure that no other program writes to its port")
            return
        self._started = True
        if state.fault:
            cycle.fail(f"the board stopped the run: {state.fault}")
        # Only a State can vouch for the test phase: a board that cut it short sends clean frames too.
        if state.phase in (Phase.CLEAN, None):
            cycle.finish_test(self._missing)
        cycle.over = state.phase is None

    def _command(self, now: float) -> bytes:
        command = self._wanted()
        if now < self.due and (command == self._sent or command == Ping()):
            return b""
        # Silence is the sum of the waits after unanswered commands, so a host that was held up blames no board.
        if self._waited >= SILENCE_S:
            self.trouble = self.silence()
            if self.board or self._waited >= GREETING_S:
                raise NotConnected(self.trouble)
        if isinstance(command, Start):
            self._starts += 1
            if self._starts > MAX_STARTS:
                raise NotConnected("the board answers, but does not start the run: check the cable and the firmware")
        wait = PING_S if command == Ping() else REPEAT_S
        self._sent, self._waited, self.due = command, self._waited + wait, now + wait
        return self._encoder.encode(command)

    def _wanted(self) -> Message:
        cycle = self._cycle
        if self.board is None:
            return Hello()
        if cycle is None or cycle.over:
            return Ping()
        if not self._started:
            return Start(self._run, cycle.durations)
        if cycle.failure and self.phase is not Phase.CLEAN:
            return Abort()
        return End(self.phase) if self.phase is not None and self.phase in cycle.ending else Ping()

    def silence(self) -> str:
        """Why the board may not be answering."""
        if self.board:
            return f"the board has been silent for {SILENCE_S:g} s: check its power and its cable"
        if (version := self._decoder.other_version) is not None:
            return f"the board speaks protocol version {version}, and this enose version {VERSION}: update the older"
        if self.dropped_lines:
            return (
                "the board prints, but does not answer a greeting: check the baud rate; "
                "if it only prints readings, `enose doctor` proposes the [lines] settings"
            )
        return "the board is silent: check its power, its firmware and the baud rate"
