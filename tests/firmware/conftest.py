import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import serial
from support.rig import wait_until

import firmware_protocol
from firmware_protocol import Decoder, Encoder, Frame, Hello, Phase, State

SKETCH = Path(firmware_protocol.__file__).parent / "arduino" / "enose"
# The sample valve, the purge valve and the pump's duty.
FLOWS = {"0 0 0": None, "0 0 64": Phase.BASELINE, "1 0 64": Phase.TEST, "0 1 255": Phase.CLEAN}


class Mega:
    """The sketch under simavr. As on a Simulator, `link` is its port and `phase` is where its valves stand."""

    def __init__(self, process):
        self._process = process
        self.link = Path(process.stdout.readline().strip())
        self.flows = [None]
        # The first report comes once the sketch is listening.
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

    def hang(self):
        print("h", file=self._process.stdin, flush=True)


@pytest.fixture(scope="session")
def mega(need, tmp_path_factory):
    """Call it with a speed, for a context manager that gives a Mega."""
    tools = all(map(shutil.which, ("avr-gcc", "cc", "make")))
    files = all(Path(path).exists() for path in ("/usr/share/arduino/Arduino.mk", "/usr/include/simavr/sim_avr.h"))
    need(tools and files, "the AVR tools are not installed: docs/firmware.md lists their packages")
    built = tmp_path_factory.mktemp("firmware")
    subprocess.run(["make", "-s", "-C", SKETCH, f"OBJDIR={built}", "TARGET=enose"], check=True)
    harness = Path(__file__).with_name("mega.c")
    subprocess.run(
        ["cc", "-O2", "-I/usr/include/simavr", harness, "-o", built / "mega", "-lsimavr", "-lutil"], check=True
    )

    @contextmanager
    def running(speed):
        command = [built / "mega", built / "enose.elf", str(speed)]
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

    def to(board):
        ports.append(serial.Serial(str(board.link), 115200, timeout=0))
        return Host(ports[-1])

    yield to
    for port in ports:
        port.close()
