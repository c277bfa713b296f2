"""Worklists through the pty and HTTP."""

import io
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import openpyxl
import pytest
from support.daemon import TEA, bench
from support.labs import hold, refused, release
from support.rig import wait_until

from enose_daemon.lab.requests import MAX_ROWS
from enose_daemon.simulator import EMPTY


def create(served, **body):
    return served.client.call("POST", "/worklists", body)


def samples(served, *names, **more):
    return create(served, rows=[{"sample_id": name} for name in names], **more)["id"]


def start(served, worklist, number):
    return served.http.post(f"/worklists/{worklist}/rows/{number}/start")


def step(served, worklist, smell, strength=0.25):
    """Measures the next row. Returns the worklist as it then stands."""
    served.simulator.source.present(smell, strength)
    assert start(served, worklist, served.get(f"/worklists/{worklist}")["next"]["number"]).status_code == 202
    served.client.wait_until_free()
    return served.get(f"/worklists/{worklist}")


def rows(served, worklist):
    return served.get(f"/worklists/{worklist}/rows")["items"]


def upload(served, content, file="list.csv", **query):
    return served.http.post("/worklists/import", params={"file": file, **query}, content=content)


def test_a_list_says_what_to_put_in_and_ends_with_each_rows_result(trained):
    listed = [
        {"purpose": "check"},
        {"sample_id": "S-1", "expected": "beer", "replicates": 2, "vial": "A2"},
        {"purpose": "blank"},
        {"sample_id": "S-2", "expected": "beer", "lot": "L8"},
    ]
    worklist, told = create(trained, lot="L7", operator="day shift", rows=listed)["id"], []
    for smell in (TEA, "beer", "beer", EMPTY, "liquor"):
        told.append(trained.get("/status")["worklist"]["next"]["instruction"])
        ended = step(trained, worklist, smell)
    assert told == [
        "Put in pu'erh tea (the check).",
        "Put in sample S-1 of lot L7 (run 1 of 2, vial A2).",
        "Put in sample S-1 of lot L7 (run 2 of 2, vial A2).",
        "Put in a blank.",
        "Put in sample S-2 of lot L8.",
    ]
    assert (ended["state"], ended["done"], ended["next"], ended["lots"]) == ("finished", 5, None, ["L7", "L8"])
    assert trained.get("/status")["worklist"] is None
    check, first, _, blank, last = rows(trained, worklist)
    assert (check["check"]["verdict"], blank["carry_over"]) == ("pass", False)
    assert (first["result"]["verdict"], last["result"]["verdict"]) == ("pass", "fail")
    assert last["result"] == trained.client.predict()
    assert trained.get(f"/runs/{last['run_id']}")["operator"] == "day shift"
    page = trained.get(f"/worklists/{worklist}/rows", since=1, limit=2)
    assert ([row["number"] for row in page["items"]], page["next"]) == ([2, 3], 3)


def test_a_double_tap_or_a_repeated_call_never_measures_the_next_row(trained):
    worklist = samples(trained, "A", "B", "C")
    hold(trained, 10)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: start(trained, worklist, 1), range(4)))
    assert sorted((reply.status_code, reply.json()["id"]) for reply in replies) == [(200, 64)] * 3 + [(202, 64)]
    assert start(trained, worklist, 2).json()["code"] == "busy"
    assert trained.http.post(f"/worklists/{worklist}/rows/1/skip").json()["code"] == "row-measured"
    release(trained)
    late = start(trained, worklist, 1)
    assert (late.status_code, late.json()["id"], trained.get("/runs")["items"][0]["id"]) == (200, 64, 64)
    assert "next is row 2" in refused(trained, 409, "not-next", "POST", f"/worklists/{worklist}/rows/3/start")
    refused(trained, 404, "unknown-row", "POST", f"/worklists/{worklist}/rows/4/start")


def test_a_failed_cancelled_or_excluded_run_comes_up_again(trained):
    worklist = samples(trained, "A", "B")
    trained.simulator.at(250, trained.simulator.reboot)
    assert "Run 64 failed" in step(trained, worklist, "beer")["next"]["remark"]
    trained.ready()
    hold(trained, 10)
    trained.client.cancel(start(trained, worklist, 1).json()["id"])
    release(trained)
    assert trained.get(f"/worklists/{worklist}")["next"]["remark"] == "Run 65 was cancelled."
    assert step(trained, worklist, "beer")["next"]["number"] == 2
    trained.client.call("PATCH", "/runs/66", {"excluded": True})
    assert step(trained, worklist, "beer")["done"] == 1
    assert rows(trained, worklist)[0]["run_ids"] == [64, 65, 66, 67]


def test_a_list_survives_a_restart_in_the_middle_of_a_run(trained_folder):
    with bench(trained_folder) as served:
        worklist = samples(served, "A", "B")
        step(served, worklist, "beer")
        hold(served, 10)
        start(served, worklist, 2)
    with bench(trained_folder) as served:
        waiting = served.get("/status")["worklist"]
        assert (waiting["done"], waiting["next"]["sample_id"]) == (1, "B")
        assert step(served, worklist, "wine")["state"] == "finished"


def test_skipping_and_cancelling_go_on_record(trained):
    first, second = samples(trained, "A", "B"), samples(trained, "C")
    assert trained.get("/status")["worklist"]["id"] == first
    who = {"operator": "night shift", "reason": "vial broke"}
    assert trained.client.call("POST", f"/worklists/{first}/rows/1/skip", who)["next"]["number"] == 2
    assert [rows(trained, first)[0][key] for key in ("state", "skipped_by", "skip_reason")] == [
        "skipped",
        *who.values(),
    ]
    refused(trained, 409, "not-next", "POST", f"/worklists/{first}/rows/1/start")
    ended = trained.client.call("POST", f"/worklists/{first}/cancel", who)
    assert (ended["state"], ended["cancelled_by"], ended["message"], ended["next"]) == (
        "cancelled",
        *who.values(),
        None,
    )
    refused(trained, 409, "worklist-closed", "POST", f"/worklists/{first}/rows/2/start")
    assert trained.client.call("POST", f"/worklists/{second}/rows/1/skip")["state"] == "finished"
    assert [each["id"] for each in trained.get("/worklists", state="cancelled")["items"]] == [first]


def test_a_blank_that_shows_a_response_is_carry_over_and_holds_up_the_samples(trained):
    worklist = create(trained, rows=[{"purpose": "blank"}, {"sample_id": "A"}])["id"]
    again = step(trained, worklist, "liquor", 0.02)["next"]
    assert (again["number"], again["carry_over"]) == (1, True)
    assert again["remark"].startswith("Carry-over")
    assert step(trained, worklist, EMPTY)["next"]["number"] == 2
    assert trained.get("/models/1")["revision"] == 0
    refused(trained, 404, "no-sample", "GET", "/predict")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({}, "sample id"),
        ({"sample_id": "B", "assay": "nobody's"}, "no assay"),
        ({"sample_id": "B", "expected": "cola"}, "cola"),
        ({"sample_id": "B", "label": "beer"}, "expected"),
        ({"purpose": "training"}, "label"),
        ({"purpose": "check", "label": "beer"}, TEA),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(trained, row, words):
    detail = refused(trained, 422, "bad-row", "POST", "/worklists", json={"rows": [{"sample_id": "A"}, row]})
    assert detail.startswith("Row 2: ")
    assert words in detail


def test_the_longest_list_is_taken_and_a_longer_one_refused(boardless):
    lines = "\n".join(["sample", *(f"S-{number}" for number in range(MAX_ROWS))])
    assert upload(boardless, lines).json()["rows"] == MAX_ROWS
    refused(boardless, 422, "too-many-rows", "POST", "/worklists/import", content=lines + "\none more")
    typed = [{"sample_id": f"Sample {number}", "lot": "2027-014", "expected": "beer"} for number in range(MAX_ROWS)]
    assert create(boardless, rows=typed)["rows"] == MAX_ROWS
    many = [{"sample_id": "A", "replicates": 100}] * 51
    refused(boardless, 422, "too-many-rows", "POST", "/worklists", json={"rows": many})
    refused(boardless, 422, "invalid-request", "POST", "/worklists", json={})


def test_files_as_people_save_them_read_alike(boardless):
    boardless.client.create_assay("Strength", "quantity")
    book, workbook = openpyxl.Workbook(), io.BytesIO()
    cells = [["Sample ID", "Lot", "Assay", "Amount", "Replicates"], ["007", 12, "Strength", 4.5, 2], ["BLANK"]]
    for line in [["Monday's samples"], ["Lot", 12], [], *cells]:
        book.active.append(line)
    book.save(workbook)
    saved = {
        "clean.csv": b"sample_id,lot,assay,amount,replicates,purpose\n007,12,Strength,4.5,2,\n,,,,,blank\n",
        "excel.csv": "Monday\r\nSample;Batch;ASSAY;Amount;Reps;Kunde\r\n007;12;strength;4,5;2;Müller\r\n;;\r\nBlank;",
        "book.xlsx": workbook.getvalue(),
    }
    saved["excel.csv"] = saved["excel.csv"].encode("utf-8-sig")
    read = [rows(boardless, upload(boardless, content, name).json()["id"]) for name, content in saved.items()]
    assert read[0] == read[1] == read[2]
    assert [(row["purpose"], row["sample_id"], row["lot"], row["amount"]) for row in read[0]] == [
        *[("sample", "007", "12", 4.5)] * 2,
        ("blank", None, None, None),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "B,0,,",
        "B,1.5,,",
        "B,many,,",
        "B,inf,,",
        "B,#REF!,,",
        "Total,1,,",
        "B,1,wash,",
        "B,1,,cola",
        ",2,,",
        "B,1,,,extra",
    ],
)
def test_a_bad_line_of_a_file_is_named(boardless, line):
    reply = upload(boardless, f"sample,replicates,purpose,assay\nA,1,,\n\n{line}\nC,1,,\n")
    assert (reply.status_code, boardless.get("/worklists")["items"]) == (422, [])
    assert reply.json()["detail"].startswith("list.csv, line 4")


def test_a_misspelt_heading_is_not_passed_over(boardless):
    content = "sample,expeted\nA,beer"
    assert "'expected'" in refused(boardless, 422, "bad-file", "POST", "/worklists/import", content=content)
    assert "twice" in refused(boardless, 422, "bad-file", "POST", "/worklists/import", content="sample,lot,Lot\nA,1,2")


def test_a_training_plan_interleaves_the_classes_and_ends_ready_to_train(untrained):
    classes = ["beer", "wine", TEA]
    worklist = create(untrained, training={"classes": classes, "repeats": 4, "groups": ["Monday", "Tuesday"]})["id"]
    planned = rows(untrained, worklist)
    labels = [row["label"] for row in planned]
    assert all(set(labels[first : first + 3]) == set(classes) for first in range(0, 12, 3))
    assert all(earlier != later for earlier, later in pairwise(labels))
    assert Counter(row["group"] for row in planned) == {"Monday": 6, "Tuesday": 6}
    for label in labels:
        ended = step(untrained, worklist, label)
    assert (ended["state"], untrained.client.train()["report"]["by_group"]) == ("finished", True)


@pytest.mark.parametrize("fault", ["empty vial", "cold", "dead", "lost frames"])
def test_a_training_row_comes_up_again_if_a_training_would_leave_its_run_out(untrained, fault):
    simulator = untrained.simulator
    worklist = create(untrained, rows=[{"purpose": "training", "label": "beer"}])["id"]
    if fault == "cold":
        simulator.source.chill()
    elif fault == "dead":
        for sensor in range(17):
            simulator.nan_sensor(sensor)
    elif fault == "lost frames":
        simulator.at(190, lambda: simulator.drop_lines(100))
    due = step(untrained, worklist, EMPTY if fault == "empty vial" else "beer")["next"]
    (skipped,) = untrained.get("/training/choices")["items"][0]["skipped"]
    assert (due["number"], due["remark"]) == (1, f"Run 1 does not count: {skipped['reason']}.")
    simulator.heal_sensors()
    for sensor in range(16):
        simulator.nan_sensor(sensor)
    simulator.source.rest(3600)
    assert step(untrained, worklist, "beer")["state"] == "finished"
    assert untrained.get("/training/choices")["items"][0]["runs"] == 1


def test_a_plan_can_teach_a_blank(untrained):
    worklist = create(untrained, rows=[{"purpose": "training", "label": "air", "replicates": 2}])["id"]
    assert [step(untrained, worklist, EMPTY)["done"] for _ in range(3)] == [0, 1, 2]
    untrained.client.create_assay("strength", "quantity")
    planned = [{"purpose": "training", "amount": amount} for amount in (0, 10)]
    worklist = create(untrained, assay="strength", rows=planned)["id"]
    assert [step(untrained, worklist, EMPTY)["done"] for _ in range(3)] == [1, 1, 1]


def test_a_series_never_takes_the_runs_of_a_cancelled_one(trained):
    wrong = create(trained, references={"count": 3})["id"]
    step(trained, wrong, "liquor")
    series = create(trained, references={"count": 2})["id"]
    assert trained.get(f"/worklists/{wrong}")["state"] == "cancelled"
    refused(trained, 409, "no-reference-runs", "POST", "/calibrate")
    step(trained, series, TEA)
    done = trained.get(f"/calibrations/{step(trained, series, TEA)['calibration_id']}")
    assert (done["run_ids"], done["model_id"]) == ([65, 66], 2)


def test_a_collection_that_a_restart_cut_short_waits_and_can_go_on(trained_folder):
    with bench(trained_folder) as served:
        served.simulator.source.present(TEA, 0.25)
        hold(served, 400)
        served.client.calibrate(collect=3)
        wait_until(lambda: served.get("/runs/64")["state"] == "done")
    with bench(trained_folder) as served:
        status = served.get("/status")
        assert (status["collection"]["state"], status["worklist"]["done"], status["busy"]) == ("failed", 1, False)
        assert step(served, status["worklist"]["id"], TEA)["state"] == "finished"
        collection = served.get("/status")["collection"]
        assert (collection["state"], collection["run_ids"]) == ("calibrated", [64, 65, 66])


def test_calibrating_by_hand_ends_the_series_that_it_overtook(trained):
    series = create(trained, references={"count": 4})["id"]
    step(trained, series, TEA)
    done = trained.client.calibrate()
    ended = trained.get(f"/worklists/{series}")
    assert (ended["state"], ended["calibration_id"]) == ("finished", done["id"])


def test_a_refused_collection_stores_no_list(trained):
    hold(trained, 10)
    trained.client.start()
    assert trained.http.post("/calibrate", json={"collect": 2}).json()["code"] == "busy"
    assert trained.get("/worklists")["items"] == []


def test_standards_with_amounts_train_and_calibrate_a_quantity_assay(untrained):
    untrained.client.create_assay("strength", "quantity", unit="%")
    plan = create(untrained, assay="strength", training={"amounts": [10, 20, 40, 80], "repeats": 2})["id"]
    for row in rows(untrained, plan):
        step(untrained, plan, "liquor", row["amount"] / 100)
    untrained.client.train(assay="strength")
    untrained.simulator.source.age(1)
    series = create(untrained, assay="strength", references={"amounts": [10, 40, 80]})
    assert series["next"]["instruction"] == "Put in strength at 10 % (the reference)."
    for amount in (10, 40, 80):
        ended = step(untrained, series["id"], "liquor", amount / 100)
    assert untrained.get(f"/calibrations/{ended['calibration_id']}")["outcome"] == "accepted"
