import numpy as np
import pytest
from support.daemon import TEA, bench
from support.labs import hold, refused, release
from support.rig import wait_until

from benchmarks import instrument_time
from enose_daemon.files import ImportedRun
from enose_daemon.lab import imports

ADAPTIVE = {"speed": 200, "cycle": {"adaptive": True}}


def test_a_provisional_answer_is_marked_and_is_never_taken_for_the_result(trained):
    trained.simulator.source.present("liquor", 1.0)
    hold(trained, 230)
    run_id = trained.client.start()["id"]
    early = wait_until(lambda: trained.client.run(run_id)["provisional"])
    assert (early["provisional"], early["label"], early["run_id"]) == (True, "liquor", run_id)
    refused(trained, 409, "run-in-progress", "GET", "/predict")
    release(trained)
    assert trained.client.run(run_id)["provisional"] is None
    assert not trained.client.predict()["provisional"]


def test_a_short_run_is_answered_from_the_columns_that_it_has_and_teaches(trained_folder):
    with bench(trained_folder, **ADAPTIVE) as served:
        run = served.measure("liquor", strength=1.0)
        answer = served.client.predict()
        assert run["exposure_s"] < 150
        assert set(run["fingerprint"]["columns"][0]["values"]) == {None}
        assert (answer["label"], answer["status"]) == ("liquor", "ok")
        assert served.get("/models/1")["learned_from"] == [run["id"]]
    with bench(trained_folder) as served:
        served.client.train(TEA)
        assert served.client.rescore(run["id"])["label"] == "liquor"


def test_a_longer_test_phase_is_read_as_far_as_the_training_runs_went(trained_folder):
    with bench(trained_folder, cycle={"test_s": 600}) as served:
        served.measure("wine")
        answer = served.client.predict()
        assert (answer["label"], answer["status"]) == ("wine", "ok")


def test_training_and_reference_runs_keep_their_whole_test_phase(trained_folder):
    with bench(trained_folder, **ADAPTIVE) as served:
        runs = [served.measure(TEA, purpose) for purpose in ("training", "reference")]
        assert [run["exposure_s"] for run in runs] == [179, 179]


def test_runs_of_a_shortened_test_phase_neither_train_nor_calibrate(trained_folder):
    with bench(trained_folder, cycle={"test_s": 30}) as served:
        served.measure(TEA, "reference")
        assert "shorter" in refused(served, 409, "no-reference-runs", "POST", "/calibrate")
        served.client.calibrate(collect=4)
        served.client.wait_until_free()
        collection = served.get("/status")["collection"]
        assert (collection["state"], len(collection["run_ids"])) == ("failed", 1)
        served.measure(TEA, "training")
        model = served.client.train(TEA)
        assert (len(model["run_ids"]), model["report"]["skipped"][0]["runs"]) == (63, 1)


@pytest.mark.parametrize("name", ["wine", "beverages"])
def test_early_answers_on_real_runs_save_most_of_the_test_phase_and_cost_no_trust(real_data, name):
    figures = getattr(instrument_time, name)(real_data)
    assert figures["share of test"] <= 0.3
    assert figures["wrong ok early"] <= figures["wrong ok in full"]
    assert figures["ok early"] >= 0.9 * figures["ok in full"]


def test_a_simulated_year_of_shortened_runs_is_as_right_as_one_of_whole_runs():
    figures = instrument_time.year()
    assert figures["share of test"] < 0.5
    assert figures["right early"] >= figures["right in full"] - 0.02 * figures["runs"]
    assert figures["wrong ok early"] <= figures["wrong ok in full"]


def test_shortened_runs_make_calibration_due():
    figures = instrument_time.year(months=3, calibrating=False)
    assert figures["months with calibration due early"] >= figures["months with calibration due in full"] > 0


def test_a_simulated_adaptive_cycle_takes_half_the_time_and_leaves_the_sensors_clean():
    figures = instrument_time.simulator(repeats=1)
    assert figures["minutes a cycle"] <= 8
    assert figures["worst carry-over %"] < 2
    assert figures["reference runs"] <= 4


def test_a_class_without_curves_means_no_early_answers(trained_folder):
    with bench(trained_folder, cycle={"test_s": 60}) as served:
        run = served.client.run(1)
        table = ImportedRun(
            "cider", served.station.registry.array.sensors, features=np.array(run["features"]) / 2, label="cider"
        )
        imports.import_runs(served.station.registry, [table])
        served.client.train(TEA)
        served.measure("beer")
        assert served.client.predict()["status"] == "uncertain"
