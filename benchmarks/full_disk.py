"""A disk that fills in the middle of a run, and is freed: python -m benchmarks.full_disk [--rounds N] [--limit]

The disk is a small tmpfs, which takes root to mount. With --limit, a file-size limit on the daemon stands in for it.
Exits with an error if a run is lost or falsely stored, the database is unsound, or the daemon does not resume.
"""

import argparse
import resource
import signal
import sqlite3
import subprocess
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from random import Random

from benchmarks.pi import PATIENCE_S, REFERENCE, Pi, pi_in, report, require, wait_for
from enose_daemon import config
from enose_daemon.client import Json, Refused
from enose_daemon.simulator import BEVERAGES
from firmware_protocol import Durations

# Called with the bytes that are to stay free, or with None to free the disk again.
Fill = Callable[[int | None], None]
ROOM = (0, 16384, 0, 4096, 32768, 65536)


@contextmanager
def small_disk(pi: Pi) -> Iterator[Fill]:
    filler = pi.data / "filler"

    def fill(room: int | None) -> None:
        with filler.open("wb", buffering=0) as file:
            with suppress(OSError):
                while room is not None:
                    file.write(bytes(2**20))
            file.truncate(max(file.tell() - (room or 0), 0))

    pi.data.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "enose-test", pi.data], check=True)
    try:
        yield fill
    finally:
        pi.stop()
        subprocess.run(["umount", pi.data], check=True)


@contextmanager
def size_limit(pi: Pi) -> Iterator[Fill]:
    def fill(room: int | None) -> None:
        limit = resource.RLIM_INFINITY if room is None else room
        resource.prlimit(pi.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    yield fill


def fill_within_a_run(pi: Pi, fill: Fill, seconds: float, room: int) -> int:
    full = threading.Event()

    def strike() -> None:
        # Otherwise SQLite would write over its old log, and need no new space for hundreds of commits.
        with closing(sqlite3.connect(pi.data / config.DATABASE, timeout=PATIENCE_S)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        fill(room)
        full.set()

    pi.ready()
    pi.simulator.at(seconds, strike)
    run = pi.begin(REFERENCE)
    require(full.wait(PATIENCE_S), "the disk was never filled")
    return run["id"]


def outcome(call: Callable[[], object]) -> str:
    try:
        call()
    except Refused as refusal:
        require(refusal.status in (409, 507), f"a call got {refusal.status}: {refusal}")
        return f"calls refused with {refusal.status}"
    return "calls answered"


def one_round(pi: Pi, fill: Fill, random: Random, tally: Counter[str], room: int) -> int:
    client, phases = pi.client, Durations()
    run_id = fill_within_a_run(pi, fill, random.uniform(1, sum(phases) - 5 if room else phases.baseline), room)
    if not room:
        wait_for(lambda: pi.simulator.phase is None, "the end of the cycle")
        wait_for(lambda: "disk is full" in client.health()["storage"], "health to tell of the full disk")
        require(client.run(run_id, wait=0.5)["state"] == "running", "a run claims to be stored on a full disk")
        require(outcome(client.train) == "calls refused with 507", "a model claims to be stored on a full disk")
        require(outcome(client.start) != "calls answered", "a run was begun on a full disk")
        tally["runs held in memory until there was room"] += 1
    for call in (
        client.status,
        client.predict,
        client.train,
        lambda: next(client.runs(limit=1)),
        lambda: client.correct(1, note=f"note {random.random()}"),
        lambda: client.download("/backup", pi.log.with_name("backup.db")),
    ):
        tally[outcome(call)] += 1
    fill(None)
    pi.ready()
    wait_for(lambda: client.health()["storage"] == "ok", "health to recover")
    frames = len(client.call("GET", f"/runs/{run_id}/curves")["seconds"])
    require(frames == sum(phases), f"run {run_id} kept only {frames} frames")
    require(client.predict()["run_id"] == run_id, f"run {run_id} has no answer")
    tally["times filled, freed and resumed with no restart"] += 1
    return run_id


def full_disk(folder: Path, rounds: int, really: bool = True, seed: int = 0) -> Json:
    random, tally = Random(seed), Counter[str]()
    with pi_in(folder, seed) as pi, (small_disk if really else size_limit)(pi) as fill:
        pi.start()
        pi.ready()
        runs = pi.train(BEVERAGES[2:5])
        for room in islice(cycle(ROOM), rounds):
            runs.append(pi.client.run(one_round(pi, fill, random, tally, room)))
            pi.require_sound()

        # The power fails within a run while the disk is full, and a caller starts the next the moment that it can.
        waiting = fill_within_a_run(pi, fill, 200, 0)
        pi.process.send_signal(signal.SIGKILL)
        pi.start()
        pi.ready()
        fill(None)
        runs.append(pi.measure(REFERENCE))
        require(runs[-1]["state"] == "done", f"the first run after the disk was freed failed: {runs[-1]['failure']}")
        require(pi.client.run(waiting)["state"] == "failed", "the interrupted run is not marked as failed")
        pi.require_kept({run["id"]: run for run in runs})
        pi.require_sound()
        pi.require_no_crash()
    return {**tally, "runs kept": len(runs)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--limit", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(full_disk(Path(scratch), args.rounds, not args.limit, args.seed))
