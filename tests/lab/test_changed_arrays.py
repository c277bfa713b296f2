import json
from dataclasses import replace

import pytest
from support.daemon import TEA, bench
from support.labs import refused
from support.rig import wait_until

from enose_daemon.simulator import BEVERAGES, STRENGTHS, Synthetic


def swap(served, source):
    served.simulator.swap(source)
    described = source.board.model, source.board.serial, len(source.board.sensors)
    wait_until(lambda: ((now := served.get("/array"))["board"], now["serial"], len(now["sensors"])) == described)
    return served.ready().get("/array")


def answers(served):
    runs = [(served.measure(smell, strength=strength), smell) for strength in STRENGTHS for smell in BEVERAGES]
    return [(served.client.predict(run["id"]), smell) for run, smell in runs]


def right(given):
    return sum(answer["label"] == smell for answer, smell in given) / len(given)


def calibrate(served):
    for strength in (*STRENGTHS, 0.25):
        served.measure(TEA, "reference", strength)
    return served.client.calibrate()


def test_a_sensor_dies_within_a_run_and_then_the_board_is_replaced_by_one_with_24(trained):
    trained.simulator.at(220, lambda: trained.simulator.nan_sensor(4))
    run = trained.measure("wine")
    answer, name = trained.client.predict(), run["sensors"][4]
    assert (run["features"][4], run["flags"]) == (None, [{"flag": "dead", "sensor": name}])
    assert (answer["label"], answer["status"], answer["missing_sensors"]) == ("wine", "ok", [name])
    assert trained.get("/status")["failed_sensors"] == [name]
    assert trained.get("/sensors")["items"][4]["state"] == "dead"

    array = swap(trained, Synthetic(seed=5, sensors=24))
    assert array["awaiting_calibration"]
    assert [array["previous"][index] for index in array["origin"]] == [sensor["name"] for sensor in array["sensors"]]
    trained.measure("beer")
    assert trained.client.predict()["status"] == "uncertain"
    calibrate(trained)
    assert right(answers(trained)) >= 0.7
    assert len(list(trained.client.runs(purpose="training"))) == 63
    assert trained.client.run(run["id"])["features"] == run["features"]
    assert trained.client.predict(run["id"])["label"] == "wine"
    refused(trained, 409, "other-array", "GET", "/predict?run=1")


def test_a_sensor_that_freezes_within_the_test_phase_is_left_out(trained):
    trained.simulator.at(190, lambda: trained.simulator.kill_sensor(4))
    run = trained.measure("wine")
    assert trained.client.predict()["missing_sensors"] == [run["sensors"][4]]


def test_a_board_of_another_make_shares_no_channel_and_is_followed_with_references_alone(trained):
    array = swap(trained, Synthetic(seed=5, sensors=24, model="OTHER"))
    assert array["origin"] == [None] * 24
    trained.measure("beer")
    assert trained.client.predict()["status"] == "uncertain"
    calibrate(trained)
    answers(trained)
    given = answers(trained)
    assert right(given) >= 0.3
    # An unconfirmed class may lie anywhere on these sensors, even beside the reference.
    assert {(answer["status"], answer["next_step"]["action"]) for answer, _ in given} == {("uncertain", "confirm")}


def test_the_operator_can_vouch_for_a_board_of_another_make(trained):
    source = Synthetic()
    names = tuple(replace(sensor, name=f"ch{index}") for index, sensor in enumerate(source.board.sensors))
    source.board = replace(source.board, model="RENAMED", sensors=names)
    assert swap(trained, source)["origin"] == [None] * 32
    trained.client.correct(1, excluded=True)
    assert trained.get("/array")["origin"] == [None] * 32
    assert trained.client.call("POST", "/array", {"like_for_like": True})["origin"] == list(range(32))
    calibrate(trained)
    assert right(answers(trained)) >= 0.9


def test_the_old_board_gets_its_own_model_back(trained):
    swap(trained, Synthetic(seed=5, sensors=24))
    calibrated = calibrate(trained)["model_id"]
    for source, model_id in ((Synthetic(), 1), (Synthetic(seed=5, sensors=24), calibrated)):
        assert not swap(trained, source)["awaiting_calibration"]
        assert trained.get("/status")["model"]["model_id"] == model_id


def test_a_method_that_cannot_follow_a_new_board_leaves_it_free_to_train(trained):
    trained.client.train(TEA, method="odcm")
    swap(trained, Synthetic(sensors=24, model="OTHER"))
    trained.measure("beer")
    refused(trained, 409, "other-array", "GET", "/predict")
    assert trained.train(repeats=1)["array_id"] == 2


def test_training_after_a_replacement_does_not_silently_forget_classes(trained):
    trained.client.call("POST", "/array", {"replaced": ["TGS800"]})
    trained.measure("beer", "training"), trained.measure("wine", "training")
    assert "liquor" in refused(trained, 409, "classes-lost", "POST", "/train")
    assert trained.client.train(array_id=2)["classes"] == ["beer", "wine"]


def test_an_imported_model_pairs_no_sensor_with_another_makes_namesakes(trained, tmp_path):
    source = Synthetic()
    source.board = replace(source.board, model="NAMESAKES")
    (tmp_path / "other").mkdir()
    with bench(tmp_path / "other", source) as other:
        other.http.post("/models/import", content=trained.http.get("/models/1/file").content).raise_for_status()
        other.measure("beer")
        assert other.get("/array")["origin"] == [None] * 32


def test_a_model_of_the_old_board_is_never_applied_to_the_new_channels(trained):
    swap(trained, Synthetic(seed=5, sensors=32, model="OTHER"))
    trained.client.call("POST", "/models/1/activate")
    trained.measure("beer")
    answer = trained.client.predict()
    assert answer["status"] == "uncertain"
    assert trained.get(f"/models/{answer['model_id']}")["kind"] == "array"


@pytest.mark.parametrize("like_for_like", [False, True])
def test_replaced_sensors_are_declared_and_remembered(trained_folder, like_for_like):
    with bench(trained_folder) as served:
        names = served.get("/array")["previous"]
        for name in names[:2]:
            array = served.client.call("POST", "/array", {"replaced": [name], "like_for_like": like_for_like})
        assert array["origin"][:3] == ([0, 1, 2] if like_for_like else [None, None, 2])
    with bench(trained_folder) as served:
        assert served.get("/array") == array
        served.client.train(TEA)
        served.measure("beer")
        assert served.get("/array")["origin"] == array["origin"]
        assert served.client.predict()["status"] == "uncertain"


def test_an_exported_model_starts_another_instrument(trained, tmp_path):
    file = trained.http.get("/models/1/file").content
    (tmp_path / "other").mkdir()
    with bench(tmp_path / "other", Synthetic(seed=7)) as other:
        assert other.http.post("/models/import", content=file).json()["reference"] == TEA
        other.measure("beer")
        assert other.client.predict()["status"] == "uncertain"
        calibrate(other)
        other.client.correct(other.measure("wine")["id"], excluded=True)
        assert right(answers(other)) >= 0.7


def test_a_damaged_or_newer_model_file_changes_nothing(trained):
    file = trained.http.get("/models/1/file").content
    plain = json.loads(file)
    changes = [
        {"sensors": plain["sensors"][::-1]},
        {"state": plain["state"][8:]},
        {"state": "?"},
        {"reference": "beer"},
    ]
    for content in (b"", b"[]", b"[" * 10_000, file[:-99], *(json.dumps(plain | change) for change in changes)):
        refused(trained, 422, "bad-model-file", "POST", "/models/import", content=content)
    refused(trained, 422, "newer-model-file", "POST", "/models/import", json=plain | {"version": 3})
