"""A simulated year of default cycles, in one daemon process: python -m benchmarks.year [--runs N] [--seed S]

The sensors age and are calibrated each month, the board is unplugged and reboots, the clock steps, and clients poll.
The power is also cut, but only before memory is first noted and after the last run: a restart would hide a leak.
Exits with an error if a run is lost, or if memory or open files grow.
"""

import argparse
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from random import Random

import psutil

from benchmarks.pi import REFERENCE, Clock, Pi, pi_in, report, require
from enose_daemon.client import Json, Purpose, Refused, Run
from enose_daemon.simulator import BEVERAGES, STRENGTHS
from firmware_protocol import Durations

YEAR_S = 365 * 86400
FAULTS = ("unplugged", "board rebooted", "clock stepped")
CLOCK_STEPS_S = (-3600, 5 * YEAR_S, -5 * YEAR_S, 3600)
POLLED = ("/predict", "/health", "/predict", "/status", "/predict", "/runs", "/predict", "/questions")
POLL_EVERY_S = 0.1
LEVEL_MEMORY = 1.10
# SQLite's pooled connections open as they are first needed, with two files each.
LEVEL_FILES = 8


class Year:
    def __init__(self, pi: Pi, runs: int, seed: int) -> None:
        self.pi, self.runs, self.random, self.clock = pi, runs, Random(seed), Clock(pi)
        self.acknowledged: dict[int, Run] = {}
        self.tally: Counter[str] = Counter()
        self._faults, self._steps = cycle(FAULTS), cycle(CLOCK_STEPS_S)

    def go_on(self, until: int) -> None:
        while (count := len(self.acknowledged)) < until:
            if count // (month := self.runs // 12) > self.tally["calibrations"]:
                self._calibrate()
            else:
                self.pi.source.age(1 / month)
                self._sample(next(self._faults) if count % min(100, month) == 7 else None)

    def cut_the_power(self) -> None:
        self.pi.stop(signal.SIGKILL)
        self.pi.simulator.reboot()
        self.pi.start()
        self.pi.ready()
        self.tally["power cuts"] += 1

    def _measure(self, smell: str, purpose: Purpose, strength: float) -> Run:
        self.clock.step(YEAR_S / self.runs)
        run = self.pi.measure(smell, purpose, strength)
        self.acknowledged[run["id"]] = run
        return run

    def _sample(self, fault: str | None) -> None:
        pi, smell, struck = self.pi, self.random.choice(BEVERAGES), threading.Event()
        if fault:
            act = {"unplugged": pi.simulator.unplug, "board rebooted": pi.simulator.reboot}.get(fault, self._step_clock)
            pi.client.wait_until_free()
            pi.simulator.at(self.random.uniform(1, sum(Durations()) - 5), lambda: (act(), struck.set()))
        run = self._measure(smell, "sample", self.random.choice(STRENGTHS))
        require(run["state"] == "done" or fault in FAULTS[:2], f"run {run['id']} failed: {run['failure']}")
        if run["state"] == "done":
            answer = pi.client.predict()
            require(answer["run_id"] == run["id"], f"run {answer['run_id']} was passed off as run {run['id']}")
            require((answer["calibration_age_s"] or 0) >= 0, "the calibration's age is negative")
            self.tally["answers"] += 1
            self.tally["answers that were right"] += answer["label"] == smell
            if run["id"] % 250 == 0:
                self.acknowledged[run["id"]] = pi.client.correct(run["id"], label=smell)
        else:
            self.tally["runs cut short, and stored as failed"] += 1
        if fault:
            require(struck.wait(60), f"the fault never happened: {fault}")
            pi.client.wait_until_free()
            if fault == "unplugged":
                pi.simulator.replug()
            pi.ready()
            self.tally[f"times {fault}"] += 1

    def _step_clock(self) -> None:
        self.clock.step(next(self._steps))

    def _calibrate(self) -> None:
        for _ in range(4):
            self._measure(REFERENCE, "reference", 0.25)
        self.pi.client.calibrate(force=True)
        self.tally["calibrations"] += 1

    @contextmanager
    def polled(self) -> Iterator[None]:
        stop, client = threading.Event(), self.pi.client

        def poll() -> None:
            for count, path in enumerate(cycle(POLLED)):
                if stop.wait(POLL_EVERY_S):
                    return
                try:
                    client.call("GET", "/sensors" if count % 500 == 0 else path)
                except Refused as refusal:
                    require(refusal.status in (404, 409), f"GET {path} gave {refusal.status}: {refusal}")
                if count % 50 == 0:
                    # A console that is opened, and closed in the middle of its stream.
                    with closing(client.events()) as events:
                        list(islice(events, 2))
                self.tally["polls"] += 1

        with ThreadPoolExecutor() as pool:
            poller = pool.submit(poll)
            try:
                yield
            finally:
                stop.set()
            poller.result()


def year(folder: Path, runs: int, seed: int = 0) -> Json:
    settled = min(1000, runs // 2)
    with pi_in(folder, seed) as pi:
        lab = Year(pi, runs, seed)
        pi.start()
        pi.ready()
        lab.acknowledged = {run["id"]: run for run in pi.train()}
        for until in (settled // 8, settled // 4):
            lab.go_on(until)
            lab.cut_the_power()
        daemon, marks, began = psutil.Process(pi.process.pid), [], time.monotonic()
        for until in [*range(settled, runs, settled), runs]:
            with lab.polled():
                lab.go_on(until)
            pi.ready()
            marks.append((daemon.memory_info().rss / 2**20, daemon.num_fds()))
            seconds = time.monotonic() - began
            print(f"{until} runs, {seconds:.0f} s: {marks[-1][0]:.1f} MiB, {marks[-1][1]} files", file=sys.stderr)
        lab.cut_the_power()
        stored = pi.require_kept(lab.acknowledged)
        require(stored.keys() == lab.acknowledged.keys(), "runs are stored that nobody started")
        pi.stop()
        pi.require_sound()
        pi.require_no_crash()
        memory, files = zip(*marks, strict=True)
        require(max(memory) <= LEVEL_MEMORY * memory[0], f"memory grew: {memory}")
        require(max(files) <= files[0] + LEVEL_FILES, f"open files grew: {files}")
        disk = sum(path.stat().st_size for path in pi.data.rglob("*")) / len(stored)
        raw = round(2 * len(pi.source.board.sensors) * sum(Durations()) * pi.source.board.rate_hz)
    return {
        "runs, none lost": len(stored),
        **lab.tally,
        f"MiB resident after {settled} runs": memory[0],
        "MiB resident at most": max(memory),
        f"open files after {settled} runs": files[0],
        "open files at most": max(files),
        "bytes of disk a run": round(disk),
        "bytes of raw 16-bit samples a run": raw,
        "disk over raw": disk / raw,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30_000, help="120 or more")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(year(Path(scratch), args.runs, args.seed))
