"""SIGKILL at random moments of the lab's work: python -m benchmarks.kills [--kills N] [--seed S]

The work is measuring, training, calibrating, and correcting with its rebuild. After each kill the daemon starts again.
Exits with an error if anything that it had acknowledged is lost or changed, if the database is unsound, or if
an interrupted run is not marked as failed.
"""

import argparse
import json
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from random import Random

from benchmarks.pi import REFERENCE, Pi, pi_in, report, require, wait_for
from enose_daemon.client import Json, Purpose
from enose_daemon.simulator import BEVERAGES


class Operator:
    """Repeats one kind of work until the daemon dies, and notes all that it was told."""

    def __init__(self, pi: Pi, random: Random) -> None:
        self.pi, self.random = pi, random
        self.runs: dict[int, Mapping[str, object]] = {run["id"]: run for run in pi.train()}
        self.models = {1: "training"}
        self.answers: set[tuple[object, ...]] = set()
        self.labels = 0
        self.excluded: dict[int, bool] = {}

    def measuring(self) -> Callable[[], None]:
        return self._sample

    def training(self) -> Callable[[], None]:
        self._measure(self.random.choice(BEVERAGES), "training")
        return lambda: self.models.update({self.pi.client.train()["model_id"]: "training"})

    def calibrating(self) -> Callable[[], None]:
        references = [self._measure(REFERENCE, "reference") for _ in range(2)]
        client = self.pi.client
        return lambda: self.models.update({client.calibrate(force=True, runs=references)["model_id"]: "calibration"})

    def correcting(self) -> Callable[[], None]:
        return self._exclude_or_restore

    def check(self) -> None:
        pi = self.pi
        pi.ready()
        pi.require_sound()
        for run_id, run in pi.require_kept(self.runs).items():
            interrupted = run["state"] == "failed" and "the daemon stopped" in str(run["failure"])
            require(run["state"] == "done" or interrupted, f"run {run_id} is {run['state']}: {run['failure']}")
            self.runs[run_id] = run
        require(
            all(self.runs[key]["excluded"] == value for key, value in self.excluded.items()), "an exclusion is lost"
        )
        wait_for(lambda: pi.client.status()["model"]["invalid_reason"] is None, "the interrupted rebuild")
        require(set(pi.query("SELECT id, kind FROM models")) >= set(self.models.items()), "a model is lost")
        require(pi.client.status()["model"]["model_id"] >= max(self.models), "an older model is back in force")
        require(set(pi.query("SELECT run_id, model_id, label FROM predictions")) >= self.answers, "an answer is lost")
        unrecorded = "SELECT id FROM runs WHERE label NOT IN (SELECT label FROM labels WHERE run_id = runs.id)"
        require(not pi.query(f"{unrecorded} AND label NOT NULL"), "a label is missing from its run's history")

    def _measure(self, smell: str, purpose: Purpose) -> int:
        run = self.pi.begin(smell, purpose)
        self.runs[run["id"]] = run
        self.runs[run["id"]] = self.pi.client.run(run["id"], wait=60)
        return run["id"]

    def _exclude_or_restore(self) -> None:
        """One of the first few training runs, which leaves every class with others."""
        run_id = self.random.randint(1, len(BEVERAGES))
        # Until the correction is acknowledged, either is right.
        excluded = not self.excluded.pop(run_id, False)
        self.excluded[run_id] = self.pi.client.correct(run_id, excluded=excluded)["excluded"]

    def _sample(self) -> None:
        client, smell = self.pi.client, self.random.choice(BEVERAGES)
        run_id = self._measure(smell, "sample")
        answer = client.predict()
        self.answers.add((answer["run_id"], answer["model_id"], answer["label"]))
        # Until the correction is acknowledged, either label is right.
        self.runs[run_id] = {key: value for key, value in self.runs[run_id].items() if key != "label"}
        self.runs[run_id] = client.correct(run_id, label=smell)
        self.labels += 1


def kills(folder: Path, count: int, seed: int = 0) -> Json:
    random, tally = Random(seed), Counter[str]()
    with pi_in(folder, seed) as pi:
        pi.start()
        pi.ready()
        operator = Operator(pi, random)
        kinds = (operator.measuring, operator.training, operator.correcting, operator.calibrating)
        for prepare in islice(cycle(kinds), count):
            work, began = prepare(), time.monotonic()
            work()
            # Timed by that first go, so that a slow machine is not always killed at the very start of the work.
            killer = threading.Timer(random.uniform(0, 2 * (time.monotonic() - began)), pi.process.kill)
            killer.start()
            # An answer that the kill cut short is not JSON.
            with suppress(ConnectionError, json.JSONDecodeError):
                while True:
                    work()
            killer.join()
            require(pi.process.wait() == -signal.SIGKILL, "the daemon ended by itself")
            # A power cut takes the board down too. Otherwise it is found in the middle of its cycle.
            if random.random() < 0.5:
                pi.simulator.reboot()
            pi.start()
            operator.check()
            tally[f"kills while {prepare.__name__}"] += 1
        pi.require_no_crash()
    return {
        **tally,
        "runs kept": len(operator.runs),
        "of them interrupted, and marked as failed": sum(run["state"] == "failed" for run in operator.runs.values()),
        "labels kept": operator.labels,
        "models kept": len(operator.models),
        "answers kept": len(operator.answers),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(kills(Path(scratch), args.kills, args.seed))
