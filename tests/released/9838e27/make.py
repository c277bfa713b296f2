"""Makes the files beside this one with release 9838e27, from simulated runs.

    python make.py CHECKOUT/.venv/bin/python

The argument is a Python that has that release installed. The files are what users hold, so do not make them again
to get a test to pass.
"""

import csv
import hashlib
import io
import json
import lzma
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
TEA = "pu'erh tea"
CLASSES = ("beer", "liquor", TEA, "green tea")
STRENGTH = 0.25
BOARD = {"seed": 3, "sensors": 8, "rate_hz": 0.25}
CYCLE = {"baseline_s": 120, "test_s": 80, "clean_s": 240}
TABLE = b"label,a,b,c\nred,1,2,3\nred,1.5,2,3\nwhite,4,,6\nwhite,4,5,6.5\n"


class History:
    """One lab's life. `notable` names the runs and models that tests ask about."""

    def __init__(self, folder, simulator):
        self.folder, self.simulator, self.source = folder, simulator, simulator.source
        self.client = None
        self.notable, self.issued = {}, {}

    @contextmanager
    def daemon(self):
        """Ends as a power cut would, with the write-ahead log not folded back."""
        from enose_daemon.client import Client

        settings, lock = self.folder / "enose.toml", self.folder / "data" / "enose.lock"
        settings.write_text("[cycle]\n" + "".join(f"{key} = {value}\n" for key, value in CYCLE.items()))
        lock.unlink(missing_ok=True)
        options = ["--config", settings, "--serial", self.simulator.link, "--data", lock.parent, "--http-port", "0"]
        with subprocess.Popen([sys.executable, "-I", "-m", "enose_daemon", "serve", *options]) as process:
            try:
                wait_until(lambda: lock.exists() and lock.read_text())
                self.client = Client(lock.read_text())
                wait_until(lambda: self.client.health()["instrument"] == "connected")
                yield process
            finally:
                process.kill()

    def measure(self, smell, purpose="sample", label=None, **more):
        self.source.present(smell, STRENGTH)
        run = self.client.measure(purpose, label or (None if purpose == "sample" else smell), **more)
        self.client.wait_until_free()
        return run["id"]

    def samples(self, smells):
        run_ids = []
        for smell in smells:
            run_ids.append(run_id := self.measure(smell))
            self.issued[run_id] = self.client.predict(run_id)
        return run_ids

    def references(self, smell=TEA):
        return [self.measure(smell, "reference", TEA) for _ in range(4)]

    def begin(self):
        self.notable["never_answered"] = self.measure("beer", note="before the first model")
        training = [
            self.measure(smell, "training", group=f"day {day}", operator="day shift")
            for day in range(6)
            for smell in CLASSES
        ]
        self.notable["excluded"] = training[0]
        self.notable["relabelled"] = self.measure("liquor", "training", "beer", group="day 6")
        self.client.train(TEA, operator="day shift")
        self.notable["asked_again"] = self.samples(CLASSES)[1]
        self.client.correct(self.notable["relabelled"], label="liquor", operator="night shift")
        self.client.correct(self.notable["excluded"], excluded=True, note="=cracked vial, 酒", operator="night shift")
        self.samples([*CLASSES, "vinegar"])

    def fail_and_cancel(self):
        self.simulator.at(150, self.simulator.reboot)
        self.notable["failed"] = self.measure("beer")
        wait_until(lambda: self.client.health()["instrument"] == "connected")
        self.simulator.at(150, lambda: setattr(self.simulator, "speed", 1))
        self.notable["cancelled"] = run_id = self.client.start()["id"]
        wait_until(lambda: self.client.status()["phase"] == "test")
        self.client.cancel(run_id)
        self.simulator.speed = None
        self.client.wait_until_free()

    def drift_and_calibrate(self):
        from enose_daemon.client import Refused

        self.source.age(1)
        smells = [*CLASSES] * 2
        truth = dict(zip(self.samples(smells), smells, strict=True))
        asked = [item["run"]["id"] for item in self.client.call("GET", "/questions")["items"]]
        confirmed, dismissed, *_ = (run_id for run_id in asked if run_id in truth)
        self.client.call("POST", f"/questions/{confirmed}", {"label": truth[confirmed], "operator": "day shift"})
        self.client.call("DELETE", f"/questions/{dismissed}")
        self.notable |= {"confirmed": confirmed, "dismissed": dismissed}
        self.references()
        good = self.client.calibrate(operator="day shift")["model_id"]
        self.references("liquor")
        try:
            self.client.calibrate()
        except Refused:
            self.client.calibrate(force=True, operator="night shift")
        self.samples(["beer"])
        again = self.client.predict(self.notable["asked_again"])
        assert again["status"] != self.issued[again["run_id"]]["status"] == "ok"
        self.client.call("POST", f"/models/{good}/activate", {"operator": "day shift"})

    def import_files(self):
        from enose_daemon import files
        from enose_daemon.files.runs import ImportedRun
        from firmware_protocol import Durations

        found = []
        for smell in CLASSES:
            self.source.present(smell, STRENGTH)
            recording = self.source.record(Durations(*CYCLE.values()))
            found.append(ImportedRun(source=smell, sensors=recording.sensors, recording=recording, purpose="sample"))
        with zipfile.ZipFile(packed := self.folder / "earlier.zip", "w") as archive:
            files.write_folder(found, archive)
        run_id = self.client.upload("/imports", packed, name=packed.name, operator="day shift")["first_id"]
        self.issued[run_id] = self.client.predict(run_id)
        (table := self.folder / "table.csv").write_bytes(TABLE)
        self.notable["imported_recording"] = run_id
        self.notable["imported_features"] = self.client.upload("/imports", table, name=table.name)["first_id"]

    def settle(self):
        self.source.age(0.5)
        self.references()
        self.notable["model_in_force"] = self.client.calibrate(operator="day shift")["model_id"]
        last = self.samples(CLASSES * 14)[-1]
        self.client.predict_features(self.client.run(last)["features"])

    def finish(self):
        for run_id, smell in zip(self.samples(CLASSES), CLASSES, strict=True):
            assert (self.issued[run_id]["label"], self.issued[run_id]["status"]) == (smell, "ok"), self.issued[run_id]
        self.notable["latest_sample"] = run_id

    def describe(self):
        """What the release says of it all. None of these calls adds an answer."""

        def get(path):
            return self.client.call("GET", path)

        runs = list(self.client.runs())[::-1]
        self.client.download("/exports/predictions.csv", predictions := self.folder / "predictions.csv")
        return {
            "notable": self.notable,
            "runs": runs,
            "labels": {run["id"]: get(f"/runs/{run['id']}/labels") for run in runs},
            "curves": {run["id"]: digest(get(f"/runs/{run['id']}/curves")) for run in runs if run["has_curves"]},
            "issued": self.issued,
            "predictions": list(csv.DictReader(io.StringIO(predictions.read_text("utf-8-sig")))),
            "models": [get(f"/models/{model['model_id']}") for model in get("/models")["items"][::-1]],
            "calibrations": get("/calibrations")["items"][::-1],
            "questions": get("/questions"),
            "array": get("/array"),
        }


def digest(curves):
    frames = [curves[key] for key in ("sensors", "seconds", "phases", "readings")]
    return hashlib.sha256(json.dumps(frames).encode()).hexdigest()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(folder):
    from enose_daemon.simulator import Simulator, Synthetic

    with Simulator(folder / "board", Synthetic(**BOARD)) as simulator:
        lab = History(folder, simulator)
        with lab.daemon() as process:
            lab.begin()
            lab.fail_and_cancel()
            lab.drift_and_calibrate()
            lab.import_files()
            lab.settle()
            process.terminate()
            process.wait()
        with lab.daemon():
            lab.finish()
            said = lab.describe()
            lab.client.download("/backup", folder / "backup.db")
            lab.client.download(f"/models/{lab.notable['model_in_force']}/file", folder / "model.json")
            lab.client.download("/exports/recordings.zip", folder / "recordings.zip")
    simulated = {"board": BOARD, "months": lab.source.months, "runs": len(said["runs"]), "cycle": CYCLE}
    simulated |= {"classes": CLASSES, "reference": TEA, "strength": STRENGTH}
    (HERE / "simulator.json").write_text(json.dumps(simulated, indent=1) + "\n")
    (HERE / "said.json.xz").write_bytes(lzma.compress(json.dumps(said, indent=1).encode()))
    with tarfile.open(HERE / "stored.tar.xz", "w:xz") as archive:
        for name in ("data", "backup.db", "model.json", "recordings.zip"):
            archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] != "--here":
        os.execv(sys.argv[1], [sys.argv[1], "-I", __file__, "--here"])
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
