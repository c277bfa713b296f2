"""The routes that the console reads, at their edges. tests/console has their main paths."""

import pytest
from support.daemon import TEA
from support.labs import refused, standard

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
