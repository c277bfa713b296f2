"""How long callers wait during a long job, while a simulated board measures at 100 Hz in real time.

python -m benchmarks.long_jobs [--rows N] [--recordings N]

It fails if a frame is lost, or if a call takes both over 0.25 s and over a tenth of the job's time.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from zipfile import ZipFile

from benchmarks.imports import save_recording
from benchmarks.pi import REFERENCE, Pi, require
from benchmarks.timing import as_runs, once, recorded, row, shown, trained_pi
from enose_daemon import files
from enose_daemon.client import Client
from enose_daemon.files.limits import MAX_RUNS
from enose_daemon.simulator import Synthetic

RATE_HZ, PHASE_S, PAUSE_S = 100, 0.25, 0.05
LONGEST_WAIT_S, LONGEST_SHARE = 0.25, 0.1
LONGEST_JOB_S = 1800
# The runs that the lab has before the import.
FIRST_RUNS = 63
# Nearly the 512 MiB of readings that an import may hold, and nearly the 64 MiB of one file.
RECORDINGS, FRAMES = 2100, 310_000

Job = tuple[str, Callable[[], object]]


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


def jobs(pi: Pi, upload: Path, count: int) -> Iterator[Job]:
    client = Client(pi.client.url, timeout=LONGEST_JOB_S)

    def send(replace: bool) -> None:
        outcome = client.upload("/imports", upload, name=upload.name, replace=replace)
        # One of them was excluded for the rebuild.
        require((outcome["added"], outcome["excluded"]) == (count, count - 1 if replace else 0), f"it gave {outcome}")

    def train() -> None:
        model_id = client.train(REFERENCE)["model_id"]
        require(len(client.call("GET", f"/models/{model_id}")["run_ids"]) > count / 2, "few runs were trained on")

    def until_rebuilt() -> None:
        model = next(now["model"] for _, now in client.events("status") if not now["model"]["invalid_reason"])
        require(model["kind"] == "rebuild", "the model was not rebuilt")

    yield "Importing", partial(send, replace=False)
    yield "Training", train
    last = next(client.runs(limit=1, purpose="training"))["id"]
    yield "Rebuilding", lambda: (client.correct(last, excluded=True), until_rebuilt())
    for path in ("/exports/features.csv", "/exports/runs.xlsx", "/exports/recordings.zip", "/backup"):
        yield f"`GET {path}`", partial(client.download, path, upload.with_name("download"))
    yield "Importing with `--replace`, and its rebuild", lambda: (send(replace=True), until_rebuilt())


def of_runs(pi: Pi, runs: list[files.ImportedRun]) -> Iterator[Job]:
    with ZipFile(upload := pi.data.parent / "runs.zip", "w") as archive:
        files.write_folder(runs, archive)
    return jobs(pi, upload, len(runs))


def of_rows(pi: Pi, count: int) -> Iterator[Job]:
    return of_runs(pi, as_runs(FIRST_RUNS + count)[FIRST_RUNS:])


def of_recordings(pi: Pi, count: int) -> Iterator[Job]:
    yield from of_runs(pi, recorded(FIRST_RUNS + count)[FIRST_RUNS:])
    long = save_recording(pi.data.parent / "long.csv", FRAMES, "%d")
    yield f"Importing one of {FRAMES:,} frames", partial(pi.client.upload, "/imports", long, name=long.name)


def held_up(lab: str, jobs_of: Callable[[Pi, int], Iterator[Job]], count: int) -> Iterator[str]:
    """The jobs during which a call took too long."""
    with trained_pi(as_runs(FIRST_RUNS), Synthetic(rate_hz=RATE_HZ), baseline_s=PHASE_S, test_s=PHASE_S) as pi:
        pi.simulator.speed, sample_id = 1, pi.client.predict()["run_id"]
        for what, job in jobs_of(pi, count):
            took, waits = during(pi, job, sample_id)
            row(f"{count:,} {lab}", what, shown(took), *map(shown, waits), f"{max(waits) / took:.1%}")
            if max(waits) > max(LONGEST_WAIT_S, LONGEST_SHARE * took):
                yield f"{what} ({lab})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=MAX_RUNS, help="of the first lab; 0 leaves it out")
    parser.add_argument("--recordings", type=int, default=RECORDINGS, help="of the second lab; 0 leaves it out")
    args = parser.parse_args()
    row("Lab", "Job", "Its time", "`GET /status`", "`GET /predict`", "`POST /predict`", "`POST /runs`", "Share")
    row(*["---"] * 8)
    labs = ("rows", of_rows, args.rows), ("recordings", of_recordings, args.recordings)
    slow = [job for lab, jobs_of, count in labs if count for job in held_up(lab, jobs_of, count)]
    require(not slow, f"calls waited too long during: {'; '.join(slow)}")
