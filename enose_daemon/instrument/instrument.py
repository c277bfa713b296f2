"""The thread that keeps a board connected and takes it through its cycles."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import ParamSpec

from enose_daemon.features import Recording
from enose_daemon.instrument.cleaning import CleaningDue
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.dividers import DividerSettings
from enose_daemon.instrument.driver import Driver, Interrupted
from enose_daemon.instrument.interface import (
    CANCELLED,
    CONNECTED,
    PROMPTS,
    Action,
    Busy,
    Listener,
    NotConnected,
    Status,
    with_hint,
)
from enose_daemon.instrument.port import Port
from enose_daemon.instrument.print_only_driver import PrintOnlyDriver
from enose_daemon.instrument.protocol_driver import ProtocolDriver
from enose_daemon.instrument.settings import LineSettings
from firmware_protocol import MAX_PHASE_S, Board, Durations, Phase

FIRST_RETRY_S = 0.05
LAST_RETRY_S = 2.0
CLOSE_S = 1.8
STOPPED = "the daemon was stopped"
ACTIONS: dict[Phase, Action] = {Phase.BASELINE: "clean_air", Phase.TEST: "present", Phase.CLEAN: "remove"}

log = logging.getLogger(__name__)
P = ParamSpec("P")


class Instrument:
    """Every method may be called from any thread, the listener's included. `port` is a path or "auto".

    Sensors that an interrupted cycle left exposed are cleaned before the next run. That shows as a busy status in the
    clean phase, and the listener is only told of its end. `cleaning_file` carries the need for it over a restart.
    """

    def __init__(
        self,
        port: str,
        listener: Listener,
        *,
        baud: int = 115200,
        lines: LineSettings | None = None,
        dividers: DividerSettings | None = None,
        cleaning_file: Path | None = None,
    ) -> None:
        self._name, self._listener, self._baud, self._lines = port, listener, baud, lines
        self._dividers, self._cleaning = dividers or DividerSettings(), CleaningDue(cleaning_file)
        self._thread = threading.Thread(target=self._keep_connected, name="instrument", daemon=True)
        self._stopping = threading.Event()
        self._retry_s = FIRST_RETRY_S
        self._reported = 0
        self._tested = False
        # The lock guards the rest.
        self._lock = threading.Lock()
        self._wake: int | None = None
        self._port: Port | None = None
        self._driver = self._new_driver()
        self._connection = "connecting: the board has not answered yet"
        self._hint = ""
        self._board: Board | None = None
        self._cycle: ActiveCycle | None = None
        self._dropped_lines = self._lost_frames = 0

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Leaves the valves on clean air, and returns within 2 s."""
        self._stopping.set()
        self._wake_thread()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(CLOSE_S)
        # Only if the listener is holding the thread up.
        if port := self._port:
            port.write(self._driver.closing_command)

    def status(self) -> Status:
        with self._lock:
            driver, cycle = self._driver, self._cycle
            phase, seconds_left = (driver.phase, driver.seconds_left) if self._board else (None, None)
            if cycle and cycle.only_cleans and phase is not Phase.CLEAN:
                phase, seconds_left = Phase.CLEAN, self._cleaning.seconds
            elif cycle and phase is None and not cycle.frames:
                phase, seconds_left = Phase.BASELINE, cycle.durations.baseline
            action = self._action(phase)
            return Status(
                self._connection,
                self._board,
                busy=cycle is not None or phase is not None,
                phase=phase,
                seconds_left=seconds_left,
                prompt=action and PROMPTS[action],
                dropped_lines=self._dropped_lines + driver.dropped_lines,
                lost_frames=self._lost_frames + driver.lost_frames,
                action=action,
                hint=self._hint,
            )

    def begin(self, durations: Durations) -> None:
        """Returns at once. Raises Busy or NotConnected."""
        if not all(0 <= seconds <= MAX_PHASE_S for seconds in durations):
            raise ValueError(f"each phase must last from 0 to {MAX_PHASE_S:g} s, not {tuple(durations)}")
        with self._lock:
            if self._board is None:
                raise NotConnected(self._connection)
            if self._cycle or self._driver.phase is not None:
                raise Busy("the instrument is busy: wait until its cleaning is over")
            self._cycle = ActiveCycle(self._board.sensors, durations)
        self._wake_thread()

    def end_phase(self, phase: Phase) -> None:
        """Ends that phase early; one that is still to come ends as soon as it has begun."""
        if (cycle := self._cycle) and not cycle.only_cleans:
            cycle.ending.add(phase)
            self._wake_thread()

    def abort(self) -> None:
        """Exposed sensors are still cleaned: the cycle ends as "cancelled" once that is over."""
        if (cycle := self._cycle) and not cycle.only_cleans:
            cycle.fail(CANCELLED)
            self._wake_thread()

    def _wake_thread(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._wake is not None:
                os.write(self._wake, b".")

    def _action(self, phase: Phase | None) -> Action | None:
        if self._lines is None:
            return None
        if phase is None:
            # With the board gone in mid-test, the operator is still holding the sample.
            return "remove" if self._cleaning.seconds and not self._board else None
        return ACTIONS[phase]

    def _new_driver(self, announced: bool = False) -> Driver:
        return PrintOnlyDriver(self._lines) if self._lines else ProtocolDriver(announced)

    def _keep_connected(self) -> None:
        woken, self._wake = os.pipe()
        for fd in (woken, self._wake):
            os.set_blocking(fd, False)
        while not self._stopping.is_set():
            try:
                with closing(Port(self._name, self._baud)) as port:
                    self._use(port, woken)
            except NotConnected as reason:
                self._disconnect(reason)
            except Exception as error:
                log.exception("The connection to the board failed")
                self._disconnect(NotConnected("the connection failed: the log says why", repr(error)))
            self._stopping.wait(self._retry_s)
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
        self._disconnect(NotConnected(STOPPED))
        with self._lock:
            os.close(woken)
            os.close(self._wake)
            self._wake = None

    def _use(self, port: Port, woken: int) -> None:
        self._port = port
        try:
            while not self._stopping.is_set():
                try:
                    self._exchange(port, woken)
                except Interrupted as reason:
                    self._disconnect(reason)
        finally:
            if self._board:
                port.write(self._driver.closing_command)
            self._port = None

    def _exchange(self, port: Port, woken: int) -> None:
        driver = self._driver
        data = port.read(driver.due - time.monotonic(), woken)
        with suppress(BlockingIOError):
            os.read(woken, 4096)
        cycle, phase_before = self._cycle, driver.phase
        port.write(driver.step(data, time.monotonic(), cycle))
        if driver.board and not self._board:
            self._connect(self._dividers.describe(driver.board), port.name)
        elif not driver.board and driver.trouble:
            self._explain(driver.trouble)
        if cycle:
            self._note_exposure(cycle)
            self._report(cycle)
        elif phase_before is Phase.CLEAN and driver.phase is None:
            # The board has finished a cleaning that it remembered by itself.
            self._cleaning.update(0.0)
            _notify(self._listener.status_changed)

    def _connect(self, board: Board, port: str) -> None:
        log.info("Connected to %r on %s: %d channels", board.model, port, len(board.sensors))
        _notify(self._listener.connected, board)
        with self._lock:
            self._board, self._connection, self._hint, self._retry_s = board, CONNECTED, "", FIRST_RETRY_S
            if self._cleaning.seconds and self._driver.phase is None:
                log.info("Cleaning for %.0f s first: the last cycle was interrupted", self._cleaning.seconds)
                self._cycle = ActiveCycle(board.sensors, Durations(0, 0, self._cleaning.seconds), only_cleans=True)
                self._driver.due = 0.0
        _notify(self._listener.status_changed)

    def _note_exposure(self, cycle: ActiveCycle) -> None:
        driver = self._driver
        if cycle.over:
            self._cleaning.update(0.0)
        elif driver.phase in (Phase.TEST, Phase.CLEAN):
            if not self._cleaning.seconds:
                self._cleaning.update(cycle.durations.clean)
            if driver.phase is Phase.CLEAN and driver.seconds_left:
                self._cleaning.update(min(driver.seconds_left, MAX_PHASE_S))

    def _explain(self, reason: NotConnected) -> None:
        if str(reason) != self._connection:
            level = logging.INFO if str(reason) == STOPPED else logging.WARNING
            log.log(level, "Not connected: %s", with_hint(str(reason), reason.hint))
        with self._lock:
            self._board, self._connection, self._hint = None, str(reason), reason.hint

    def _disconnect(self, reason: NotConnected) -> None:
        board = self._board
        if cycle := self._cycle:
            self._note_exposure(cycle)
        self._explain(reason)
        with self._lock:
            cycle = self._cycle
            self._dropped_lines += self._driver.dropped_lines
            self._lost_frames += self._driver.lost_frames
            self._driver = self._new_driver(announced=isinstance(reason, Interrupted))
        if cycle:
            if not cycle.over:
                cycle.fail(str(reason))
            cycle.over = True
            self._report(cycle)
        if board:
            _notify(self._listener.disconnected, str(reason))

    def _report(self, cycle: ActiveCycle) -> None:
        recording = cycle.recording
        if cycle.whole and not self._tested:
            self._tested = True
            measured = recording.rows(slice(len(recording) - len(recording.during(Phase.CLEAN))))
            self._report_progress(measured)
            if not cycle.cancelled:
                _notify(self._listener.tested, measured)
        self._report_progress(recording)
        if cycle.over:
            with self._lock:
                self._cycle, self._reported, self._tested = None, 0, False
            if cycle.only_cleans:
                _notify(self._listener.status_changed)
            else:
                _notify(self._listener.ended, recording, cycle.failure)

    def _report_progress(self, recording: Recording) -> None:
        if len(recording) > self._reported:
            self._reported = len(recording)
            _notify(self._listener.progressed, recording)


def _notify(method: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
    try:
        method(*args, **kwargs)
    except Exception:
        log.exception("The instrument's listener failed")
