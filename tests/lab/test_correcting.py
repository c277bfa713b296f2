import numpy as np
import pytest
from support.daemon import TEA, bench
from support.labs import refused, state

from enose_daemon.drift import DriftClassifier
from enose_daemon.features import COLUMNS, TRANSFORMS
from enose_daemon.lab.models import history, rebuilding, registry
from enose_daemon.simulator import BEVERAGES


def row(run):
    return np.ma.masked_invalid(
        np.array([column["values"] for column in run["fingerprint"]["columns"]], float).T.ravel()
    )


def expected(served, observed=(), confirmed=()):
    """The library's model from the runs as they stand now."""
    runs = [run for run in reversed(list(served.client.runs(purpose="training"))) if not run["excluded"]]
    model = DriftClassifier(len(COLUMNS), transforms=TRANSFORMS)
    model.fit([row(run) for run in runs], [run["label"] for run in runs])
    for run in observed:
        model.observe([row(run)])
    for run, label in confirmed:
        model.confirm([row(run)], [label])
    return model.to_bytes()


def test_the_model_is_rebuilt_from_the_database_and_survives_a_restart(trained_folder, monkeypatch):
    monkeypatch.setattr(registry, "CHECKPOINT_EVERY", 4)
    monkeypatch.setattr(history, "PAGE", 3)
    with bench(trained_folder) as served:
        for months in (1, 2):
            served.simulator.source.age(months)
            served.measure(TEA, "reference")
            served.client.calibrate(force=True)
            runs = [served.measure(smell) for smell in BEVERAGES]
            served.client.correct(runs[0]["id"], label=BEVERAGES[0])
        served.client.call("POST", "/array", {"replaced": runs[0]["sensors"][:2]})
        for smell in BEVERAGES:
            served.measure(smell)
        before, snapshot = state(served), served.station.registry.trained()
        assert history.replay(served.station.store, snapshot, snapshot.model).to_bytes() == before
    with bench(trained_folder) as served:
        assert state(served) == before


@pytest.mark.parametrize("correction", [{"label": "wine"}, {"label": "cider"}, {"excluded": True}])
def test_a_corrected_training_run_is_taken_out_and_what_was_learned_since_is_kept(trained, correction):
    samples = [trained.measure(smell) for smell in BEVERAGES]
    original = state(trained)
    trained.client.correct(1, **correction)
    assert state(trained) == expected(trained, samples) != original
    model = trained.get(f"/models/{trained.get('/status')['model']['model_id']}")
    assert (model["kind"], model["run_ids"]) == ("rebuild", [1])
    trained.client.correct(1, label="beer", excluded=False)
    assert state(trained) == original
    assert [entry["label"] for entry in trained.get("/runs/1/labels")] == [
        "beer",
        correction.get("label", "beer"),
        "beer",
    ]


def test_an_excluded_sample_is_forgotten(trained):
    kept, dropped = trained.measure("beer"), trained.measure("wine")
    trained.client.correct(dropped["id"], excluded=True)
    assert state(trained) == expected(trained, [kept])


def test_an_excluded_reference_undoes_its_calibration(trained):
    original = state(trained)
    run = trained.measure("liquor", "reference", label=TEA)
    trained.client.calibrate(force=True)
    trained.client.correct(run["id"], excluded=True)
    assert state(trained) == original
    status = trained.get("/status")
    assert status["model"]["calibrated_at"] == trained.get("/models/1")["calibrated_at"]


def test_going_back_does_not_bring_back_an_excluded_run(trained):
    trained.client.correct(1, excluded=True)
    assert trained.client.call("POST", "/models/1/activate")["kind"] == "rebuild"
    assert state(trained) == expected(trained)


def test_a_rebuild_that_a_stop_interrupted_is_done_at_the_next_start(trained_folder, monkeypatch):
    with monkeypatch.context() as patch, bench(trained_folder) as served:
        patch.setattr(rebuilding, "rebuild_all", lambda _: None)
        patch.setattr(registry, "REBUILD_WAIT_S", 0)
        served.client.correct(1, excluded=True)
        assert served.get("/status")["model"]["invalid_reason"]
        answer = served.client.predict_features(served.client.run(2)["features"])
        assert (answer["status"], "being rebuilt" in answer["reason"]) == ("uncertain", True)
    with bench(trained_folder) as served:
        assert state(served) == expected(served)


def test_an_answer_teaches_at_once_and_a_wrong_one_can_be_taken_back(trained):
    run = trained.measure("green tea")
    trained.client.call("POST", f"/questions/{run['id']}", {"label": "black tea"})
    assert state(trained) == expected(trained, [run], [(run, "black tea")])
    assert trained.client.predict()["confirmed_label"] == "black tea"
    trained.client.correct(run["id"], label="green tea")
    assert state(trained) == expected(trained, [run], [(run, "green tea")])
    trained.client.correct(run["id"], label=None)
    assert state(trained) == expected(trained, [run])


def test_a_note_rebuilds_nothing(trained):
    assert trained.client.correct(1, note="cloudy", group="b2")["note"] == "cloudy"
    assert len(trained.get("/models")["items"]) == 1


def test_the_last_run_of_the_second_class_cannot_be_taken_out(untrained):
    untrained.measure("beer", "training"), untrained.measure("wine", "training")
    untrained.client.train()
    refused(untrained, 409, "too-few-classes", "PATCH", "/runs/1", json={"excluded": True})
    refused(untrained, 409, "too-few-classes", "PATCH", "/runs/1", json={"label": "wine"})


def test_questions_come_most_valuable_first_and_within_their_budget(trained_folder):
    with bench(trained_folder, questions=2) as served:
        served.simulator.source.age(4)
        smells = {served.measure(smell)["id"]: smell for smell in BEVERAGES}
        first, second = served.get("/questions")["items"]
        assert first["value"] >= second["value"]
        served.client.call("DELETE", f"/questions/{second['run']['id']}")
        for left in (1, 0):
            run_id = served.get("/questions")["items"][0]["run"]["id"]
            assert run_id != second["run"]["id"]
            served.client.call("POST", f"/questions/{run_id}", {"label": smells[run_id]})
            assert served.get("/questions")["budget_left"] == left
        assert served.get("/questions")["items"] == []


def test_a_model_that_cannot_be_rebuilt_says_so_and_vouches_for_nothing(untrained):
    untrained.train(["beer", "wine"], repeats=1, reference="beer")
    untrained.train(["liquor"], repeats=1, reference="beer")
    for run in list(untrained.client.runs(label="wine")):
        untrained.client.correct(run["id"], excluded=True)
    untrained.client.call("POST", "/models/1/activate")
    state(untrained)
    assert "trained again" in untrained.get("/status")["notices"][0]
    untrained.measure("wine")
    assert untrained.client.predict()["status"] == "uncertain"
