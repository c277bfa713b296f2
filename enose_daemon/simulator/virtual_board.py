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
from enose_daemon.simulator.faults import Faults
from enose_daemon.simulator.firmware import Firmware
from enose_daemon.simulator.printing import Printer
from enose_daemon.simulator.source import Plan, Source
from firmware_protocol import HOST_TIMEOUT_S, Phase

LONGEST_WAIT_S = 0.25
# A Mega's bootloader listens this long after a reset. Once it has received a byte, it waits this long for another.
BOOTLOADER_S, BOOTLOADER_TIMEOUT_S = 0.84, 5.0


class VirtualBoard:
    """`speed` is board seconds for each real one. None is as fast as the host reads, with no frame lost.

    `smelled` holds what the latest runs smelled, and `on_run` is told as each starts.
    Like an Arduino on USB it is reset when its port is opened, unless `resets_on_open` is false, as on a bare UART.
    """

    def __init__(
        self,
        link: Path,
        source: Source,
        speed: float | None = None,
        *,
        on_run: Callable[[str], None] | None = None,
        host_timeout: float = HOST_TIMEOUT_S,
        resets_on_open: bool = True,
    ) -> None:
        if speed is not None and not 0 < speed < inf:
            raise ValueError(f"the speed must be a positive number or max, not {speed}")
        self.link, self.source = Path(link), source
        self.smelled: deque[str] = deque(maxlen=1000)
        self._speed, self._on_run, self._host_timeout = speed, on_run, host_timeout
        self._resets_on_open = resets_on_open
        self._thread = threading.Thread(target=self._serve, name="simulator", daemon=True)
        self._lock = threading.RLock()
        self._stopping = False
        self._cable: Cable | None = None
        self._faults = Faults()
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

    def _boot(self, delay: float, cleaning_s: float = 0.0) -> None:
        """The board is deaf for `delay` real seconds, and meanwhile runs its bootloader."""
        now = time.monotonic()
        self._deaf_until, self._bootloader_until = now + delay, now + BOOTLOADER_S / (self._speed or inf)
        self._note_start()
        parts = self.source, self._sense, self._started
        self._firmware = Printer(*parts, self._shape) if self._shape else Firmware(*parts, cleaning_s)

    def _reset(self, delay: float) -> None:
        """Unlike a power cut, a reset does not make the firmware forget that the sensors need cleaning."""
        before = self._firmware
        self._boot(delay, before.cleaning_due if isinstance(before, Firmware) else 0.0)

    def _note_start(self) -> None:
        self._awake = self._epoch = self._heard = self._active = max(self._deaf_until, self._bootloader_until)

    def _unplug(self) -> None:
        if self._cable:
            self._cable.close()
        self._cable = None
        self._boot(0.0)

    def _sense(self, phase: Phase, rows: slice) -> Floats:
        self._active = time.monotonic()
        return self._faults.to_readings(self.source.read(phase, rows))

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

    def _obey(self, firmware: Firmware, commands: bytes, cable: Cable, now: float) -> None:
        cable.backlog += self._faults.to_lines(firmware.lines)
        firmware.lines.clear()
        was_idle = firmware.phase is None
        if firmware.receive(commands):
            self._heard = now
        elif now - self._heard > self._host_timeout:
            firmware.stop("host lost")
        if was_idle and firmware.only_cleans:
            self._epoch = now
        # When a host pings is a matter of chance, so in a run the answers do not use up a count of lines to damage.
        if not was_idle:
            cable.backlog += self._faults.to_lines(firmware.lines, counted=False)
            firmware.lines.clear()

    def _step(self, cable: Cable) -> float:
        """Does what is due, and returns the real seconds until more is."""
        opened, received = cable.read()
        if opened and self._resets_on_open:
            cable.backlog.clear()
            self._reset(max(self._deaf_until - time.monotonic(), 0.0))
        firmware, now = self._firmware, time.monotonic()
        commands = self._faults.to_commands(received)
        if commands and now < self._bootloader_until:
            self._bootloader_until = now + BOOTLOADER_TIMEOUT_S / (self._speed or inf)
            self._note_start()
        if now < self._awake:
            cable.flush()
            return self._awake - now
        if isinstance(firmware, Firmware):
            self._obey(firmware, commands, cable, now)
        only_cleans = isinstance(firmware, Firmware) and firmware.only_cleans
        alarm = self._alarms[0][0] if self._alarms and not only_cleans else inf
        clock = (time.monotonic() - self._epoch) * self._speed if self._speed else inf
        if not cable.backlog or isinstance(firmware, Printer):
            firmware.play(min(clock, alarm - 1e-5))
        # A board that only prints waits for nobody: what finds no room is lost.
        if not cable.backlog or isinstance(firmware, Firmware):
            cable.backlog += self._faults.to_lines(firmware.lines)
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
