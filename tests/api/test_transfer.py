import csv
import io
import zipfile

import openpyxl
import pytest
from support.daemon import TEA, in_process
from support.labs import contents, refused

from enose_daemon import files
from enose_daemon.files.runs import DETAILS

TABLE = b"label,a,b,c\nx,1,2,3\nx,1,2,3\ny,4,,6\n"
KEPT = (*DETAILS, "sensors", "features", "flags", "exposure_s")


def upload(served, content, **query):
    return served.http.post("/imports", content=content, params=query).raise_for_status().json()


def rows(served, table):
    return list(csv.DictReader(io.StringIO(served.http.get(f"/exports/{table}.csv").text)))


def test_a_preview_stores_nothing_and_a_second_import_adds_nothing(boardless):
    before = contents(boardless)
    assert upload(boardless, TABLE, dry_run=True)["runs"][0]["channels"] == ["a", "b", "c"]
    assert contents(boardless) == before
    assert upload(boardless, TABLE).items() >= {"added": 3, "already_stored": 0, "first_id": 1, "last_id": 3}.items()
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
    last = trained.measure("beer", operator="Ann", sample_id="007", lot="L1", expected="beer")["id"]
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


def test_a_workbook_keeps_text_as_text_and_imports_again(boardless, tmp_path):
    upload(boardless, "label,lot,a,b,c,d\n007,1e5,-0.5,2,1,3\n绿茶,=1+1,0.25,,4,5\n".encode())
    content = boardless.http.get("/exports/features.xlsx").content
    header, *cells = openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows()
    columns = {name.value: [(row[n].value, row[n].data_type) for row in cells] for n, name in enumerate(header)}
    assert (columns["label"], columns["lot"]) == ([("007", "s"), ("绿茶", "s")], [("1e5", "s"), ("=1+1", "s")])
    assert (columns["a"], columns["b"]) == ([(-0.5, "n"), (0.25, "n")], [(2, "n"), (None, "n")])
    with in_process(tmp_path / "elsewhere") as other:
        upload(other, content, name="features.xlsx")
        for there, here in zip(other.client.runs(), boardless.client.runs(), strict=True):
            assert [there[key] for key in KEPT] == [here[key] for key in KEPT]


def test_tables_hold_the_conditions_the_fingerprint_and_the_sample(trained):
    run = trained.measure("beer", sample_id="S1", lot="L1", expected="beer")
    upload(trained, b"label,a,b,Humidity\nx,1,2,40.5\ny,3,4,41\n")
    assert [row["Humidity"] for row in rows(trained, "runs")[-3:]] == ["", "40.5", "41.0"]
    column = run["fingerprint"]["columns"][1]
    assert float(rows(trained, "fingerprints")[-1][f"{run['sensors'][0]}.{column['name']}"]) == column["values"][0]
    (result,) = rows(trained, "predictions")
    assert [result[name] for name in ("assay", "sample_id", "lot", "expected")] == ["default", "S1", "L1", "beer"]


def test_files_come_as_a_form_and_their_folders_give_labels(boardless):
    parts = [
        ("file", ("drinks/绿茶/1.csv", b"a,b\n" + b"10,20\n" * 9)),
        ("file", ("drinks/../beer/1.csv", b"a,b\n" + b"30,40\n" * 9)),
        ("file", ("drinks/.DS_Store", b"\xff")),
        ("file", ("drinks/plot.png", b"")),
    ]
    report = boardless.http.post("/imports?preview=true", files=parts).raise_for_status().json()
    assert (report["added"], report["skipped"]) == (2, ["drinks/plot.png: no readings"])
    assert [(run["label"], run["features"]) for run in boardless.client.runs()] == [
        ("绿茶", [10, 20]),
        ("beer", [30, 40]),
    ]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"no form",
        b'--b\r\nContent-Disposition: form-data; name="label"\r\n\r\ntea\r\n--b--\r\n',
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n' + TABLE,
    ],
    ids=["empty", "no form", "an option as a part", "cut short"],
)
def test_a_form_that_is_not_whole_stores_nothing(boardless, body):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    refused(boardless, 422, "bad-file", "POST", "/imports", content=body, headers=headers)


def test_a_form_with_too_many_files_is_refused(boardless, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    parts = [("file", (f"{n}.csv", TABLE)) for n in range(3)]
    assert "2 files at most" in refused(boardless, 422, "bad-file", "POST", "/imports", files=parts)
