"""The routes that the console reads, at their edges. tests/console has their main paths."""

from base64 import b64decode

import numpy as np
import pytest
from support.daemon import TEA
from support.labs import refused, standard

from enose_daemon.lab import paging
from enose_daemon.simulator import EMPTY


def test_an_empty_lab_has_nothing_to_choose_or_to_draw(boardless):
    assert boardless.get("/training/choices") == {"default_array_id": None, "items": []}
    assert boardless.get("/references") == []
    refused(boardless, 409, "not-trained", "GET", "/class-map")
    refused(boardless, 404, "unknown-model", "GET", "/models/1/provenance")
    refused(boardless, 404, "unknown-run", "GET", "/runs/1/use")
    refused(boardless, 404, "unknown-run", "GET", "/runs/1/band?label=beer")
    for path in "/training/choices", "/references", "/class-map":
        refused(boardless, 404, "unknown-assay", "GET", f"{path}?assay=nothing")


@pytest.mark.parametrize("search", ["9" * 40, "run ٣", "0001-01-01", "9999-12-31", "31.2.2024", "\0", "_", "%"])
def test_a_search_that_only_looks_like_a_number_a_date_or_a_pattern_finds_nothing(boardless, search):
    boardless.http.post("/imports?layout=features", content="label,a,b\nx,1,2\ny,3,4\nz,5,6").raise_for_status()
    assert boardless.get("/runs", search=search, utc_offset=-1439)["items"] == []


def test_a_day_or_a_zone_that_cannot_be_is_refused(boardless):
    for query in "day=9999-12-31", "day=yesterday", "utc_offset=1440":
        refused(boardless, 422, "invalid-request", "GET", f"/runs?{query}")


@pytest.mark.parametrize("few", [0, 2000])
def test_a_day_and_an_assay_find_the_same_runs_whether_few_match_or_many(boardless, monkeypatch, few):
    monkeypatch.setattr(paging, "FEW", few)
    boardless.client.create_assay("other")
    table = "date,label,a,b\n2024-01-01 12:00,x,1,2\n2024-01-02 12:00,Éclair,3,4\n2024-01-02 13:00,Z,5,6"
    for assay in "default", "other":
        boardless.http.post(f"/imports?layout=features&assay={assay}", content=table).raise_for_status()

    def found(**query):
        return [run["id"] for run in boardless.client.runs(limit=1, **query)]

    assert (found(day="2024-01-02"), found(assay="other")) == ([6, 5, 3, 2], [6, 5, 4])
    assert (found(day="2024-01-01", assay="other"), found(day="2024-01-03")) == ([4], [])
    assert (found(search="éCL"), found(search="z", assay="default")) == ([5, 2], [3])


def test_labelled_runs_come_in_pages_with_their_exact_features(boardless):
    table = "label,a,b\nx,0.1,2\n,3,4\ny,5,6\nz,7,\nx,9,10"
    boardless.http.post("/imports?layout=features", content=table).raise_for_status()
    boardless.client.correct(3, excluded=True)
    first = boardless.get("/labelled-runs", limit=2)
    last = boardless.get("/labelled-runs", limit=2, since=first["next"])
    runs = first["items"] + last["items"]
    assert ([run["id"] for run in runs], last["next"]) == ([1, 4, 5], None)
    features = [np.frombuffer(b64decode(run["features"]), "<f8") for run in runs]
    np.testing.assert_array_equal(features, [[0.1, 2], [7, np.nan], [9, 10]])


def test_the_choices_foretell_what_a_training_uses_and_leaves_out(trained):
    empty = trained.measure(EMPTY, "training", label="beer")["id"]
    (choice,) = trained.get("/training/choices")["items"]
    report = trained.client.train(TEA)["report"]
    assert (choice["classes"], choice["skipped"]) == (report["classes"], report["skipped"])
    assert [each["run_ids"] for each in choice["skipped"]] == [[empty]]
    assert empty not in trained.get("/runs/1/band", label="beer")["run_ids"]


def test_going_back_takes_a_calibration_and_its_runs_from_behind_the_model(trained):
    reference = trained.measure(TEA, "reference")["id"]
    trained.client.calibrate()
    sample = trained.measure("beer")["id"]
    assert [trained.get(f"/runs/{each}/use")["role"] for each in (1, reference, sample)] == [
        "training",
        "calibration",
        "observed",
    ]
    assert trained.get("/models/2/provenance")["calibration"]["run_ids"] == [reference]
    trained.http.post("/models/1/activate").raise_for_status()
    assert [trained.get(f"/runs/{each}/use")["role"] for each in (1, reference, sample)] == ["training", None, None]


def test_an_imported_model_has_a_map_of_its_samples_alone(trained):
    trained.http.post("/models/import", content=trained.http.get("/models/1/file").content).raise_for_status()
    assert trained.get("/class-map") == {"model_id": 2, "training": [], "samples": []}
    run_id = trained.measure("beer")["id"]
    assert [point["run_id"] for point in trained.get("/class-map")["samples"]] == [run_id]


def test_an_assay_without_classes_has_no_map(untrained):
    standard(untrained)
    refused(untrained, 409, "no-classes", "GET", "/class-map?assay=house wine")
    assert untrained.get("/runs/1/use")["role"] == "training"
