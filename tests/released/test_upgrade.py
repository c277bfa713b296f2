"""What users stored with release 9838e27 opens whole. 9838e27/make.py tells the simulated lab's history."""

import csv
import hashlib
import io
import json
import lzma
import tarfile
from pathlib import Path

import pytest
from support.daemon import bench, enose, in_process
from support.labs import state

from enose_daemon.drift import ALGORITHM_VERSION
from enose_daemon.features import FINGERPRINT_VERSION
from enose_daemon.simulator import Synthetic
from firmware_protocol import Durations

RELEASE = Path(__file__).with_name("9838e27")
SIMULATED = json.loads((RELEASE / "simulator.json").read_text())
SAID = json.loads(lzma.decompress((RELEASE / "said.json.xz").read_bytes()))
NOTABLE, CLASSES, REFERENCE = SAID["notable"], SIMULATED["classes"], SIMULATED["reference"]
# These keys of an answer tell of today, and were never part of the record.
OF_TODAY = ("calibration_age_s", "calibration_due", "confirmed_label")
EXPORTED = ("purpose", "label", "group", "note", "excluded", "measured_at", "sensors", "features", "exposure_s")


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(RELEASE / "stored.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return tmp_path / "stored"


@pytest.fixture(params=["data folder", "backup"])
def folder(request, stored, tmp_path):
    """Holds data/. The data folder is as a power cut left it, with its last runs in the write-ahead log."""
    if request.param == "data folder":
        return stored
    restored = enose("restore", stored / "backup.db", "--data", tmp_path / "data")
    assert restored.returncode == 0, restored.stderr
    return tmp_path


def on_the_same_board(folder, runs=SIMULATED["runs"], months=SIMULATED["months"]):
    source = Synthetic(**SIMULATED["board"])
    # Each run has noise of its own, chosen by its number.
    for _ in range(runs):
        source.begin(Durations(*SIMULATED["cycle"].values()))
    source.age(months)
    return bench(folder, source, cycle=SIMULATED["cycle"])


def released_part(now, then):
    """`now` without the keys that were added since `then`, at any depth."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: released_part(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [released_part(*pair) for pair in zip(now, then, strict=True)]
    return now


def assert_kept(now, then, but=()):
    then = {key: value for key, value in then.items() if key not in but}
    assert released_part(now, then) == then


def curves_digest(served, run_id):
    curves = served.get(f"/runs/{run_id}/curves")
    frames = [curves[key] for key in ("sensors", "seconds", "phases", "readings")]
    return hashlib.sha256(json.dumps(frames).encode()).hexdigest()


def assert_runs_kept(served):
    listed = {run["id"]: run for run in served.client.runs()}
    assert len(SAID["runs"]) == SIMULATED["runs"]
    for run in SAID["runs"]:
        # The release listed the last answer that a run was given. It is now the first, which is the one issued.
        if issued := SAID["issued"].get(str(run["id"])):
            run = run | {"predicted_label": issued["label"], "predicted_status": issued["status"]}
        assert_kept(listed[run["id"]], run)
        labels = SAID["labels"][str(run["id"])]
        assert released_part(served.get(f"/runs/{run['id']}/labels"), labels) == labels
    assert {run_id: curves_digest(served, run_id) for run_id in SAID["curves"]} == SAID["curves"]


def assert_answers_kept(served):
    assert {answer["status"] for answer in SAID["issued"].values()} == {"ok", "uncertain", "unknown"}
    for run_id, answer in SAID["issued"].items():
        assert_kept(served.get("/predict", run=run_id), answer, but=OF_TODAY)
    exported = served.http.get("/exports/predictions.csv").raise_for_status().content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(exported)))[: len(SAID["predictions"])]
    assert released_part(rows, SAID["predictions"]) == SAID["predictions"]


def answers(served):
    """The label and status for a new sample of each class."""
    runs = [served.measure(smell, strength=SIMULATED["strength"]) for smell in CLASSES]
    return [(answer["label"], answer["status"]) for answer in (served.client.predict(run["id"]) for run in runs)]


def calibrate(served):
    for _ in range(4):
        served.measure(REFERENCE, "reference", SIMULATED["strength"])
    return served.client.calibrate()


def assert_mostly_ok_and_never_wrongly(given):
    ok = [(label, smell) for (label, status), smell in zip(given, CLASSES, strict=True) if status == "ok"]
    assert len(ok) >= len(CLASSES) - 1, given
    assert all(label == smell for label, smell in ok), given


def test_every_run_label_and_curve_is_as_it_was(folder):
    with in_process(folder / "data") as served:
        assert len(list(served.client.runs())) == len(SAID["runs"])
        assert_runs_kept(served)


def test_every_issued_answer_is_as_it_was(folder):
    with in_process(folder / "data") as served:
        assert_answers_kept(served)
        assert_kept(served.get("/predict"), SAID["issued"][str(NOTABLE["latest_sample"])], but=OF_TODAY)


def test_every_model_calibration_and_open_question_is_as_it_was(folder):
    with in_process(folder / "data") as served:
        assert {model["kind"] for model in SAID["models"]} == {"training", "rebuild", "calibration"}
        for model in SAID["models"]:
            assert_kept(served.get(f"/models/{model['model_id']}"), model, but=["in_force"])
        calibrations = served.get("/calibrations")["items"][::-1]
        assert released_part(calibrations, SAID["calibrations"]) == SAID["calibrations"]
        assert [each["outcome"] for each in calibrations] == ["accepted", "refused", "forced", "accepted"]
        for each in calibrations:
            assert each["operator"] in served.http.get(f"/calibrations/{each['id']}/record").raise_for_status().text
        asked = [item["run"]["id"] for item in served.get("/questions")["items"]]
        assert asked == [item["run"]["id"] for item in SAID["questions"]["items"]] != []
        assert_kept(served.get("/array"), SAID["array"])


def test_a_run_that_had_no_answer_gets_one_unless_it_never_finished(stored):
    with in_process(stored / "data") as served:
        first = served.get("/predict", run=NOTABLE["never_answered"])
        assert first["label"] in CLASSES
        assert_kept(served.get("/predict", run=NOTABLE["never_answered"]), first, but=OF_TODAY)
        for ending in ("failed", "cancelled"):
            assert served.http.get("/predict", params={"run": NOTABLE[ending]}).json()["code"] == f"run-{ending}"


def test_the_lab_answers_and_calibrates_with_no_manual_step_and_its_record_stays(folder):
    with on_the_same_board(folder) as served:
        assert_mostly_ok_and_never_wrongly(answers(served))
        features = SAID["runs"][NOTABLE["latest_sample"] - 1]["features"]
        assert served.client.predict_features(features)["label"] == CLASSES[-1]
        served.simulator.source.age(0.5)
        assert calibrate(served)["outcome"] == "accepted"
        assert_mostly_ok_and_never_wrongly(answers(served))
    with in_process(folder / "data") as served:
        assert_runs_kept(served)
        assert_answers_kept(served)


def test_the_model_in_force_is_rebuilt_once_with_todays_algorithm_and_fingerprint(stored):
    for _ in range(2):
        with in_process(stored / "data") as served:
            state(served)
            model = served.get("/status")["model"]
            assert (model["kind"], model["parent_id"]) == ("rebuild", NOTABLE["model_in_force"])
            assert (model["algorithm_version"], model["fingerprint_version"]) == (
                ALGORITHM_VERSION,
                FINGERPRINT_VERSION,
            )
            assert (model["invalid_reason"], served.get("/health")["damaged"]) == (None, [])


@pytest.mark.parametrize("name", ["model-file", "odcm", "fuzzy", "replaced-sensor"])
def test_a_lab_whose_model_came_about_otherwise_goes_on_with_no_manual_step(name, tmp_path):
    with tarfile.open(RELEASE / "others.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    said = json.loads((tmp_path / name / "said.json").read_text())
    with on_the_same_board(tmp_path / name, said["runs"], said["months"]) as served:
        state(served)
        model, before = served.get("/status")["model"], said["status"]["model"]
        assert (model["kind"], model["parent_id"], model["invalid_reason"]) == ("rebuild", before["model_id"], None)
        assert_kept(model, {key: before[key] for key in ("method", "reference", "array_id", "calibrated_at")})
        assert_kept(served.get("/array"), said["array"])
        assert_mostly_ok_and_never_wrongly(answers(served))
        assert calibrate(served)["outcome"] == "accepted"
        assert_mostly_ok_and_never_wrongly(answers(served))
        for run_id, answer in said["issued"].items():
            assert_kept(served.get("/predict", run=run_id), answer, but=OF_TODAY)


def test_a_run_from_before_the_upgrade_can_be_taken_out_of_the_model(stored):
    with on_the_same_board(stored) as served:
        before = state(served)
        served.client.correct(NOTABLE["relabelled"], excluded=True)
        assert state(served) != before
        assert_mostly_ok_and_never_wrongly(answers(served))
        assert_answers_kept(served)


def test_the_old_training_runs_train_a_new_model(stored):
    with on_the_same_board(stored) as served:
        assert sorted(served.client.train(REFERENCE)["classes"]) == sorted(CLASSES)
        # The new model has seen nothing of the six weeks since, so the reference alone may not settle it.
        assert calibrate(served)["outcome"] in ("accepted", "unverified")
        assert [label for label, _ in answers(served)] == CLASSES


def test_the_model_file_starts_another_lab(stored, tmp_path):
    with on_the_same_board(tmp_path) as served:
        model = served.client.upload("/models/import", stored / "model.json")
        assert (model["kind"], model["in_force"], model["reference"]) == ("import", True, REFERENCE)
        assert calibrate(served)["outcome"] == "accepted"
        assert_mostly_ok_and_never_wrongly(answers(served))


def test_the_exported_recordings_import_without_loss(stored, tmp_path):
    done = [run for run in SAID["runs"] if run["state"] == "done"]
    with in_process(tmp_path / "data") as served:
        assert served.client.upload("/imports", stored / "recordings.zip", name="recordings.zip")["added"] == len(done)
        for now, then in zip(list(served.client.runs())[::-1], done, strict=True):
            assert [now[key] for key in EXPORTED] == [then[key] for key in EXPORTED]
            assert now["has_curves"] == then["has_curves"]
            if then["has_curves"]:
                assert curves_digest(served, now["id"]) == SAID["curves"][str(then["id"])]


def test_the_exported_recordings_are_known_to_the_lab_that_they_came_from(stored):
    with in_process(stored / "data") as served:
        assert served.client.upload("/imports", stored / "recordings.zip", name="recordings.zip")["added"] == 0
