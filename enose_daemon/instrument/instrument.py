"""The thread that keeps a board connected and takes it through its cycles."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import ParamSpec

from enose_daemon.features import Recording
from enose_daemon.instrument.conversation import Conversation
from enose_daemon.instrument.cycle import Cycle
from enose_daemon.instrument.driver import Driver, Interrupted
from enose_daemon.instrument.interface import CANCELLED, CONNECTED, Busy, Listener, NotConnected, Status
from enose_daemon.instrument.port import Port
from enose_daemon.instrument.printout import Printout
from enose_daemon.instrument.settings import LineSettings
from firmware_protocol import MAX_PHASE_S, Board, Durations, Phase

FIRST_RETRY_S = 0.05
LAST_RETRY_S = 2.0
CLOSE_S = 1.8
STOPPED = "the daemon was stopped"

log = logging.getLogger(__name__)
P = ParamSpec("P")


class Instrument:
    """Every method may be called from any thread, the listener's included. `port` is a path or "auto"."""

    def __init__(self, port: str, listener: Listener, *, baud: int = 115200, lines: LineSettings | None = None) -> None:
        self._name, self._listener, self._baud, self._lines = port, listener, baud, lines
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
        self._board: Board | None = None
        self._cycle: Cycle | None = None
        self._dropped_lines = self._lost_frames = 0

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Leaves the valves on clean air, and returns within 2 s."""
        self._stopping.set()
        self._nudge()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(CLOSE_S)
        # Only if the listener is holding the thread up.
        if port := self._port:
            port.write(self._driver.farewell)

    def status(self) -> Status:
        with self._lock:
            driver, cycle = self._driver, self._cycle
            phase, seconds_left = (driver.phase, driver.seconds_left) if self._board else (None, None)
            if cycle and phase is None and not cycle.frames:
                phase, seconds_left = Phase.BASELINE, cycle.durations.baseline
            return Status(
                self._connection,
                self._board,
                busy=cycle is not None or phase is not None,
                phase=phase,
                seconds_left=seconds_left,
                prompt=driver.prompt if self._board else None,
                dropped_lines=self._dropped_lines + driver.dropped_lines,
                lost_frames=self._lost_frames + driver.lost_frames,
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
            self._cycle = Cycle(self._board.sensors, durations)
        self._nudge()

    def end_phase(self, phase: Phase) -> None:
        """Ends that phase early; one that is still to come ends as soon as it has begun."""
        if cycle := self._cycle:
            cycle.ending.add(phase)
            self._nudge()

    def abort(self) -> None:
        """Exposed sensors are still cleaned: the cycle ends as "cancelled" once that is over."""
        if cycle := self._cycle:
            cycle.fail(CANCELLED)
            self._nudge()

    def _nudge(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._wake is not None:
                os.write(self._wake, b".")

    def _new_driver(self) -> Driver:
        return Printout(self._lines) if self._lines else Conversation()

    def _keep_connected(self) -> None:
        woken, self._wake = os.pipe()
        for fd in (woken, self._wake):
            os.set_blocking(fd, False)
        while not self._stopping.is_set():
            try:
                with closing(Port(self._name, self._baud)) as port:
                    self._use(port, woken)
            except NotConnected as reason:
                self._disconnect(str(reason))
            except Exception as error:
                log.exception("The connection to the board failed")
                self._disconnect(f"the connection failed ({error!r}): see the log")
            self._stopping.wait(self._retry_s)
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
        self._disconnect(STOPPED)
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
                    self._disconnect(str(reason))
        finally:
            if self._board:
                port.write(self._driver.farewell)
            self._port = None

    def _exchange(self, port: Port, woken: int) -> None:
        driver = self._driver
        data = port.read(driver.due - time.monotonic(), woken)
        with suppress(BlockingIOError):
            os.read(woken, 4096)
        cycle = self._cycle
        port.write(driver.step(data, time.monotonic(), cycle))
        if driver.board and not self._board:
            log.info("Connected to %r on %s: %d sensors", driver.board.model, port.name, len(driver.board.sensors))
            _tell(self._listener.connected, driver.board)
            with self._lock:
                self._board, self._connection, self._retry_s = driver.board, CONNECTED, FIRST_RETRY_S
        elif not driver.board and driver.trouble:
            self._log_change(driver.trouble)
            self._connection = driver.trouble
        if cycle:
            self._report(cycle)

    def _log_change(self, reason: str) -> None:
        if reason != self._connection:
            log.log(logging.INFO if reason == STOPPED else logging.WARNING, "Not connected: %s", reason)

    def _disconnect(self, reason: str) -> None:
        self._log_change(reason)
        with self._lock:
            board, cycle, self._board, self._connection = self._board, self._cycle, None, reason
            self._dropped_lines += self._driver.dropped_lines
            self._lost_frames += self._driver.lost_frames
            self._driver = self._new_driver()
        if cycle:
            if not cycle.over:
                cycle.fail(reason)
            cycle.over = True
            self._report(cycle)
        if board:
            _tell(self._listener.disconnected, reason)

    def _report(self, cycle: Cycle) -> None:
        recording = cycle.recording
        if cycle.whole and not self._tested:
            self._tested = True
            measured = recording.rows(slice(len(recording) - len(recording.during(Phase.CLEAN))))
            self._report_progress(measured)
            if not cycle.cancelled:
                _tell(self._listener.tested, measured)
        self._report_progress(recording)
        if cycle.over:
            with self._lock:
                self._cycle, self._reported, self._tested = None, 0, False
            _tell(self._listener.ended, recording, cycle.failure)

    def _report_progress(self, recording: Recording) -> None:
        if len(recording) > self._reported:
            self._reported = len(recording)
            _tell(self._listener.progressed, recording)


def _tell(method: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
    try:
        method(*args, **kwargs)
    except Exception:
        log.exception("The instrument's listener failed")
