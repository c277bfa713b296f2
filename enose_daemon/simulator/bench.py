"""The thread that runs a virtual board on its pty, at a chosen speed."""

import os
import select
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Self

from enose_daemon.features import Floats
from enose_daemon.simulator.cable import Cable
from enose_daemon.simulator.damage import Damage
from enose_daemon.simulator.firmware import Firmware
from enose_daemon.simulator.printing import Printer
from enose_daemon.simulator.source import Plan, Source
from firmware_protocol import HOST_TIMEOUT_S, Phase

LONGEST_WAIT_S = 0.25


class Bench:
    """`speed` is board seconds for each real one. None is as fast as the host reads, with no frame lost.

    `smelled` holds what the latest runs smelled, and `on_run` is told as each starts.
    """

    def __init__(
        self,
        link: Path,
        source: Source,
        speed: float | None = None,
        *,
        on_run: Callable[[str], None] | None = None,
        host_timeout: float = HOST_TIMEOUT_S,
    ) -> None:
        if speed is not None and not 0 < speed < inf:
            raise ValueError(f"the speed must be a positive number or max, not {speed}")
        self.link, self.source = Path(link), source
        self.smelled: deque[str] = deque(maxlen=1000)
        self._speed, self._on_run, self._host_timeout = speed, on_run, host_timeout
        self._thread = threading.Thread(target=self._serve, name="simulator", daemon=True)
        self._lock = threading.RLock()
        self._stopping = False
        self._cable: Cable | None = None
        self._damage = Damage()
        self._shape: str | None = None
        self._alarms: list[tuple[float, Callable[[], object]]] = []
        self._firmware: Firmware | Printer
        self._boot(0.0)

    def __enter__(self) -> Self:
        self._cable = Cable(self.link)
        self._woken, self._wake = os.pipe()
        for fd in (self._woken, self._wake):
            os.set_blocking(fd, False)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._paused():
            self._stopping = True
        self._thread.join()
        self._unplug()
        os.close(self._woken)
        os.close(self._wake)

    @property
    def phase(self) -> Phase | None:
        """Where the valves stand. None is idle, in clean air."""
        return self._firmware.phase

    @property
    def speed(self) -> float | None:
        return self._speed

    @speed.setter
    def speed(self, speed: float | None) -> None:
        with self._paused():
            self._speed = speed
            if speed and self.phase is not None:
                self._epoch = time.monotonic() - self._firmware.next_frame / speed

    def at(self, seconds: float, action: Callable[[], object]) -> None:
        """Calls `action` once, when this run or the next is that old and the host has read the frames before."""
        with self._paused():
            self._alarms = sorted([*self._alarms, (seconds, action)], key=lambda alarm: alarm[0])

    @contextmanager
    def _paused(self) -> Iterator[None]:
        with self._lock:
            yield
            if self._thread.is_alive():
                with suppress(BlockingIOError):
                    os.write(self._wake, b".")

    def _boot(self, delay: float) -> None:
        self._awake = self._epoch = self._heard = self._active = time.monotonic() + delay
        parts = self.source, self._sense, self._started
        self._firmware = Printer(*parts, self._shape) if self._shape else Firmware(*parts)

    def _unplug(self) -> None:
        if self._cable:
            self._cable.close()
        self._cable = None
        self._boot(0.0)

    def _sense(self, phase: Phase, rows: slice) -> Floats:
        self._active = time.monotonic()
        return self._damage.to_readings(self.source.read(phase, rows))

    def _started(self, plan: Plan) -> None:
        if not self._shape:
            self._epoch = time.monotonic()
            self.source.rest((self._epoch - self._active) * (self._speed or 0))
        self.smelled.append(plan.smell)
        if self._on_run:
            self._on_run(plan.smell)

    def _serve(self) -> None:
        while not self._stopping:
            waiting = select.poll()
            waiting.register(self._woken, select.POLLIN)
            with self._lock:
                wait = self._step(self._cable) if self._cable else inf
                if cable := self._cable:
                    waiting.register(cable.fd, select.POLLIN | (select.POLLOUT if cable.backlog else 0))
            waiting.poll(1000 * min(max(wait, 0), LONGEST_WAIT_S))
            with suppress(BlockingIOError):
                os.read(self._woken, 4096)

    def _step(self, cable: Cable) -> float:
        """Does what is due, and returns the real seconds until more is."""
        firmware, now = self._firmware, time.monotonic()
        commands = self._damage.to_commands(cable.read())
        if now < self._awake:
            cable.flush()
            return self._awake - now
        if isinstance(firmware, Firmware):
            if firmware.receive(commands):
                self._heard = now
            elif now - self._heard > self._host_timeout:
                firmware.stop("host lost")
        alarm = self._alarms[0][0] if self._alarms else inf
        clock = (time.monotonic() - self._epoch) * self._speed if self._speed else inf
        if not cable.backlog or isinstance(firmware, Printer):
            firmware.play(min(clock, alarm - 1e-5))
        # A board that only prints waits for nobody: what finds no room is lost.
        if not cable.backlog or isinstance(firmware, Firmware):
            cable.backlog += self._damage.to_lines(firmware.lines)
        firmware.lines.clear()
        cable.flush()
        # With nobody listening, a real board's lines are lost and its cycle goes on.
        unheard = isinstance(firmware, Firmware) and now - self._heard > self._host_timeout
        if unheard:
            cable.backlog.clear()
        if isinstance(firmware, Firmware) and (cable.backlog or firmware.phase is None):
            return inf
        if firmware.next_frame > clock:
            return (firmware.next_frame - clock) / (self._speed or inf)
        if firmware.next_frame < alarm - 1e-5:
            return 0.0
        if unheard or cable.delivered():
            self._alarms.pop(0)[1]()
        return 0.001
