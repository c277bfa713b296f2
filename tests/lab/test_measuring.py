import pytest
from support.daemon import TEA, bench
from support.labs import hold, refused, release
from support.rig import wait_until

from enose_daemon.simulator import EMPTY, UNTAUGHT, Synthetic


def start_and_hold(served, seconds, phase, **run):
    hold(served, seconds)
    run_id = served.client.start(**run)["id"]
    wait_until(lambda: served.client.run(run_id)["phase"] == phase)
    return run_id


@pytest.mark.parametrize("sensors", [1, 6, 128])
def test_any_number_of_sensors_is_measured_trained_on_and_answered(tmp_path, sensors):
    with bench(tmp_path, Synthetic(sensors=sensors)) as served:
        served.train(["liquor", TEA], repeats=1)
        run = served.measure("liquor", strength=1.0)
        assert len(run["features"]) == sensors
        assert served.client.predict()["label"] == "liquor"


def test_all_three_phases_are_kept_at_their_default_lengths(untrained):
    phases = untrained.get(f"/runs/{untrained.measure('beer')['id']}/curves")["phases"]
    assert [phases.count(phase) for phase in ("baseline", "test", "clean")] == [180, 180, 600]


def test_the_answer_is_ready_while_the_instrument_still_cleans(trained):
    trained.simulator.source.present("wine", 0.25)
    run_id = start_and_hold(trained, 400, "clean")
    assert trained.client.run(run_id, wait=60)["state"] == "done"
    assert trained.client.predict()["label"] == "wine"
    assert trained.http.post("/runs", json={}).json()["code"] == "busy"


def test_the_run_before_is_never_passed_off_as_the_latest(trained):
    earlier = trained.measure("beer")["id"]
    run_id = start_and_hold(trained, 200, "test")
    refused(trained, 409, "run-in-progress", "GET", "/predict")
    trained.simulator.reboot()
    assert trained.client.run(run_id, wait=60)["state"] == "failed"
    release(trained)
    assert "reboot" in refused(trained, 409, "run-failed", "GET", "/predict")
    assert trained.client.predict(earlier)["label"] == "beer"


def test_a_wait_ends_after_its_time_with_the_run_as_it_stands(untrained):
    run_id = start_and_hold(untrained, 10, "baseline")
    assert untrained.client.run(run_id, wait=0.05)["state"] == "running"


def test_a_cycle_cut_short_is_failed_and_never_trained_on(trained):
    trained.simulator.at(300, trained.simulator.reboot)
    run = trained.measure("beer", "training")
    assert (run["state"], run["features"]) == ("failed", None)
    assert trained.get(f"/runs/{run['id']}/curves")["seconds"]
    assert run["id"] not in trained.client.train(TEA)["run_ids"]


def test_a_cancelled_run_has_no_answer_and_the_sensors_are_still_cleaned(trained):
    run_id = start_and_hold(trained, 200, "test")
    assert trained.client.cancel(run_id)["state"] == "cancelled"
    wait_until(lambda: trained.get("/status")["phase"] == "clean")
    release(trained)
    refused(trained, 409, "run-cancelled", "GET", "/predict")
    refused(trained, 409, "not-running", "POST", f"/runs/{run_id}/cancel")
    assert trained.measure("beer")["state"] == "done"


@pytest.mark.parametrize("smell", [UNTAUGHT, EMPTY])
def test_a_smell_that_was_never_taught_gets_no_confident_answer(trained, smell):
    trained.measure(smell)
    answer = trained.client.predict()
    assert answer["status"] != "ok"
    assert answer["reason"]


def test_a_run_on_cold_sensors_is_uncertain_and_teaches_nothing(trained):
    trained.simulator.source.chill([3])
    run = trained.measure("beer")
    answer = trained.client.predict()
    assert answer["status"] == "uncertain"
    assert f"Warming up: {run['sensors'][3]} " in answer["reason"]
    assert trained.get("/status")["warming_up"] == [run["sensors"][3]]
    assert trained.get("/models/1")["learned_from"] == []


def test_an_answer_is_given_before_its_run_teaches_and_then_stays(trained):
    first, second = (trained.measure(smell)["id"] for smell in ("beer", "wine"))
    assert [trained.client.predict(run)["model_revision"] for run in (first, second, first)] == [0, 1, 0]
    assert trained.get("/models/1")["learned_from"] == [first, second]


def test_runs_are_paged_and_searched(trained):
    assert [run["id"] for run in trained.client.runs(limit=10)] == list(range(63, 0, -1))
    trained.client.correct(5, note="100% sure_ish")
    assert [run["id"] for run in trained.client.runs(search="0% SURE")] == [5]
    assert [run["id"] for run in trained.client.runs(search="%")] == [5]
    assert len(list(trained.client.runs(label="beer", purpose="training"))) == 9


def test_an_empty_label_is_no_label(untrained):
    run = untrained.client.start("sample", "", group="")
    assert (run["label"], run["group"]) == (None, None)


def test_a_cycle_that_cannot_fit_the_frame_limit_is_refused_before_it_starts(tmp_path):
    with bench(tmp_path, Synthetic(sensors=128, rate_hz=100), cycle={"test_s": 1200}) as served:
        assert "1250 s" in refused(served, 409, "cycle-too-long", "POST", "/runs", json={})
