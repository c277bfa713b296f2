"""What the speed benchmarks share: simulated runs, a filled lab, and clocks."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.pi import REFERENCE, Pi
from enose_daemon import files
from enose_daemon.features import Floats, extract, fingerprint
from enose_daemon.lab import imports
from enose_daemon.lab.settings import settings_from
from enose_daemon.lab.station import Station
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic
from firmware_protocol import Durations

SMALL, LARGE = (441, 32), (36_000, 128)
ENOSE = str(Path(sys.executable).with_name("enose"))
CLIENTS = 16
POST_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [==[{}]==]
"""


@cache
def recorded(count: int, sensors: int = 32, months: float = 0) -> list[files.ImportedRun]:
    board = Synthetic(sensors=sensors)
    board.age(months)
    made = []
    for label, strength in islice(cycle([(each, share) for share in STRENGTHS for each in BEVERAGES]), count):
        board.present(label, strength)
        made.append(files.ImportedRun(f"{len(made)}.csv", board.board.sensors, board.record(), label=label))
    return made


@cache
def table(count: int, sensors: int = 32, months: float = 0) -> tuple[Floats, np.ndarray]:
    """Simulated features and labels. Past 441 runs they are drawn again, each with noise of its own."""
    runs = recorded(min(count, SMALL[0]), sensors, months)
    rows = np.arange(count) % len(runs)
    x = np.array([extract(run.recording).values for run in runs])[rows]
    return x * np.random.default_rng(0).lognormal(0, 0.002, x.shape), np.array([run.label for run in runs])[rows]


@cache
def fingerprints(count: int, months: float = 0) -> tuple[Floats, np.ndarray]:
    """Of 32 simulated sensors, as the daemon's models take them."""
    runs = recorded(count, months=months)
    x = [fingerprint(run.recording, Durations().test) for run in runs]
    return np.array(x), np.array([run.label for run in runs])


def as_runs(count: int, sensors: int = 32, **columns: object) -> list[files.ImportedRun]:
    like = replace(recorded(1, sensors)[0], recording=None, source="table.csv", **columns)
    return [replace(like, features=row, label=str(label)) for row, label in zip(*table(count, sensors), strict=True)]


def fill(data: Path, runs: list[files.ImportedRun]) -> None:
    with Station(settings_from({"data": data, "serial": "none"})) as station:
        imports.import_runs(station.registry, runs)


@contextmanager
def trained_pi(runs: list[files.ImportedRun], board: Synthetic | None = None, **phases: float) -> Iterator[Pi]:
    """`enose serve` with these runs, a model and one measured sample. With `phases`, its cycle has no cleaning."""
    board = board or Synthetic(sensors=len(runs[0].sensors))
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), board, None) as simulator:
        pi = Pi(Path(folder), simulator, board)
        if phases:
            pi.config.write_text("[cycle]\nclean_s = 0\n" + "".join(f"{key} = {s}\n" for key, s in phases.items()))
        fill(pi.data, runs)
        pi.start()
        try:
            pi.ready()
            pi.client.train(REFERENCE)
            pi.measure("beer")
            pi.ready()
            yield pi
        finally:
            pi.stop()


def exclude_and_rebuild(pi: Pi) -> None:
    pi.client.correct(1, excluded=True)
    next(status for _, status in pi.client.events("status") if status["model"]["kind"] == "rebuild")


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], object], rounds: int = 9) -> list[float]:
    """Median seconds a call. They take turns, so that a busy moment costs each alike."""
    repeats = [max(1, int(0.03 / min(once(work), once(work)))) for work in works]
    turns = [
        [once(lambda: [work() for _ in range(count)]) / count for work, count in zip(works, repeats, strict=True)]  # noqa: B023
        for _ in range(rounds)
    ]
    return medians(turns)


def medians(turns: Iterable[Sequence[float]]) -> list[float]:
    """For each of the things that were measured in every turn."""
    return [median(figures) for figures in zip(*turns, strict=True)]


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def requests_a_second(url: str, seconds: int = 3, body: object = None, clients: int = CLIENTS) -> float:
    """With wrk, from Debian's package of that name: a client in Python would be the slower end. A `body` is POSTed."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        if body is not None:
            script.write(POST_SCRIPT.format(json.dumps(body)))
            script.flush()
        options = [f"--connections={clients}", f"--duration={seconds}s", f"--script={script.name}", "--timeout=30s"]
        printed = subprocess.run(
            ["wrk", "--threads=1", *options, url], check=True, capture_output=True, text=True
        ).stdout
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise RuntimeError(printed)
    return float(re.findall(r"Requests/sec:\s+(\S+)", printed)[0])


def page_times(url: str, pages: Sequence[str]) -> dict[str, float]:
    """Each in a new browser profile, until its last answer has come."""
    from playwright.sync_api import sync_playwright

    times = {}
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        for name in pages:
            with browser.new_page() as page:
                page.goto(f"{url}/#{name}")
                page.wait_for_timeout(3000)
                ends = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.responseEnd)")
                times[f"The console's `#{name}`"] = max(ends) / 1000
    return times


def shown(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
