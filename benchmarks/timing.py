"""What the speed benchmarks share: simulated runs, a filled lab, and clocks."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.pi import REFERENCE, Pi
from enose_daemon import files
from enose_daemon.features import Floats, extract
from enose_daemon.lab import imports
from enose_daemon.lab.settings import settings_from
from enose_daemon.lab.station import Station
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic

SMALL, LARGE = (441, 32), (36_000, 128)
ENOSE = str(Path(sys.executable).with_name("enose"))
CLIENTS = 16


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


def as_runs(count: int, sensors: int = 32, **columns: object) -> list[files.ImportedRun]:
    like = replace(recorded(1, sensors)[0], recording=None, source="table.csv", **columns)
    return [replace(like, features=row, label=str(label)) for row, label in zip(*table(count, sensors), strict=True)]


def fill(data: Path, runs: list[files.ImportedRun]) -> None:
    with Station(settings_from({"data": data, "serial": "none"})) as station:
        imports.import_runs(station.registry, runs)


@contextmanager
def trained_pi(runs: list[files.ImportedRun], board: Synthetic | None = None) -> Iterator[Pi]:
    """`enose serve` with these runs, a model and one measured sample."""
    board = board or Synthetic(sensors=len(runs[0].sensors))
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), board, None) as simulator:
        pi = Pi(Path(folder), simulator, board)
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
    return [median(times) for times in zip(*turns, strict=True)]


def command(*arguments: object) -> Callable[[], object]:
    return lambda: subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def requests_a_second(url: str, seconds: int = 3) -> float:
    """With wrk, from Debian's package of that name: a client in Python would be the slower end."""
    wrk = ["wrk", "--threads=1", f"--connections={CLIENTS}", f"--duration={seconds}s", "--timeout=30s", url]
    printed = subprocess.run(wrk, check=True, capture_output=True, text=True).stdout
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise RuntimeError(printed)
    return float(re.findall(r"Requests/sec:\s+(\S+)", printed)[0])


def shown(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
