"""Makes others.tar.xz with release 9838e27: small simulated labs whose models came about otherwise than in make.py.

    CHECKOUT/.venv/bin/python -I make_others.py

Each is a folder with data/ and said.json. Do not make them again to get a test to pass.
"""

import json
import runpy
import tarfile
import tempfile
from pathlib import Path

from enose_daemon.simulator import Simulator, Synthetic

HERE = Path(__file__).resolve().parent
make = runpy.run_path(HERE / "make.py")
TEA, CLASSES = make["TEA"], make["CLASSES"]


def train(lab, **options):
    for smell in CLASSES * 6:
        lab.measure(smell, "training")
    lab.client.train(TEA, **options)


def calibrate_and_use(lab):
    lab.references()
    lab.client.calibrate(force=True)
    lab.client.correct(lab.samples(CLASSES * 2)[0], label=CLASSES[0])


def from_a_file(lab):
    with tarfile.open(HERE / "stored.tar.xz") as archive:
        archive.extract("model.json", lab.folder, filter="data")
    lab.source.age(1.5)
    lab.client.upload("/models/import", lab.folder / "model.json")
    calibrate_and_use(lab)


def published(lab, method):
    train(lab, method=method)
    lab.source.age(0.5)
    calibrate_and_use(lab)


def replaced_sensor(lab):
    train(lab)
    lab.client.call("POST", "/array", {"replaced": [lab.source.board.sensors[2].name]})
    calibrate_and_use(lab)


HISTORIES = {
    "model-file": from_a_file,
    "odcm": lambda lab: published(lab, "odcm"),
    "fuzzy": lambda lab: published(lab, "fuzzy"),
    "replaced-sensor": replaced_sensor,
}

with tempfile.TemporaryDirectory() as scratch, tarfile.open(HERE / "others.tar.xz", "w:xz") as others:
    for name, history in HISTORIES.items():
        (folder := Path(scratch, name)).mkdir()
        with Simulator(folder / "board", Synthetic(**make["BOARD"])) as simulator:
            lab = make["History"](folder, simulator)
            with lab.daemon() as process:
                history(lab)
                said = {"issued": lab.issued, "status": lab.client.status(), "months": lab.source.months}
                said |= {"runs": len(list(lab.client.runs())), "array": lab.client.call("GET", "/array")}
                process.terminate()
                process.wait()
        (folder / "said.json").write_text(json.dumps(said))
        for part in ("data", "said.json"):
            others.add(folder / part, f"{name}/{part}", filter=make["anonymous"])
