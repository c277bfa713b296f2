"""How long callers wait during a long job, while a simulated board measures at 100 Hz in real time.

python -m benchmarks.long_jobs [rows] [recordings]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.pi import REFERENCE, Pi, require
from benchmarks.timing import LARGE, as_runs, exclude_and_rebuild, once, recorded, row, shown, trained_pi
from enose_daemon import files
from enose_daemon.simulator import Synthetic

RATE_HZ, PHASE_S, PAUSE_S = 100, 0.25, 0.05
RECORDINGS = 2100


def during(pi: Pi, job: Callable[[], object], sample_id: int) -> tuple[float, list[float]]:
    """The job's time, and the slowest of each kind of call. Each caller calls again 50 ms after its reply."""
    client, done, started = pi.client, threading.Event(), []
    features = client.run(sample_id)["features"]

    def start_run() -> float:
        client.wait_until_free()
        return once(lambda: started.append(client.start()["id"]))

    def slowest(call: Callable[[], float]) -> float:
        times = [call()]
        while not done.wait(PAUSE_S):
            times.append(call())
        return max(times)

    asks = (client.status, partial(client.predict, sample_id), partial(client.predict_features, features))
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(slowest, call) for call in (*(partial(once, ask) for ask in asks), start_run)]
        try:
            took = once(job)
        finally:
            done.set()
    pi.ready()
    for run_id in started:
        kept = len(client.call("GET", f"/runs/{run_id}/curves")["seconds"])
        require(kept == 2 * PHASE_S * RATE_HZ, f"run {run_id} has {kept} frames")
    require(not client.status()["lost_frames"], "frames were lost")
    return took, [caller.result() for caller in callers]


def measure(lab: str, runs: list[files.ImportedRun]) -> None:
    sensors = len(runs[0].sensors)
    with trained_pi(runs, Synthetic(sensors=sensors, rate_hz=RATE_HZ), baseline_s=PHASE_S, test_s=PHASE_S) as pi:
        pi.simulator.speed, client = 1, pi.client
        sample_id = client.predict()["run_id"]
        jobs = {
            "Training": partial(client.train, REFERENCE),
            "Rebuilding": partial(exclude_and_rebuild, pi),
            **{
                what: partial(client.download, path, Path(pi.data.parent, "download"))
                for what, path in (
                    ("Exporting features.csv", "/exports/features.csv"),
                    ("Exporting runs.xlsx", "/exports/runs.xlsx"),
                    ("Exporting recordings", "/exports/recordings.zip"),
                    ("A backup", "/backup"),
                )
            },
        }
        for what, job in jobs.items():
            took, waits = during(pi, job, sample_id)
            row(f"{what}, {lab}", shown(took), *map(shown, waits))


if __name__ == "__main__":
    labs = {
        "rows": lambda: measure("36,000 rows × 128", as_runs(*LARGE)),
        "recordings": lambda: measure(f"{RECORDINGS:,} recordings × 32", recorded(RECORDINGS)),
    }
    row("Job", "Its time", "`GET /status`", "`GET /predict`", "`POST /predict`", "`POST /runs`")
    row(*["---"] * 6)
    for name in sys.argv[1:] or labs:
        labs[name]()
