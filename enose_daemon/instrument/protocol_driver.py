"""The host's side of the protocol. Every command is repeated until the board's state shows its effect."""

from math import inf

from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.driver import REBOOTED, SILENCE_S, Driver, Interrupted
from enose_daemon.instrument.greeting import BOOT_S, REPEAT_S, Greeting
from enose_daemon.instrument.interface import NotConnected
from firmware_protocol import (
    HOST_TIMEOUT_S,
    MAX_RUN,
    SEQUENCES,
    VERSION,
    Abort,
    Boot,
    Decoder,
    Encoder,
    End,
    Frame,
    Hello,
    Message,
    Phase,
    Ping,
    Start,
    State,
)

PING_S = 1.0
# A board times its host out on its own clock, which runs fast under an emulator.
PING_BOARD_S = HOST_TIMEOUT_S / 3
MAX_STARTS = 40


class ProtocolDriver(Driver):
    closing_command = Encoder().encode(Abort())

    def __init__(self, announced: bool = False) -> None:
        """`announced` says that the board's BOOT has been heard, so that no bootloader is listening."""
        self._decoder, self._encoder, self._announced = Decoder(), Encoder(), announced
        self._greeting: Greeting | None = None
        self._misfits = 0
        self._sequence: int | None = None
        self._heard = False
        self._silent_s = self._wait_s = 0.0
        self._sent: Message | None = None
        self._sent_at = -inf
        self._board_run = 0
        self._follow(None)

    @property
    def dropped_lines(self) -> int:
        return self._decoder.dropped + self._misfits

    def step(self, data: bytes, now: float, cycle: ActiveCycle | None) -> bytes:
        if cycle is not self._cycle:
            self._follow(cycle)
        greeting = self._greeting = self._greeting or Greeting(now, self._announced)
        self._heard = False
        try:
            for sequence, message in self._decoder.feed(data):
                if self.board is None:
                    self.board = greeting.receive(message, now)
                if self.board:
                    self._receive(sequence, message)
        finally:
            self._keep_frames()
        return self._command(now) if self.board else self._greet(greeting, now)

    def _follow(self, cycle: ActiveCycle | None) -> None:
        self._cycle = cycle
        self._run = self._board_run % MAX_RUN + 1
        self._starts = 0
        self._started = False
        self._frames: list[Frame] = []
        self._last = (Phase.BASELINE, -inf)
        self._phase_ends = self._sent_at_board_s = 0.0
        self._missing = 0

    def _greet(self, greeting: Greeting, now: float) -> bytes:
        is_due = now >= greeting.due
        if is_due:
            if greeting.has_failed:
                raise self.silence()
            greeting.note_sent(now)
        if greeting.is_late:
            self.trouble = self.silence()
        self.due = greeting.due
        return self._encoder.encode(Hello()) if is_due else b""

    def _receive(self, sequence: int, message: Message) -> None:
        # Run 0 is the cleaning after a boot, and gives a reboot away if the BOOT itself was lost.
        if isinstance(message, Boot) or (self._started and isinstance(message, Frame | State) and message.run == 0):
            raise Interrupted(REBOOTED)
        if sequence == self._sequence:
            self._misfits += 1
            return
        if self._cycle and self._sequence is not None and (gap := (sequence - self._sequence - 1) % SEQUENCES):
            self.lost_frames += gap
            self._miss(gap)
        self._sequence = sequence
        self._heard = True
        if isinstance(message, Frame):
            self._note_frame(message)
        elif isinstance(message, State):
            self._note_state(message)

    def _note_frame(self, frame: Frame) -> None:
        assert self.board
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
        if state.phase in (Phase.CLEAN, None) and not cycle.only_cleans:
            cycle.finish_test(self._missing)
        cycle.over = state.phase is None

    def _command(self, now: float) -> bytes:
        command = self._wanted()
        if self._heard:
            self._silent_s = 0.0
        elif now >= self.due:
            # The sum of the waits that were asked for, so that a host that was held up blames no board.
            self._silent_s += self._wait_s
            if self._silent_s >= SILENCE_S:
                raise self.silence()
        if command == Ping() and self._heard:
            # A ping follows a line from the board. A board that stops sending may be in its bootloader, and is left
            # alone until it has had time to announce itself.
            self._wait(BOOT_S, now)
            if now - self._sent_at < PING_S and self._last[1] - self._sent_at_board_s < PING_BOARD_S:
                return b""
        elif now < self.due and command in (self._sent, Ping()):
            return b""
        else:
            self._wait(REPEAT_S, now)
        if isinstance(command, Start):
            self._starts += 1
            if self._starts > MAX_STARTS:
                raise NotConnected("the board answers, but does not start the run: check the cable and the firmware")
        self._sent, self._sent_at, self._sent_at_board_s = command, now, max(self._last[1], 0.0)
        return self._encoder.encode(command)

    def _wait(self, seconds: float, now: float) -> None:
        self._wait_s, self.due = seconds, now + seconds

    def _wanted(self) -> Message:
        cycle = self._cycle
        if cycle is None or cycle.over:
            return Ping()
        if not self._started:
            return Start(self._run, cycle.durations)
        if cycle.failure and self.phase is not Phase.CLEAN:
            return Abort()
        return End(self.phase) if self.phase is not None and self.phase in cycle.ending else Ping()

    def silence(self) -> NotConnected:
        """Why the board may not be answering."""
        if self.board:
            return NotConnected(f"the board has been silent for {SILENCE_S:g} s: check its power and its cable")
        if (version := self._decoder.other_version) is not None:
            return NotConnected(
                f"the board speaks protocol version {version}, and this enose version {VERSION}: update the older"
            )
        if self.dropped_lines:
            return NotConnected(
                "the board prints, but does not answer a greeting: the settings do not fit this board",
                "Check the baud rate. If it only prints readings, `enose doctor` proposes the [lines] settings",
            )
        return NotConnected(
            "the board is silent: check its power and its cable", "Check its firmware and the baud rate"
        )
