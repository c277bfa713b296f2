"""One flipped bit in a stored blob: it is found and named, changes no value in silence, and stops nothing else."""

import shutil
import sqlite3
import zlib
from contextlib import closing, nullcontext
from random import Random

import pytest
from sqlalchemy import LargeBinary
from support.daemon import TEA, bench, enose, in_process
from support.labs import state
from support.rig import wait_until

from enose_daemon.lab.models import registry
from enose_daemon.simulator import Synthetic
from enose_daemon.store import Damage, files
from enose_daemon.store.errors import DamagedBlobs
from enose_daemon.store.tables import Table

SMELLS = (TEA, "beer", "wine")
# Runs 1 to 18 train model 1, and 19 to 21 calibrate it as model 2, which learns from the samples 23 to 27.
TRAINING_RUN, CHECK, SAMPLE, MODEL = 4, 22, 27, 2
REPAIRED = [
    *(Damage(f"runs.{column}", SAMPLE) for column in ("features", "baseline", "conditions", "fingerprint")),
    Damage("checkpoints.state", MODEL),
]
LOST = [
    Damage("curves.frames", SAMPLE),
    Damage("models.state", MODEL),
    Damage("calibrations.moved", 1),
    Damage("checks.moved", CHECK),
    Damage("predictions.features", 6),
]


def board():
    return Synthetic(sensors=8, rate_hz=0.25, conditions=True)


def what_it_says(served):
    routes = (
        "/runs?limit=100",
        "/predict",
        "/exports/features.csv",
        "/exports/predictions.csv",
        f"/models/{MODEL}/file",
    )
    return [served.http.get(route).raise_for_status().text for route in routes]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, bench(tmp_path_factory.mktemp("sound"), board()) as served:
        patch.setattr(registry, "CHECKPOINT_EVERY", 3)
        served.train(SMELLS)
        for _ in range(3):
            served.measure(TEA, "reference")
        served.client.calibrate(force=True)
        served.measure(TEA, "check")
        samples = [served.measure(smell) for smell in (*SMELLS, "beer", "wine")]
        served.client.predict_features(samples[-1]["features"])
        served.said, served.learned = what_it_says(served), state(served)
    return served


@pytest.fixture
def path(sound, tmp_path):
    return shutil.copytree(sound.data, tmp_path / "data") / "enose.db"


def flip(path, damage, bit=51):
    """In place, as a failing card does it. The default is the first double's highest bit of fraction."""
    with closing(sqlite3.connect(path)) as database, database.blobopen(*damage.blob.split("."), damage.row_id) as blob:
        bit %= 8 * len(blob)
        blob[bit // 8] ^= 1 << bit % 8


def execute(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def notices(served):
    return " ".join(served.get("/status")["notices"])


def exported_runs(served, tmp_path):
    (packed := tmp_path / "recordings.zip").write_bytes(served.http.get("/exports/recordings.zip").content)
    with in_process(tmp_path / "other") as other:
        other.client.upload("/imports", packed, name=packed.name)
        return list(other.client.runs())[::-1]


def test_the_cases_here_cover_every_blob_but_the_digests():
    blobs = {
        f"{table.name}.{column.name}"
        for table in Table.metadata.tables.values()
        for column in table.columns
        if isinstance(getattr(column.type, "impl", column.type), LargeBinary) and "digest" not in column.name
    }
    assert blobs == {damage.blob for damage in REPAIRED + LOST}


@pytest.mark.parametrize("damage", REPAIRED + LOST, ids=str)
def test_verify_finds_any_flipped_bit_and_names_its_row(path, damage):
    random = Random(0)
    for bit in (0, -1, 7 * 8, *(random.randrange(2**30) for _ in range(10))):
        flip(path, damage, bit)
        with pytest.raises(DamagedBlobs, match=f"has damage in the .* {damage.row_id}. The rest") as raised:
            files.verify(path)
        assert raised.value.found == [damage]
        flip(path, damage, bit)
    assert files.verify(path)


@pytest.mark.parametrize("damage", REPAIRED, ids=str)
def test_what_can_be_had_again_changes_no_value_and_is_repaired(sound, path, damage):
    flip(path, damage)
    with in_process(path.parent) as served:
        assert (what_it_says(served), state(served)) == (sound.said, sound.learned)
        wait_until(lambda: f"repaired: {damage}" in notices(served))
        assert served.get("/health")["damaged"] == []
    assert files.verify(path)


def test_damage_while_the_daemon_runs_changes_no_value_even_before_it_is_repaired(sound, path):
    with in_process(path.parent) as served:
        served.station.store.on_damage = lambda: None
        flip(path, REPAIRED[0])
        assert what_it_says(served) == sound.said
        assert served.get("/health")["damaged"] == [f"the features of run {SAMPLE}"]


def test_a_damaged_checksum_is_repaired_too(sound, path):
    execute(path, f"UPDATE checksums SET crc32 = crc32 + 1 WHERE blob = 'runs.features' AND row_id = {SAMPLE}")
    with in_process(path.parent) as served:
        assert what_it_says(served) == sound.said
        wait_until(lambda: "repaired" in notices(served))
    assert files.verify(path)


@pytest.mark.parametrize("checksummed", [True, False], ids=["since the upgrade", "before the upgrade"])
def test_a_run_with_damaged_curves_keeps_its_result_and_is_exported_as_features(sound, path, tmp_path, checksummed):
    flip(path, Damage("curves.frames", SAMPLE), 8000)
    if not checksummed:
        with closing(sqlite3.connect(path)) as database, database:
            (packed,) = database.execute(f"SELECT frames FROM curves WHERE run_id = {SAMPLE}").fetchone()
            statement = f"UPDATE checksums SET crc32 = ? WHERE blob = 'curves.frames' AND row_id = {SAMPLE}"
            database.execute(statement, [zlib.crc32(packed)])
    with in_process(path.parent) as served:
        assert what_it_says(served) == sound.said
        refusal = served.http.get(f"/runs/{SAMPLE}/curves")
        assert (refusal.status_code, refusal.json()["code"]) == (409, "damaged")
        assert f"the curves of run {SAMPLE}" in notices(served)
        exported = exported_runs(served, tmp_path)
        assert [run["has_curves"] for run in exported] == [True] * (SAMPLE - 1) + [False]
        assert exported[-1]["features"] == served.client.run(SAMPLE)["features"]


def test_runs_that_are_lost_are_left_out_and_the_lab_goes_on(path, tmp_path):
    for run_id in (TRAINING_RUN, SAMPLE):
        for blob in ("curves.frames", "runs.features", "runs.fingerprint"):
            flip(path, Damage(blob, run_id))
    with bench(tmp_path, board()) as served:
        assert f"the features of run {TRAINING_RUN}" in served.get("/health")["damaged"]
        assert served.client.run(SAMPLE)["features"] == [None] * 8
        assert len(list(served.client.runs())) == SAMPLE
        assert served.client.predict(SAMPLE)["missing_sensors"] == []
        assert served.http.post(f"/runs/{SAMPLE}/rescore", json={}).json()["code"] == "damaged"
        assert len(exported_runs(served, tmp_path)) == SAMPLE - 2
        for route in ("/sensors", "/calibrations/1/record", "/calibrations/1/projection", "/exports/features.csv"):
            assert served.http.get(route).status_code == 200, route

        assert served.get(f"/checks/{served.measure(TEA, 'check')['id']}")["verdict"] == "pass"
        served.client.correct(1, excluded=True)
        state(served)
        assert served.get("/status")["model"]["invalid_reason"] is None
        assert served.client.predict(served.measure("beer")["id"])["label"] == "beer"
        skipped = served.client.train()["report"]["skipped"]
        assert {"reason": "it is damaged on the disk", "runs": 1, "run_ids": [TRAINING_RUN]} in skipped


def test_a_model_whose_state_is_damaged_is_rebuilt_from_its_runs(sound, path):
    for blob in ("models.state", "checkpoints.state"):
        flip(path, Damage(blob, MODEL), 4000)
    with in_process(path.parent) as served:
        assert state(served) == sound.learned
        model = served.get("/status")["model"]
        assert (model["kind"], model["parent_id"], model["invalid_reason"]) == ("rebuild", MODEL, None)
        assert f"the state of model {MODEL}" in notices(served)
        assert served.get(f"/models/{MODEL}")["classes"] == sorted(SMELLS)


def test_a_damaged_model_that_came_from_a_file_stops_only_the_answers_until_it_is_imported_again(path, tmp_path):
    with in_process(path.parent) as served:
        served.client.download(f"/models/{MODEL}/file", file := tmp_path / "model.json")
        imported = served.client.upload("/models/import", file)["model_id"]
    flip(path, Damage("models.state", imported), 4000)
    with bench(tmp_path, board()) as served:
        assert "Import the file again" in notices(served)
        assert served.measure("beer")["state"] == "done"
        assert served.http.get("/predict").json()["code"] == "damaged"
        served.client.upload("/models/import", file)
        assert served.client.predict()["label"] == "beer"
        assert "Import the file again" not in notices(served)


def test_damaged_movements_are_null_and_a_result_stays_as_issued(sound, path):
    for damage in LOST[2:]:
        flip(path, damage)
    with in_process(path.parent) as served:
        assert [each["moved"] for each in served.get("/calibrations/1")["moved"]] == [None] * 8
        assert [each["moved"] for each in served.get(f"/checks/{CHECK}")["moved"]] == [None] * 8
        assert served.http.get("/calibrations/1/record").status_code == 200
        assert what_it_says(served) == sound.said
        assert served.get("/health")["damaged"] == [str(damage) for damage in LOST[2:]]


@pytest.mark.parametrize("running", [False, True])
def test_a_backup_saves_the_rest_names_the_damage_and_keeps_the_earlier_one(path, tmp_path, running):
    earlier, named = tmp_path / "backup.db", f"the curves of run {SAMPLE}"
    files.back_up(path, earlier)
    with in_process(path.parent) if running else nullcontext():
        flip(path, LOST[0])
        done = enose("backup", earlier, "--data", path.parent)
    assert (done.returncode, named in done.stderr) == (1, True)
    assert files.verify(earlier)
    done = enose("verify", damaged := tmp_path / "backup-damaged.db")
    assert (done.returncode, named in done.stderr) == (1, True)
    assert files.restore(damaged, tmp_path / "spare").damage == [LOST[0]]
    assert execute(tmp_path / "spare/enose.db", "SELECT count(*) FROM runs") == [(SAMPLE,)]
