"""A stand-in for a lab's Pi: `enose serve` as a process that can be killed, on a simulated board."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from enose_daemon import config
from enose_daemon.client import Client, Json, Purpose, Refused, Run
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic
from enose_daemon.store import files

PATIENCE_S = 120
REFERENCE = "pu'erh tea"
T = TypeVar("T")


def require(condition: object, fault: str) -> None:
    if not condition:
        raise AssertionError(fault)


def wait_for(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        require(time.monotonic() < deadline, f"waited in vain for {what}")
        time.sleep(0.005)
    return result


def report(figures: Json) -> None:
    for name, value in figures.items():
        print(f"{value:>14,.{2 if isinstance(value, float) else 0}f}  {name}")


class Pi:
    """Keeps its data, its configuration file and the daemon's log in `folder`."""

    process: "subprocess.Popen[bytes]"
    client: Client
    launcher: Sequence[str] = (sys.executable, "-m", "enose_daemon")

    def __init__(self, folder: Path, simulator: Simulator, source: Synthetic) -> None:
        self.simulator, self.source = simulator, source
        self.data, self.config, self.log = folder / "data", folder / "enose.toml", folder / "daemon.log"
        self.config.write_text("")
        self.environment = {name: value for name, value in os.environ.items() if name != "ENOSE_TOKEN"}
        self._systemd: socket.socket | None = None

    def launch(self, *flags: str) -> None:
        self.stop()
        self._systemd = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._systemd.bind("")
        self._systemd.settimeout(0.1)
        environment = self.environment | {"NOTIFY_SOCKET": f"@{self._systemd.getsockname()[1:].decode()}"}
        places = ["--config", self.config, "--data", self.data, "--serial", self.simulator.link, "--http-port", "0"]
        with self.log.open("a") as log:
            command = [*self.launcher, "serve", *map(str, places), *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def start(self, *flags: str, token: str | None = None) -> None:
        """Returns once the daemon has said that it is ready, as systemd's start does."""
        self.launch(*flags)
        self.client = Client(self.notified("READY=1").split()[-1], token, PATIENCE_S)

    def notified(self, state: str) -> str:
        """The next notification that starts so."""

        def heard() -> str:
            assert self._systemd
            ended = self.process.poll() is not None
            with suppress(TimeoutError):
                told = self._systemd.recv(4096).decode()
                return told if told.startswith(state) else ""
            require(not ended, f"the daemon ended without saying {state}:\n{self.log.read_text()[-2000:]}")
            return ""

        return wait_for(heard, state)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self._systemd:
            self.process.send_signal(how)
            try:
                self.process.wait(PATIENCE_S)
            finally:
                self.process.kill()
                self._systemd.close()
                self._systemd = None

    def ready(self) -> None:
        wait_for(lambda: (now := self.client.status())["instrument"] == "connected" and not now["busy"], "the board")

    def begin(self, smell: str, purpose: Purpose = "sample", strength: float = 0.25) -> Run:
        """As soon as the cleaning before it is over."""
        self.source.present(smell, strength)
        while True:
            try:
                return self.client.start(purpose, None if purpose == "sample" else smell)
            except Refused as refusal:
                if refusal.code != "busy":
                    raise
                self.client.wait_until_free()

    def measure(self, smell: str, purpose: Purpose = "sample", strength: float = 0.25) -> Run:
        return self.client.run(self.begin(smell, purpose, strength)["id"], wait=PATIENCE_S - 10)

    def train(self, beverages: Sequence[str] = BEVERAGES) -> list[Run]:
        runs = [self.measure(smell, "training", strength) for strength in STRENGTHS * 2 for smell in beverages]
        self.client.train(REFERENCE)
        return runs

    def query(self, sql: str) -> list[tuple[object, ...]]:
        with closing(sqlite3.connect(f"{(self.data / config.DATABASE).as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def require_sound(self) -> None:
        require(self.query("PRAGMA integrity_check") == [("ok",)], "the database is damaged")
        require(not self.query("PRAGMA foreign_key_check"), "a row refers to one that is missing")
        require(not (damage := files.damage_in(self.data / config.DATABASE)), f"blobs are damaged: {damage}")
        bare = self.query("SELECT id FROM runs WHERE state = 'done' AND id NOT IN (SELECT run_id FROM curves)")
        require(not bare, f"finished runs have no frames: {bare}")

    def require_kept(self, acknowledged: Mapping[int, Mapping[str, object]]) -> dict[int, Run]:
        """Every run stands as a caller last saw it, though a running one may have ended. Returns all stored runs."""
        stored = {run["id"]: run for run in self.client.runs()}
        for run_id, run in acknowledged.items():
            require(run_id in stored, f"run {run_id} is lost")
            fixed = {"purpose", "label", "measured_at"}
            if run["state"] != "running":
                fixed |= {"state", "features"}
            for key in fixed & run.keys():
                require(stored[run_id].get(key) == run.get(key), f"the {key} of run {run_id} has changed")
        return stored

    def require_no_crash(self) -> None:
        log = self.log.read_text()
        require("Traceback" not in log, f"the daemon logged a fault:\n{log[log.find('Traceback') :][:6000]}")


@contextmanager
def pi_in(folder: Path, seed: int = 0) -> Iterator[Pi]:
    """The board is plugged in, and the daemon not yet started."""
    source = Synthetic(seed)
    with Simulator(folder / "board", source) as simulator:
        pi = Pi(folder, simulator, source)
        try:
            yield pi
        finally:
            pi.stop()


class Clock:
    """The wall clock of a Pi's daemon, from its next start on. Needs a C compiler."""

    def __init__(self, pi: Pi) -> None:
        library, self._file, self._offset = pi.log.with_name("clock.so"), pi.log.with_name("clock"), 0.0
        source = Path(__file__).with_name("clock.c")
        subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        self._file.write_bytes(bytes(8))
        pi.environment |= {"LD_PRELOAD": str(library), "CLOCK_OFFSET_FILE": str(self._file)}

    def step(self, seconds: float) -> None:
        self._offset += seconds
        with self._file.open("r+b") as file:
            file.write(round(self._offset).to_bytes(8, sys.byteorder, signed=True))
