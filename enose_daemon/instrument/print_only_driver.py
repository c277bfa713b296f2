"""A board that only prints: the host keeps the time and steps through the phases, and the operator is the valve."""

from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.driver import REBOOTED, SILENCE_S, Driver, Interrupted
from enose_daemon.instrument.frame_reader import FrameReader
from enose_daemon.instrument.interface import NotConnected
from enose_daemon.instrument.settings import LineSettings
from enose_daemon.instrument.splitter import Splitter
from firmware_protocol import Board, Frame, Phase

TICK_S = 0.25
# Lines are timed as they arrive. A delay shorter than this is put down to USB and a busy host, not to lost lines,
JITTER_S = 0.5
# and is made up by frames that are at most this many usual intervals apart.
CATCH_UP = 1.3
GREETING_LINES = 3
GREETING_S = 0.25
SILENT_LINES = 5
HINT = "`enose doctor` shows the lines, and proposes the [lines] settings for them"


class PrintOnlyDriver(Driver):
    def __init__(self, settings: LineSettings) -> None:
        self._settings, self._splitter, self._reader = settings, Splitter(), FrameReader(settings)
        self._cycle: ActiveCycle | None = None
        self._opened: float | None = None
        # On the host's clock: when the first and the latest line came, and the time given to the latest.
        self._first = self._heard = self._stamp = 0.0
        self._lines = 0
        self._began = self._phase_ends = 0.0
        self._frames_before = 0
        self._misfit = ""

    @property
    def dropped_lines(self) -> int:
        return self._splitter.dropped + self._reader.dropped

    def step(self, data: bytes, now: float, cycle: ActiveCycle | None) -> bytes:
        rows = [readings for line in self._splitter.feed(data) if (readings := self._reader.read(line))]
        if self._reader.has_restarted:
            raise Interrupted(REBOOTED)
        times = self._time(len(rows), now)
        self.due = now + (TICK_S if cycle else SILENCE_S / 5)
        if self.board is None:
            self._greet(now)
        elif now - self._heard > max(SILENCE_S, SILENT_LINES * self._interval):
            if misfit := self._reader.misfit():
                raise Interrupted(f"the board's lines have changed, and no longer fit the settings: {misfit}", HINT)
            raise Interrupted("the board has stopped printing readings: check its power and its cable")
        if cycle is not self._cycle:
            self._cycle, self._began = cycle, now
            if cycle:
                self._enter(cycle, Phase.CLEAN if cycle.only_cleans else Phase.BASELINE, now)
        elif cycle and (phase := self.phase) is not None:
            timed = zip(times, rows, strict=True)
            cycle.add([Frame(0, phase, round(t - self._began, 3), values) for t, values in timed if t >= self._began])
            self._advance(cycle, phase, now)
        return b""

    @property
    def _interval(self) -> float:
        return (self._heard - self._first) / max(self._lines - 1, 1)

    def _time(self, count: int, now: float) -> list[float]:
        """Spreads lines that came together over the time since the last."""
        if not count:
            return []
        if not self._lines:
            self._first = self._stamp = now
        step, start = (now - self._stamp) / count, self._stamp
        late = (step - self._interval) * count
        if self.board and late < JITTER_S:
            step = min(step, CATCH_UP * self._interval)
        elif self.phase is not None:
            self.lost_frames += round(late / self._interval)
        self._lines += count if self._lines else 1
        self._heard, self._stamp = now, start + count * step
        return [start + step * (index + 1) for index in range(count)]

    def _greet(self, now: float) -> None:
        self._opened = now if self._opened is None else self._opened
        if self._lines >= GREETING_LINES and self._heard - self._first >= GREETING_S:
            self.board = Board("print-only", self._settings.sensors, float(f"{1 / self._interval:.2g}"))
        elif now - self._opened > SILENCE_S and not self._reader.moments:
            # The first cause stands, or each new line would be a new trouble for the log.
            self._misfit = self._misfit or self._reader.misfit()
            if self._misfit:
                self.trouble = NotConnected(f"the board's lines do not fit the settings: {self._misfit}", HINT)
            else:
                self.trouble = NotConnected(
                    "the board is silent: check its power and its cable",
                    "Check the baud rate, and whether it needs [lines] at all",
                )

    def _advance(self, cycle: ActiveCycle, phase: Phase, now: float) -> None:
        is_due = now >= self._phase_ends or phase in cycle.ending
        if phase is Phase.CLEAN:
            if is_due:
                self._enter(cycle, None, now)
        elif cycle.failure:
            self._enter(cycle, Phase.CLEAN if phase is Phase.TEST else None, now)
        elif is_due and cycle.frames > self._frames_before:
            if phase is Phase.TEST:
                cycle.finish_test(int((now - self._heard - JITTER_S) / self._interval))
            self._enter(cycle, Phase(phase + 1), now)
        if self.phase is not None:
            self.seconds_left = max(self._phase_ends - now, 0.0)

    def _enter(self, cycle: ActiveCycle, phase: Phase | None, now: float) -> None:
        self.phase, self._frames_before, cycle.over = phase, cycle.frames, phase is None
        if phase is None:
            self.seconds_left = None
        else:
            self.seconds_left = cycle.durations[phase]
            self._phase_ends = now + cycle.durations[phase]
