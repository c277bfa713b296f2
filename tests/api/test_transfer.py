import csv
import io
import zipfile

import pytest
from support.daemon import TEA, in_process
from support.labs import contents, refused

from enose_daemon import files

TABLE = b"label,a,b,c\nx,1,2,3\nx,1,2,3\ny,4,,6\n"
KEPT = ("purpose", "label", "group", "note", "excluded", "measured_at", "sensors", "features", "flags", "exposure_s")


def upload(served, content, **query):
    return served.http.post("/imports", content=content, params=query).raise_for_status().json()


def rows(served, table):
    return list(csv.DictReader(io.StringIO(served.http.get(f"/exports/{table}.csv").text)))


def test_a_preview_stores_nothing_and_a_second_import_adds_nothing(boardless):
    before = contents(boardless)
    assert upload(boardless, TABLE, dry_run=True)["runs"][0]["channels"] == ["a", "b", "c"]
    assert contents(boardless) == before
    assert upload(boardless, TABLE) == {"added": 3, "already_stored": 0, "first_id": 1, "last_id": 3}
    assert upload(boardless, TABLE, name="renamed.csv")["added"] == 0
    assert upload(boardless, TABLE + b"y,7,8,9\n")["added"] == 1
    run = boardless.client.run(3)
    assert (run["purpose"], run["features"], run["flags"]) == (
        "training",
        [4, None, 6],
        [{"flag": "dead", "sensor": "b"}],
    )


def test_an_import_is_all_or_nothing(boardless):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("good.csv", TABLE)
        archive.writestr("bad.csv", b"\xff\xfe\xfd")
    assert "bad.csv" in refused(boardless, 422, "bad-file", "POST", "/imports?name=two.zip", content=packed.getvalue())
    long_label = TABLE + b"z" * 300 + b",7,8,9\n"
    refused(boardless, 422, "bad-file", "POST", "/imports", content=long_label)
    assert list((boardless.data / "scratch").iterdir()) == []


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_past_the_limit_is_refused(boardless, monkeypatch, chunked):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 20)
    response = boardless.http.post("/imports", content=iter([TABLE]) if chunked else TABLE)
    assert (response.status_code, boardless.get("/runs")["items"]) == (413, [])


def test_an_uploads_name_is_only_a_name(boardless):
    upload(boardless, TABLE, name=f"../../{'é' * 150}.csv")
    assert boardless.client.run(1)["source"].startswith("é")
    assert not list(boardless.data.parent.rglob("*.csv"))


def test_an_imported_sample_is_not_taken_for_the_latest_measurement(trained):
    run = trained.measure("beer")
    names, values = ",".join(run["sensors"]), ",".join(["-0.5"] * 32)
    assert upload(trained, f"{names}\n{values}\n".encode(), layout="features")["added"] == 1
    assert trained.client.predict()["run_id"] == run["id"]


def test_exported_recordings_import_again_without_loss(trained, tmp_path):
    trained.simulator.at(250, lambda: trained.simulator.nan_sensor(2))
    last = trained.measure("beer")["id"]
    trained.client.correct(2, label="=1+1", note="two\nlines, 酒", group="-b", excluded=True)
    upload(trained, TABLE)
    archive = trained.http.get("/exports/recordings.zip").content
    assert upload(trained, archive, name="recordings.zip")["added"] == 0
    with in_process(tmp_path / "elsewhere") as other:
        upload(other, archive, name="recordings.zip")
        for there, here in zip(other.client.runs(), trained.client.runs(), strict=True):
            assert [there[key] for key in KEPT] == [here[key] for key in KEPT]
        assert other.get(f"/runs/{last}/curves") == trained.get(f"/runs/{last}/curves")
        assert len(other.client.train(TEA, array_id=1)["run_ids"]) == 62


def test_tables_hold_every_run_and_answer_and_no_formula(trained):
    run = trained.measure("beer")
    trained.client.correct(1, note="=HYPERLINK(1)", group="@x")
    runs, features, predictions = (rows(trained, table) for table in ("runs", "features", "predictions"))
    assert (len(runs), runs[0]["note"], runs[0]["group"]) == (64, "'=HYPERLINK(1)", "'@x")
    assert [float(features[-1][name]) for name in run["sensors"]] == run["features"]
    assert [(row["run_id"], row["label"], row["model_id"]) for row in predictions] == [("64", "beer", "1")]


def test_an_import_with_a_wrong_option_can_be_redone(boardless):
    upload(boardless, TABLE, purpose="sample")
    assert upload(boardless, TABLE, replace=True)["added"] == 3
    assert [run["excluded"] for run in boardless.client.runs()] == [False] * 3 + [True] * 3
    assert boardless.client.train()["run_ids"] == [4, 5, 6]
    assert upload(boardless, TABLE)["added"] == 0
