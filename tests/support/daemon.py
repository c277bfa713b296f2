"""The daemon for tests: in this process, or as `enose serve` in its own."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
from support.rig import wait_until

from enose_daemon import config
from enose_daemon.api.server import serving
from enose_daemon.client import Client
from enose_daemon.lab.settings import settings_from
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic

ENOSE = [sys.executable, "-m", "enose_daemon"]
TEA = "pu'erh tea"


class Served:
    """`http` gives raw responses, and `client` raises on a refusal. `simulator` is set by `bench`."""

    def __init__(self, url, data, token=None):
        self.url, self.data, self.client = url, data, Client(url, token, timeout=120)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
        self.simulator = self.station = self.process = None

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def ready(self):
        wait_until(lambda: (status := self.get("/status"))["instrument"] == "connected" and not status["busy"])
        return self

    def measure(self, smell, purpose="sample", strength=0.25, label=None, **details):
        """One whole cycle of the synthetic board."""
        self.simulator.source.present(smell, strength)
        run = self.client.measure(purpose, label or (None if purpose == "sample" else smell), **details)
        self.client.wait_until_free()
        return run

    def train(self, beverages=BEVERAGES, repeats=2, reference=TEA):
        for strength in STRENGTHS * repeats:
            for beverage in beverages:
                self.measure(beverage, "training", strength)
        return self.client.train(reference)


@contextmanager
def in_process(data, serial="none", **settings):
    """`settings` are keys of the configuration file."""
    with serving(settings_from({"data": data, "serial": str(serial), "http_port": 0, **settings})) as daemon:
        served = Served(daemon.url, data, settings.get("token"))
        served.station = daemon.station
        with served.http:
            yield served


@contextmanager
def as_process(data, serial="none", *flags, token=None, **popen):
    """Its output is added to daemon.log beside the data folder."""
    command = [*ENOSE, "serve", "--serial", str(serial), "--data", str(data), "--http-port", "0", *map(str, flags)]
    lock, log = data / config.LOCK, data.parent / "daemon.log"
    stale = lock.stat().st_mtime_ns if lock.exists() else None
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output, **popen) as process:

        def address():
            assert process.poll() is None, log.read_text()
            return lock.exists() and lock.stat().st_mtime_ns != stale and lock.read_text()

        try:
            served = Served(wait_until(address), data, token)
            served.process = process
            with served.http:
                yield served
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def bench(folder, source=None, speed=None, start=in_process, **settings):
    """A simulator and a daemon that is connected to it, with its data in folder/data."""
    with (
        Simulator(folder / "board", source or Synthetic(), speed) as simulator,
        start(folder / "data", simulator.link, **settings) as served,
    ):
        served.simulator = simulator
        yield served.ready()


def enose(*arguments, **options):
    return subprocess.run([*ENOSE, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
