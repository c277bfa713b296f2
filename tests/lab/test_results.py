"""A result is written once."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support.daemon import TEA, bench
from support.labs import contents, refused

from enose_daemon.simulator import BEVERAGES, EMPTY


def calibrate(served, months=1):
    served.simulator.source.age(months)
    for _ in range(3):
        served.measure(TEA, "reference")
    return served.client.calibrate(force=True)


def test_calibrations_training_and_a_restart_leave_every_issued_result_as_it_was(trained_folder):
    with bench(trained_folder) as served:
        issued = [served.client.predict(served.measure(smell)["id"]) for smell in BEVERAGES]
        assert sum(result["status"] == "ok" for result in issued) >= 5
        for _ in range(3):
            calibrate(served)
        served.client.train()
        before = contents(served)
        assert [served.client.predict(result["run_id"]) for result in issued] == issued
        assert served.client.predict() == issued[-1]
        listed = list(served.client.runs(purpose="sample"))[::-1]
        assert [run["predicted_status"] for run in listed] == [result["status"] for result in issued]
        assert contents(served) == before
    with bench(trained_folder) as served:
        assert [served.client.predict(result["run_id"]) for result in issued] == issued


def test_rescoring_adds_to_the_record_and_the_issued_result_stays(trained):
    run_id = trained.measure("beer")["id"]
    issued = trained.client.predict(run_id)
    model_id = calibrate(trained, 0)["model_id"]
    again = trained.client.rescore(run_id, "night shift")
    assert (again["rescored"], again["model_id"], again["operator"]) == (True, model_id, "night shift")
    assert trained.get(f"/runs/{run_id}/results") == [issued, again]
    assert trained.client.predict(run_id) == issued


def test_a_run_from_before_the_first_model_gets_one_result_however_many_ask_at_once(untrained):
    run_id = untrained.measure("beer")["id"]
    untrained.train(["beer", "wine"], reference="beer")
    assert untrained.get(f"/runs/{run_id}/results") == []
    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(untrained.client.predict, [run_id] * 8))
    assert given == untrained.get(f"/runs/{run_id}/results") * 8


def test_a_run_from_before_the_calibration_before_last_is_not_ok_on_todays_model(trained):
    run_id = trained.measure("liquor")["id"]
    calibrate(trained, 0)
    assert trained.client.rescore(run_id)["status"] == "ok"
    calibrate(trained, 0)
    assert "before the sensors drifted" in trained.client.rescore(run_id)["reason"]


def test_a_run_that_did_not_finish_cannot_be_rescored(trained):
    trained.simulator.at(200, trained.simulator.reboot)
    run_id = trained.measure("beer")["id"]
    refused(trained, 409, "run-failed", "POST", f"/runs/{run_id}/rescore")


def test_ratios_posted_alone_are_answered_by_a_model_of_the_fingerprint(trained):
    run = trained.measure("liquor")
    assert trained.get("/status")["model"]["fingerprint_version"] == run["fingerprint"]["version"]
    np.testing.assert_allclose(run["fingerprint"]["columns"][0]["values"], run["features"])
    answer = trained.client.predict_features(run["features"])
    assert (answer["label"], answer["status"]) == ("liquor", "ok")


def test_an_empty_vial_among_the_training_runs_teaches_nothing(untrained):
    empty = untrained.measure(EMPTY, "training", label="beer")
    assert {"flag": "no-response", "sensor": None} in empty["flags"]
    model = untrained.train(["beer", "wine"], reference="beer")
    assert [each["run_ids"] for each in model["report"]["skipped"]] == [[empty["id"]]]
    untrained.measure(EMPTY)
    answer = untrained.client.predict()
    assert (answer["status"], answer["reason"][:19]) == ("uncertain", "No sensor responded")


def test_a_class_that_is_declared_a_blank_is_learned_and_recognised(trained):
    for _ in range(6):
        trained.measure(EMPTY, "training", label="air")
    assert "air" not in trained.client.train()["classes"]
    refused(trained, 422, "unknown-label", "POST", "/train", json={"blanks": ["water"]})
    assert "air" in trained.client.train(blanks=["air"])["classes"]
    assert trained.client.train()["blanks"] == ["air"]
    trained.measure(EMPTY)
    answer = trained.client.predict()
    assert (answer["label"], answer["status"]) == ("air", "ok")
