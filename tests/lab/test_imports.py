import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support.daemon import enose, in_process
from support.saved_files import save, save_distinct, table

from enose_daemon import config
from enose_daemon.lab import imports

TABLE = "label,a,b,c\n" + "".join(f"{'xy'[n % 2]},{n * 7 % 10}.1,{n * n}.2,{n * 3 % 8}.3\n" for n in range(6))


def upload(served, text, name="runs.csv", **query):
    return served.http.post("/imports", content=text, params={"name": name, **query}).raise_for_status().json()


def counts(report):
    return tuple(report[key] for key in ("added", "already_stored", "excluded", "edits_kept"))


def active(served):
    return [run for run in served.client.runs() if not run["excluded"]][::-1]


@pytest.mark.parametrize(("text", "columns", "runs"), [(TABLE, "a,b", 6), (table(), "MQ3,MQ135", 1)])
@pytest.mark.parametrize("name", ["runs.csv", "renamed.csv"])
def test_a_redo_with_other_columns_replaces_the_runs(boardless, text, columns, runs, name):
    upload(boardless, text)
    assert (
        "imported before with other options"
        in upload(boardless, text, name, columns=columns, dry_run=True)["notices"][0]
    )
    planned = upload(boardless, text, name, columns=columns, replace=True, dry_run=True)
    assert counts(planned) == counts(upload(boardless, text, name, columns=columns, replace=True)) == (runs, 0, runs, 0)
    assert [len(run["sensors"]) for run in active(boardless)] == [2] * runs


def test_every_redo_keeps_what_the_operator_has_done(boardless):
    upload(boardless, TABLE)
    boardless.client.correct(1, label="z")
    boardless.client.correct(2, note="spilt", lot="L7")
    boardless.client.correct(3, excluded=True)
    for options in {"columns": "a,b"}, {"group": "May"}, {}:
        report = upload(boardless, TABLE, replace=True, operator="Ann", **options)
        assert counts(report) == (6, 0, 5, 3)
        assert [(run["label"], run["note"], run["lot"]) for run in active(boardless)] == [
            ("z", "", None),
            ("y", "spilt", "L7"),
            *((label, "", None) for label in "yxy"),
        ]
    (edit,) = boardless.get("/edits", run=6)["items"]
    assert (edit["field"], edit["after"], edit["operator"]) == ("excluded", "true", "Ann")


def test_a_redo_of_a_mended_file_replaces_its_earlier_form(boardless):
    upload(boardless, TABLE)
    boardless.client.correct(6, note="spilt")
    assert counts(upload(boardless, TABLE.replace("25.2", "2.52"), replace=True)) == (6, 0, 6, 1)
    assert [(run["features"][1], run["note"]) for run in active(boardless)][-1] == (2.52, "spilt")


def test_a_redo_finds_runs_that_were_stored_without_their_files_checksum(boardless):
    upload(boardless, TABLE)
    with closing(sqlite3.connect(boardless.data / config.DATABASE)) as database, database:
        database.execute("UPDATE runs SET source_digest = NULL")
    assert counts(upload(boardless, TABLE, columns="a,b", replace=True)) == (6, 0, 6, 0)


def test_a_redo_leaves_another_file_of_the_same_name_alone(boardless):
    upload(boardless, TABLE)
    assert counts(upload(boardless, TABLE.replace(".", "5."), replace=True)) == (6, 0, 0, 0)


def test_edits_that_cannot_be_kept_are_named_beforehand(boardless):
    upload(boardless, TABLE)
    boardless.client.correct(2, note="spilt")
    report = upload(boardless, TABLE, layout="levels", label_column="none", replace=True, dry_run=True)
    assert counts(report) == (1, 0, 6, 0) and "edits of run 2 are not kept" in report["notices"][0]


def test_amounts_teach_a_quantity_assay_and_each_assay_has_its_own_runs(boardless):
    boardless.client.create_assay("strength", "quantity", unit="ppm")
    text = "sample id,concentration,a,b\nS1,10,0.1,0.5\nS2,20,0.2,0.9\nS3,,0.3,0.7\n"
    upload(boardless, text)
    assert upload(boardless, text, assay="strength")["added"] == 3
    assert [(run["assay"], run["purpose"], run["amount"], run["sample_id"]) for run in active(boardless)[3:]] == [
        ("strength", "training", 10, "S1"),
        ("strength", "training", 20, "S2"),
        ("strength", "sample", None, "S3"),
    ]
    assert boardless.http.post("/imports?assay=unknown", content=text).status_code == 404


def test_other_conditions_do_not_make_another_array(boardless):
    upload(boardless, table("time,MQ3,temp,MQ135,TGS2600", "{t},{0},21,{1},{2}"))
    report = upload(boardless, table("time,MQ3,MQ135,TGS2600,RH", "{t},1{0},{1},{2},40"))
    first, second = active(boardless)
    assert first["array_id"] == second["array_id"] and "RH is not stored" in report["notices"][0]
    assert [run["conditions"][0]["value"] for run in (first, second)] == [21, None]


@pytest.fixture
def between_batches(monkeypatch):
    """Calls a function before the third of an import's transactions, each of which takes two runs."""
    monkeypatch.setattr(imports, "BATCH_RUNS", 2)
    original = imports._row

    def install(action):
        def row(plan, place):
            if place == 4:
                action()
            return original(plan, place)

        monkeypatch.setattr(imports, "_row", row)

    return install


def test_a_large_import_is_unseen_until_it_is_whole_and_others_write_meanwhile(trained, between_batches):
    before, seen = trained.get("/training"), {}

    def meanwhile():
        seen["training"], seen["status"] = trained.get("/training"), trained.http.get("/runs/64").status_code
        seen["measured"] = trained.measure("beer")["id"]
        seen["ids"] = [run["id"] for run in trained.get("/runs", limit=2)["items"]]

    between_batches(meanwhile)
    report = upload(trained, TABLE)
    assert (seen["training"], seen["status"], seen["ids"]) == (before, 404, [seen["measured"], 63])
    assert [run["id"] for run in trained.get("/runs", limit=7)["items"]] == [seen["measured"], *range(69, 63, -1)]
    assert (report["first_id"], report["last_id"]) == (64, 69)


def test_a_large_import_that_fails_or_loses_its_power_leaves_nothing(boardless, between_batches, tmp_path):
    def fail():
        shutil.copytree(boardless.data, tmp_path / "cut off")
        raise imports.Invalid("bad-file", "It went wrong.")

    between_batches(fail)
    assert boardless.http.post("/imports", content=TABLE).status_code == 422
    between_batches(lambda: None)
    with in_process(tmp_path / "cut off") as restarted:
        for served in boardless, restarted:
            assert served.get("/runs")["items"] == []
            assert upload(served, TABLE)["last_id"] == 6


def test_the_command_gives_the_same_through_a_daemon_as_without(boardless, tmp_path):
    folder = save(save_distinct(tmp_path / "drinks", "tea/1.csv", 'b"eer/1.csv'), {"tea/bad.csv": "", "plot.png": "x"})
    lone = save(tmp_path, {"table.csv": TABLE}) / "table.csv"
    arguments = ["import", folder, lone, "--bad-files", "skip"]
    direct = enose(*arguments, "--data", tmp_path / "lab")
    assert "Skipped: drinks/tea/bad.csv" in direct.stdout and "8 runs imported" in direct.stdout
    assert enose(*arguments, "--url", boardless.url).stdout == direct.stdout
    again = enose(*arguments, "--data", tmp_path / "lab", "--dry-run", "--replace")
    assert "8 runs would be added; 8 earlier runs would be excluded" in again.stdout
    np.testing.assert_allclose(active(boardless)[0]["features"], [-0.5, -0.3, -0.2], atol=0.01)
