"""Which model is in force, whether it is valid, and writers that meet."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from support.daemon import TEA, bench
from support.labs import refused, state

from enose_daemon import files
from enose_daemon.drift import DriftClassifier
from enose_daemon.lab import imports
from enose_daemon.lab.models import history, validation
from enose_daemon.simulator import STRENGTHS, Synthetic


def recorded(label_of, smells=("beer", "wine"), **details):
    board, made = Synthetic(), []
    for strength in STRENGTHS * 2:
        for smell in smells:
            board.present(smell, strength)
            made.append(
                files.ImportedRun(f"{len(made)}.csv", board.board.sensors, board.record(), label=label_of(smell))
            )
    return [replace(run, **details) for run in made]


def calibrate(served, smell=TEA, label=TEA):
    for _ in range(3):
        served.measure(smell, "reference", label=label)
    return served.client.calibrate(force=True)


def meanwhile(monkeypatch, module, name, action):
    """`action` happens once, in the middle of the next call of that function."""
    original = getattr(module, name)

    def interrupted(*args, **kwargs):
        monkeypatch.setattr(module, name, original)
        action()
        return original(*args, **kwargs)

    monkeypatch.setattr(module, name, interrupted)


def test_a_model_whose_import_was_replaced_is_never_ok_until_it_is_trained_again(tmp_path):
    with bench(tmp_path) as served:
        registry = served.station.registry
        imports.import_runs(registry, recorded({"beer": "wine", "wine": "beer"}.get))
        served.client.train("beer")
        imports.import_runs(registry, recorded(str), replace=True)
        state(served)
        assert "trained again" in served.get("/status")["notices"][0]
        refused(served, 409, "invalid-model", "GET", "/models/1/file")
        calibrate(served, "wine", "beer")
        assert "trained again" in served.get("/status")["notices"][0]
        served.measure("beer")
        assert served.client.predict()["status"] == "uncertain"
    with bench(tmp_path) as served:
        assert "trained again" in served.get("/status")["notices"][0]
        assert served.client.train()["invalid_reason"] is None
        served.measure("beer")
        assert served.client.predict()["label"] == "beer"


def test_a_rebuild_that_crashes_leaves_the_model_invalid_and_is_tried_again_at_the_next_correction(
    trained, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(history, "replay", None)
        trained.client.correct(1, excluded=True)
        state(trained)
    trained.measure("liquor")
    assert "trained again" in trained.client.predict()["reason"]
    trained.client.correct(2, excluded=True)
    state(trained)
    assert trained.get("/status")["model"]["invalid_reason"] is None


@pytest.mark.parametrize("restart_first", [False, True])
def test_a_rejected_model_stays_rejected(trained_folder, restart_first):
    with bench(trained_folder) as served:
        served.client.call("POST", "/array", {"replaced": ["TGS800"]})
        rejected = calibrate(served, "liquor")["model_id"]
        if not restart_first:
            in_force = served.client.call("POST", "/models/1/activate", {"operator": "QA"})
    if restart_first:
        with bench(trained_folder) as served:
            in_force = served.client.call("POST", "/models/1/activate", {"operator": "QA"})
    assert (in_force["kind"], in_force["parent_id"], in_force["model_id"]) == ("array", 1, rejected + 1)
    with bench(trained_folder) as served:
        served.measure("beer")
        assert served.client.predict()["model_id"] == in_force["model_id"]
        record = [(each["model_id"], each["cause"], each["operator"]) for each in served.get("/activations")["items"]]
        assert record[:3] == [(rejected + 1, "made", "QA"), (1, "operator", "QA"), (rejected, "made", "")]


def test_the_order_of_excluding_and_labelling_does_not_matter(trained_once, tmp_path):
    states = []
    for order in ([{"excluded": True}, {"label": "black tea"}], [{"label": "black tea"}, {"excluded": True}]):
        shutil.copytree(trained_once, (folder := tmp_path / str(len(states))) / "data")
        with bench(folder) as served:
            run_id = served.measure("green tea")["id"]
            unlabelled = state(served)
            for correction in order:
                served.client.correct(run_id, **correction)
            served.measure("wine")
            served.client.correct(run_id, excluded=False)
            states.append(state(served))
    assert states[0] == states[1] != unlabelled


def test_training_does_not_overwrite_a_model_that_was_made_meanwhile(trained, monkeypatch):
    meanwhile(monkeypatch, validation, "of_fit", lambda: calibrate(trained))
    assert trained.http.post("/train").json()["code"] == "model-changed"
    assert trained.get("/status")["model"]["kind"] == "calibration"


def test_a_run_that_is_excluded_during_a_training_is_taken_out_of_it(trained, monkeypatch):
    meanwhile(monkeypatch, validation, "of_fit", lambda: trained.client.correct(1, excluded=True))
    trained.client.train()
    rebuilt = state(trained)
    trained.client.train()
    assert state(trained) == rebuilt


def test_a_calibration_keeps_a_sample_that_was_learned_meanwhile(trained, monkeypatch):
    meanwhile(monkeypatch, DriftClassifier, "check_calibration", lambda: trained.measure("beer"))
    calibrate(trained)
    # The three reference runs, and then the sample.
    assert trained.station.registry.trained().model.parent_revision == 4


def test_a_rebuild_keeps_a_sample_that_was_learned_meanwhile(trained, monkeypatch):
    meanwhile(monkeypatch, history, "replay", lambda: trained.measure("beer"))
    trained.client.correct(1, excluded=True)
    rebuilt, snapshot = state(trained), trained.station.registry.trained()
    assert snapshot.model.parent_revision == 1
    assert history.replay(trained.station.store, snapshot, snapshot.model).to_bytes() == rebuilt


def test_an_update_that_cannot_be_applied_is_not_recorded_and_the_run_is_kept(trained, monkeypatch):
    run_id, before = trained.measure("beer")["id"], state(trained)
    monkeypatch.setattr(DriftClassifier, "confirm", None)
    monkeypatch.setattr(DriftClassifier, "observe", None)
    assert trained.http.patch(
        f"/runs/{run_id}", json={"label": "beer"}, headers={"Connection": "close"}
    ).is_server_error
    assert trained.client.predict(trained.measure("wine")["id"])["label"] == "wine"
    assert (trained.client.run(run_id)["label"], trained.get("/models/1")["learned_from"]) == (None, [run_id])
    assert state(trained) == before


def test_old_reference_runs_that_are_imported_late_do_not_calibrate(trained):
    old = recorded(str, [TEA], purpose="reference", measured_at=datetime(2020, 1, 1, tzinfo=UTC))
    imported = imports.import_runs(trained.station.registry, old)
    refused(trained, 409, "no-reference-runs", "POST", "/calibrate")
    assert "before" in refused(
        trained, 409, "no-reference-runs", "POST", "/calibrate", json={"runs": [imported.last_id]}
    )


def test_training_runs_that_are_imported_again_are_as_old_as_they_were(untrained):
    registry, runs = untrained.station.registry, recorded(str)
    imports.import_runs(registry, runs)
    untrained.client.train("beer")
    untrained.simulator.source.age(3)
    references = calibrate(untrained, "beer", "beer")["run_ids"]
    imports.import_runs(registry, runs, replace=True)
    assert untrained.client.train()["calibrated_at"] is None
    assert untrained.client.calibrate(force=True)["run_ids"] == references


def test_the_runs_of_one_import_are_ordered_by_their_times(boardless):
    def dated(runs, month):
        return [replace(run, measured_at=datetime(2024, month, 1, hour, tzinfo=UTC)) for hour, run in enumerate(runs)]

    references = recorded(str, ["liquor", "beer"], purpose="reference")[1::2]
    imported = dated(references[:3], 9) + dated(recorded(str), 6) + dated(references[3:], 3)
    imports.import_runs(boardless.station.registry, imported)
    boardless.client.train("beer")
    assert boardless.client.calibrate(force=True)["run_ids"] == [1, 2, 3]
