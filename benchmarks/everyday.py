"""How long everything else takes, through each interface, on a small and a large lab of simulated runs.

python -m benchmarks.everyday
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections.abc import Callable
from functools import partial
from zipfile import ZipFile

import numpy as np

from benchmarks.pi import REFERENCE
from benchmarks.timing import (
    ENOSE,
    LARGE,
    SMALL,
    as_runs,
    command,
    exclude_and_rebuild,
    once,
    page_times,
    recorded,
    row,
    shown,
    trained_pi,
)
from enose_daemon import files

PAGES = ("measure", "train", "calibrate", "review", "sensors", "files")


def measure(runs: list[files.ImportedRun], frames: int) -> dict[str, float]:
    with trained_pi(runs) as pi:
        folder, client = pi.data.parent, pi.client
        with ZipFile(folder / "runs.zip", "w") as archive:
            files.write_folder(runs, archive)
        readings = recorded(1)[0].recording.readings
        header = ",".join(f"s{index}" for index in range(readings.shape[1]))
        long = np.repeat(readings, frames // len(readings), axis=0)
        np.savetxt(folder / "one.csv", long, "%d", ",", header=header, comments="")

        def enose(*arguments: object) -> Callable[[], object]:
            return command(ENOSE, *arguments, "--data", pi.data)

        def get(path: str) -> Callable[[], object]:
            return partial(client.call, "GET", path)

        for _ in range(4):
            pi.measure(REFERENCE, "reference")
        pi.ready()
        features = client.run(1)["features"]
        works = {
            "files.read, one recording of 960 and of 96,000 rows": lambda: files.read([folder / "one.csv"]),
            "enose import, with no daemon": command(ENOSE, "import", folder / "runs.zip", "--data", folder / "new"),
            "enose import, of runs that the daemon has": enose("import", folder / "runs.zip"),
            "enose train": enose("train", "--reference", REFERENCE),
            "POST /calibrate": partial(client.calibrate, force=True),
            "POST /predict": partial(client.predict_features, features),
            "enose evaluate": enose("evaluate"),
            "enose export features": enose("export", "features", folder / "features.csv"),
            "enose export recordings": enose("export", "recordings", folder / "recordings.zip"),
            "enose backup": enose("backup", folder / "backup.db"),
            "Excluding a training run, until the model is rebuilt": partial(exclude_and_rebuild, pi),
            "GET /status": get("/status"),
            "GET /runs, a search that finds nothing": get("/runs?search=nothing"),
            "GET /sensors": get("/sensors"),
            "GET /calibrations/1/projection": get("/calibrations/1/projection"),
        }
        return {what: once(work) for what, work in works.items()} | page_times(client.url, PAGES)


if __name__ == "__main__":
    small, large = measure(recorded(SMALL[0]), 960), measure(as_runs(*LARGE), 96_000)
    row("What", "441 recordings × 32 sensors", "36,000 rows × 128 features")
    row(*["---"] * 3)
    for what in small:
        row(what, shown(small[what]), shown(large[what]))
