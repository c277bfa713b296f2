"""`ok` in the weeks that labs really have, through the pty. All of it is simulated."""

import pytest
from support.daemon import TEA, bench
from support.labs import blended, refused, state
from support.rig import wait_until

from enose_daemon.lab.models import history
from enose_daemon.simulator import BEVERAGES, EMPTY, STRENGTHS, UNTAUGHT, Synthetic

SIX = [beverage for beverage in BEVERAGES if beverage != "black tea"]


def answers(served, smells, strengths=STRENGTHS):
    runs = [(served.measure(smell, strength=strength), smell) for strength in strengths for smell in smells]
    return [(served.client.predict(run["id"]), smell) for run, smell in runs]


def wrong_ok(given):
    return [
        (smell, answer["label"]) for answer, smell in given if answer["status"] == "ok" and answer["label"] != smell
    ]


def share_ok(given):
    return sum(answer["status"] == "ok" for answer, _ in given) / len(given)


def calibrate(served, smell=TEA, label=TEA, count=4, **more):
    run_ids = [served.measure(smell, "reference", label=label)["id"] for _ in range(count)]
    return served.http.post("/calibrate", json={"runs": run_ids, **more})


def swap(served):
    served.simulator.swap(Synthetic(seed=5, sensors=24, model="OTHER"))
    wait_until(lambda: served.get("/array")["board"] == "OTHER")
    served.ready()


def test_wine_that_slowly_takes_on_vinegar_stops_being_ok_and_sound_wine_does_not(trained, monkeypatch):
    late = []
    for step in range(1, 26):
        if step % 5 == 0:
            assert calibrate(trained).json()["outcome"] == "accepted"
        given = answers(trained, [blended(monkeypatch, 0.02 * step)] * 2)
        late += given if step >= 15 else []
    assert share_ok(late) == 0
    drift = trained.get("/status")["drift"]
    assert calibrate(trained).json()["outcome"] == "accepted"
    assert drift["cause"] != "sensors"
    sound = answers(trained, ["wine"] * 2)
    assert (wrong_ok(sound), share_ok(sound) >= 0.8) == ([], True)


@pytest.mark.parametrize("bottle", ["beer", "green tea", "oolong tea"])
def test_a_wrong_bottle_after_three_months_is_not_accepted_and_gives_no_wrong_ok(trained, bottle):
    trained.simulator.source.age(3)
    reply = calibrate(trained, bottle)
    if reply.status_code == 200:
        assert (reply.json()["outcome"], reply.json()["next_step"]["action"]) == ("unverified", "confirm")
    else:
        assert reply.json()["code"] == "calibration-refused"
    assert wrong_ok(answers(trained, BEVERAGES)) == []


def test_the_true_reference_after_three_months_needs_nothing_more(trained):
    trained.simulator.source.age(3)
    # Its own runs cannot tell it from another tea after so much drift. The first samples do.
    calibrate(trained).raise_for_status()
    given = answers(trained, BEVERAGES * 2)
    assert trained.get("/status")["verification"]["outcome"] == "accepted"
    assert (wrong_ok(given), share_ok(given) >= 0.7) == ([], True)


def test_an_empty_vial_does_not_calibrate_a_board_of_another_make(trained):
    swap(trained)
    assert calibrate(trained, EMPTY).status_code == 409


@pytest.mark.parametrize("calibrating", [False, True])
def test_a_class_that_is_trained_four_weeks_later_swallows_no_other(untrained, calibrating):
    untrained.train(SIX, repeats=3)
    for _ in range(4):
        untrained.simulator.source.age(0.25)
        if calibrating:
            calibrate(untrained).raise_for_status()
        answers(untrained, SIX, [0.25])
    before = untrained.get("/status")["model"]["model_id"]
    model = untrained.train(["black tea"], repeats=2)
    assert (model["parent_id"], len(model["run_ids"]), "black tea" in model["classes"]) == (before, 6, True)
    assert "newest training runs alone" in model["report"]["notes"][0]
    assert wrong_ok(answers(untrained, ["oolong tea"] * 3)) == []
    assert calibrate(untrained).json()["outcome"] == "accepted"
    given = answers(untrained, BEVERAGES)
    assert (wrong_ok(given), share_ok(given) >= 0.6) == ([], True)

    learned, snapshot = state(untrained), untrained.station.registry.trained()
    assert history.replay(untrained.station.store, snapshot, snapshot.model).to_bytes() == learned
    assert untrained.client.train(from_scratch=True)["classes"] == model["classes"]
    calibrate(untrained).raise_for_status()
    assert wrong_ok(answers(untrained, BEVERAGES)) == []


def test_on_a_board_of_another_make_the_questions_of_batches_unlock_every_class(trained):
    swap(trained)
    calibrate(trained).raise_for_status()
    asked = set()
    for smell in BEVERAGES:
        for strength in STRENGTHS * 2:
            ((answer, _),) = answers(trained, [smell], [strength])
            assert (answer["status"] == "ok") != bool(answer["next_step"] and answer["reason"])
            assert wrong_ok([(answer, smell)]) == []
            if answer["run_id"] in [question["run"]["id"] for question in trained.get("/questions")["items"]]:
                trained.client.call("POST", f"/questions/{answer['run_id']}", {"label": smell})
                asked.add(smell)
    assert asked >= set(BEVERAGES) - {TEA}
    given = answers(trained, BEVERAGES)
    assert (wrong_ok(given), share_ok(given) >= 0.5) == ([], True)


def test_a_class_that_is_forgotten_on_the_first_day_is_pooled_with_the_others(untrained):
    untrained.train(SIX, repeats=1)
    untrained.measure("beer")
    model = untrained.train(["black tea"], repeats=1)
    assert (model["parent_id"], len(model["run_ids"])) == (None, 21)


def test_new_runs_of_every_class_replace_those_of_sensors_that_have_aged_since(trained):
    trained.simulator.source.age(3)
    model = trained.train(repeats=1)
    assert (model["parent_id"], len(model["run_ids"]), model["report"]["skipped"][0]["runs"]) == (None, 21, 63)


def test_an_answer_with_a_new_label_adds_a_class_that_training_again_keeps(trained):
    for strength in STRENGTHS * 2:
        run_id = trained.measure(UNTAUGHT, strength=strength)["id"]
        trained.client.call("POST", f"/questions/{run_id}", {"label": UNTAUGHT})
    given = answers(trained, [UNTAUGHT, "liquor"], [0.25])
    assert [(answer["label"], answer["status"]) for answer, _ in given] == [(UNTAUGHT, "ok"), ("liquor", "ok")]
    assert UNTAUGHT in trained.client.train()["classes"]


def test_a_label_that_a_sample_was_started_with_teaches_once_it_is_given_as_the_answer(trained):
    run_id = trained.measure("beer", label="beer")["id"]
    assert trained.get("/questions")["budget_left"] == 12
    trained.client.call("POST", f"/questions/{run_id}", {"label": "beer"})
    assert trained.get("/questions")["budget_left"] == 11


def test_reference_runs_that_are_not_recognised_count_as_drift(trained):
    trained.simulator.source.age(3)
    for _ in range(3):
        trained.measure(TEA, "reference")
    drift = trained.get("/status")["drift"]
    assert (drift["calibration_due"], drift["cause"]) == (True, "sensors")
    given = answers(trained, BEVERAGES, [0.25])
    assert {(answer["status"] == "ok", answer["next_step"]["action"]) for answer, _ in given} == {(False, "calibrate")}


def test_the_reference_class_can_be_changed_for_good(trained):
    assert calibrate(trained, "beer", "beer", count=2).is_success
    assert trained.get("/status")["model"]["reference"] == TEA
    assert calibrate(trained, "beer", "beer", count=2, make_reference=True).is_success
    assert trained.client.start("reference")["label"] == "beer"
    trained.client.wait_until_free()
    assert trained.client.train()["reference"] == "beer"


def test_a_frozen_model_is_moved_by_no_sample(trained_folder):
    with bench(trained_folder, learn_from_samples=False) as served:
        features = served.client.run(5)["features"]
        before = served.client.predict_features(features)["candidates"]
        served.simulator.source.age(0.2)
        answers(served, BEVERAGES)
        assert served.client.predict_features(features)["candidates"] == before
    with bench(trained_folder) as served:
        assert served.client.predict_features(features)["candidates"] == before
        answers(served, BEVERAGES)
        assert served.client.predict_features(features)["candidates"] != before


def test_training_reports_what_was_ok_and_says_when_groups_could_not_be_left_out(untrained):
    for group in ("a", "b", "c"):
        for smell in ("beer", "liquor"):
            for strength in STRENGTHS:
                untrained.measure(smell, "training", strength, group=group)
    report = untrained.client.train()["report"]
    assert (report["by_group"], report["notes"], report["wrong_ok"], report["ok"] > 0.5) == (True, [], 0, True)
    mislabelled = untrained.measure("liquor", "training", label="wine")["id"]
    report = untrained.client.train()["report"]
    assert (report["by_group"], "wine" in report["notes"][0]) == (False, True)
    assert mislabelled in [mistake["run_id"] for mistake in report["mistakes"]]


def test_conditions_are_stored_and_never_learned_and_unusual_ones_need_a_calibration(tmp_path):
    with bench(tmp_path, Synthetic(sensors=8, conditions=True)) as served:
        assert len(served.train(["liquor", TEA])["sensors"]) == 8
        run = served.measure("liquor")
        assert [each["name"] for each in run["conditions"]] == ["temperature", "humidity", "pressure"]
        assert (len(run["features"]), served.client.predict()["status"]) == (8, "ok")
        assert len(served.get(f"/runs/{run['id']}/curves")["condition_readings"]) == 3
        refused(served, 422, "wrong-features", "POST", "/predict", json={"features": [0.1] * 11})
        served.simulator.source.set_room(humidity=85)
        served.measure("liquor")
        answer = served.client.predict()
        assert (answer["status"], answer["next_step"]["action"]) == ("uncertain", "calibrate")
        assert "humidity" in answer["reason"].lower()
        calibrate(served, force=True).raise_for_status()
        served.measure("liquor")
        assert "humidity" not in served.client.predict()["reason"].lower()
