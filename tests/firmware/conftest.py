import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import serial
from support.rig import wait_until

import firmware_protocol
from firmware_protocol import Boot, Decoder, Encoder, Frame, Hello, Phase, State

SKETCH = Path(firmware_protocol.__file__).parent / "arduino" / "enose"
BOOTLOADER = Path("/usr/share/arduino/hardware/arduino/avr/bootloaders/stk500v2/stk500boot_v2_mega2560.hex")
# The sample valve, the purge valve and the pump's duty.
FLOWS = {"0 0 0": None, "0 0 64": Phase.BASELINE, "1 0 64": Phase.TEST, "0 1 255": Phase.CLEAN}


class Mega:
    """The sketch under simavr. As on a Simulator, `link` is its port and `phase` is where its valves stand."""

    def __init__(self, process):
        self._process = process
        self.link = Path(process.stdout.readline().strip())
        self.flows = [None]
        self.clean_mv = 1000 + 50 * np.arange(32)
        self.sample_mv = self.clean_mv + 10 * np.arange(1, 33)
        self.set_sensors(self.clean_mv, self.sample_mv)
        # The first report comes once the processor is running.
        process.stdout.readline()
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self.watcher.start()

    def _watch(self):
        for line in self._process.stdout:
            if (flow := FLOWS.get(line.strip(), line)) != self.phase:
                self.flows.append(flow)

    @property
    def phase(self):
        return self.flows[-1]

    def reboot(self):
        print("r", file=self._process.stdin, flush=True)

    def cut_power(self):
        print("p", file=self._process.stdin, flush=True)

    def set_sensors(self, clean_mv, sample_mv, time_constant_ms=0):
        """With a time constant, the sensors respond gradually and have noise."""
        line = " ".join(f"{number:.1f}" for number in (*clean_mv, *sample_mv, time_constant_ms))
        print("s", line, file=self._process.stdin, flush=True)

    def hang(self):
        print("h", file=self._process.stdin, flush=True)


@pytest.fixture(scope="session")
def sketch(need, tmp_path_factory):
    """Call it with edits of hardware.h, as (old, new), for a copy of the sketch's folder after `make`."""
    tools = all(map(shutil.which, ("avr-gcc", "avrdude", "cc", "make")))
    paths = (BOOTLOADER, "/usr/share/arduino/Arduino.mk", "/usr/include/simavr/sim_avr.h")
    need(tools and all(Path(path).exists() for path in paths), "docs/firmware.md lists the AVR tools that are missing")

    @cache
    def build(*edits):
        folder = shutil.copytree(SKETCH, tmp_path_factory.mktemp("sketch") / "enose")
        hardware = (folder / "hardware.h").read_text()
        for old, new in edits:
            assert old in hardware
            hardware = hardware.replace(old, new)
        (folder / "hardware.h").write_text(hardware)
        subprocess.run(["make", "-s", "-j2"], cwd=folder, check=True)
        return folder

    return build


@pytest.fixture(scope="session")
def mega(sketch, tmp_path_factory):
    """Call it with a speed, or None for the highest, for a context manager that gives a Mega."""
    emulator, source = tmp_path_factory.mktemp("emulator") / "mega", Path(__file__).with_name("mega.c")
    subprocess.run(
        ["cc", "-O2", "-I/usr/include/simavr", source, "-o", emulator, "-lsimavr", "-lutil", "-lm"], check=True
    )

    @contextmanager
    def running(speed, *edits, blank=False):
        command = [emulator, str(speed or 0), BOOTLOADER, *([] if blank else sketch(*edits).glob("build-*/*.hex"))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            board = Mega(process)
            try:
                yield board
            finally:
                process.kill()
                board.watcher.join()

    return running


class Host:
    """A bare host, which says only what a test tells it to."""

    def __init__(self, port):
        self.port, self.decoder, self.encoder = port, Decoder(), Encoder()
        self.heard, self.sequences, self._looked_at = [], [], 0

    @property
    def frames(self):
        return [message for message in self.heard if isinstance(message, Frame)]

    def send(self, command):
        self.port.write(self.encoder.encode(command))

    def expect(self, kind, **fields):
        """The next message of this kind that has these fields."""

        def look():
            for sequence, message in self.decoder.feed(self.port.read(65536)):
                self.sequences.append(sequence)
                self.heard.append(message)
            while self._looked_at < len(self.heard):
                message = self.heard[self._looked_at]
                self._looked_at += 1
                if isinstance(message, kind) and all(getattr(message, name) == fields[name] for name in fields):
                    return message
            return None

        return wait_until(look)

    def ask(self, command):
        self.send(command)
        return self.expect(State)

    def greet(self):
        return self.ask(Hello())


@pytest.fixture
def connect():
    ports = []

    def to(board, wait=True):
        ports.append(serial.Serial(str(board.link), 115200, timeout=0))
        host = Host(ports[-1])
        if wait:
            host.expect(Boot)
        return host

    yield to
    for port in ports:
        port.close()
