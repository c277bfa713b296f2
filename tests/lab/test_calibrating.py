import pytest
from support.daemon import TEA, bench
from support.labs import hold, refused, release
from support.rig import wait_until

from enose_daemon.client import Refused
from enose_daemon.drift import METHOD_NAMES
from enose_daemon.simulator import BEVERAGES, EMPTY


def references(served, smell=TEA, count=4):
    return [served.measure(smell, "reference", label=TEA)["id"] for _ in range(count)]


def collect(served, count, **more):
    served.simulator.source.present(TEA, 0.25)
    assert served.http.post("/calibrate", json={"collect": count, **more}).status_code == 202
    served.client.wait_until_free()
    return served.get("/status")["collection"]


def right(served):
    return sum(served.client.predict(served.measure(smell)["id"])["label"] == smell for smell in BEVERAGES)


def test_a_calibration_follows_ageing_and_records_who_which_runs_and_what_moved(trained):
    trained.simulator.source.age(3)
    run_ids = references(trained)
    done = trained.client.calibrate(operator="day shift")
    assert (done["outcome"], done["run_ids"], done["operator"]) == ("unverified", run_ids, "day shift")
    assert len(done["moved"]) == 32
    assert max(abs(each["moved"]) for each in done["moved"]) > 0.1
    assert trained.get(f"/models/{done['model_id']}")["run_ids"] == run_ids
    assert trained.get("/calibrations")["items"] == [done]
    assert right(trained) >= 6
    refused(trained, 409, "no-reference-runs", "POST", "/calibrate")
    plot = trained.get(f"/calibrations/{done['id']}/projection")
    assert [len(plot[part]) for part in ("training", "before", "after")] == [63, 4, 4]


def test_empty_vials_cannot_calibrate_even_by_force(trained):
    references(trained, EMPTY)
    assert "no response" in refused(trained, 409, "no-reference-runs", "POST", "/calibrate", json={"force": True})


def test_the_wrong_bottle_is_refused_and_the_operator_can_insist_and_go_back(trained):
    run_ids = references(trained, "liquor")
    with pytest.raises(Refused, match="force") as refusal:
        trained.client.calibrate()
    assert (refusal.value.status, trained.get("/status")["model"]["model_id"]) == (409, 1)
    forced = trained.client.calibrate(force=True)
    assert (forced["outcome"], forced["run_ids"]) == ("forced", run_ids)
    assert [each["outcome"] for each in trained.get("/calibrations")["items"]] == ["forced", "refused"]
    assert trained.client.call("POST", "/models/1/activate")["model_id"] == 1
    assert [(each["model_id"], each["in_force"]) for each in trained.get("/models")["items"]] == [(2, False), (1, True)]
    assert right(trained) == 7


def test_refused_runs_stay_out_of_the_next_attempt(trained):
    references(trained, "liquor")
    assert trained.http.post("/calibrate").status_code == 409
    run_ids = references(trained)
    assert trained.client.calibrate()["run_ids"] == run_ids


def test_references_of_two_classes_are_not_mixed(trained):
    references(trained, count=1)
    trained.measure("beer", "reference")
    refused(trained, 409, "mixed-references", "POST", "/calibrate")


def test_references_on_cold_sensors_do_not_calibrate(trained):
    trained.simulator.source.chill(settles=False)
    references(trained, count=2)
    assert "warming up" in refused(trained, 409, "no-reference-runs", "POST", "/calibrate")


def test_collecting_measures_that_many_runs_and_calibrates(trained):
    collection = collect(trained, 5)
    assert (collection["state"], collection["run_ids"]) == ("calibrated", [64, 65, 66, 67, 68])
    assert trained.get(f"/calibrations/{collection['calibration_id']}")["model_id"] == 2


def test_collecting_can_stop_once_another_run_would_add_little(trained):
    collection = collect(trained, 20, until_enough=True)
    assert collection["state"] == "calibrated"
    assert len(collection["run_ids"]) < 9


def test_a_failed_run_ends_the_collection_and_leaves_the_model(trained):
    trained.simulator.at(250, trained.simulator.reboot)
    collection = collect(trained, 3)
    assert (collection["state"], collection["run_ids"]) == ("failed", [64])
    assert trained.get("/status")["model"]["model_id"] == 1


@pytest.mark.parametrize(("seconds", "phase"), [(200, "test"), (400, "clean")])
def test_cancelling_ends_the_collection(trained, seconds, phase):
    hold(trained, seconds)
    trained.client.calibrate(collect=3)
    wait_until(lambda: trained.get("/status")["phase"] == phase)
    trained.client.cancel(64)
    release(trained)
    assert trained.get("/status")["collection"]["state"] == "failed"
    assert trained.get("/runs")["items"][0]["id"] == 64


def test_calibration_falls_due_from_evidence_and_names_sensors(trained):
    right(trained), right(trained)
    assert not trained.get("/status")["drift"]["calibration_due"]
    trained.simulator.source.age(6)
    right(trained), right(trained), right(trained)
    status = trained.get("/status")
    assert status["drift"]["calibration_due"]
    assert status["drift"]["sensors"][0] in status["notices"][0]
    assert trained.client.predict()["calibration_due"]
    collect(trained, 4)
    assert not trained.get("/status")["drift"]["calibration_due"]


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_each_method_trains_calibrates_and_survives_a_restart(trained_folder, method):
    with bench(trained_folder) as served:
        served.client.train(TEA, method=method)
        assert collect(served, 3)["state"] == "calibrated"
        features = served.measure("liquor", strength=1.0)["features"]
        before = served.client.predict_features(features)
        assert (before["label"], served.get("/status")["model"]["method"]) == ("liquor", method)
    with bench(trained_folder) as served:
        assert served.client.predict_features(features)["candidates"] == before["candidates"]


def test_training_again_on_runs_from_before_a_calibration_needs_calibrating_again(trained):
    trained.simulator.source.age(3)
    run_ids = references(trained)
    trained.client.calibrate()
    assert trained.client.train()["calibrated_at"] is None
    trained.measure("beer")
    answer = trained.client.predict()
    assert (answer["status"], answer["calibration_due"]) == ("uncertain", True)
    refused(trained, 422, "unknown-label", "POST", "/calibrate", json={"label": "cola"})
    assert trained.client.calibrate()["run_ids"] == run_ids
