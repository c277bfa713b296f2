"""Several questions on one instrument: which class, pass or fail, and how much."""

import json

import pytest
from support.daemon import TEA, bench, enose
from support.labs import blended, dilutions, refused, standard, state

from enose_daemon.simulator import EMPTY, Synthetic


def result(served, smell, assay, strength=0.25, **details):
    return served.client.predict(served.measure(smell, strength=strength, assay=assay, **details)["id"])


def collect(served, smell, count=4, **more):
    served.simulator.source.present(smell, 0.25)
    served.client.calibrate(count, **more)
    served.client.wait_until_free()
    return served.get("/status")["collection"]


def test_a_standard_is_trained_on_good_runs_alone_and_gives_pass_or_fail(untrained):
    model = standard(untrained)
    report = model["report"]
    assert (report["by_group"], report["accuracy"], len(report["conformity"]["runs"])) == (True, None, 12)
    before = untrained.http.get(f"/models/{model['model_id']}/file").content
    good, other, empty = (result(untrained, smell, "house wine") for smell in ("wine", "beer", EMPTY))
    assert (good["status"], good["verdict"], good["label"], good["amount"]) == ("ok", "pass", None, None)
    assert (other["status"], other["verdict"]) == ("ok", "fail")
    assert good["distance"] <= good["limit"] < other["distance"]
    assert other["deviating_sensors"][0] in model["sensors"]
    assert (empty["status"], empty["verdict"]) == ("uncertain", None)
    assert untrained.client.predict(assay="house wine") == empty
    assert untrained.http.get(f"/models/{model['model_id']}/file").content == before
    refused(untrained, 409, "not-trained", "GET", "/predict")


def test_wine_that_turns_to_vinegar_goes_on_failing_while_sound_wine_passes_as_the_sensors_age(untrained, monkeypatch):
    standard(untrained, runs=18)
    sound, turning = [], []
    for step in range(1, 16):
        untrained.simulator.source.age(3 / 15)
        assert collect(untrained, "wine", assay="house wine")["state"] == "calibrated"
        sound += [result(untrained, "wine", "house wine")["verdict"] for _ in range(2)]
        turning.append(result(untrained, blended(monkeypatch, 0.02 * step), "house wine")["verdict"])
    print(f"\nsimulated: sound wine passes {sound.count('pass')} of {len(sound)}; in 2 % steps of vinegar: {turning}")
    assert sound.count("pass") >= 0.9 * len(sound)
    assert set(turning[turning.index("fail") :]) == {"fail"}
    assert turning.index("fail") < 5


def test_an_amount_comes_with_its_interval_and_standards_recalibrate_it(untrained):
    report = dilutions(untrained)["report"]["quantity"]
    assert [run["amount"] for run in report["runs"][:2]] == [10, 20]
    assert report["median_error"] < 0.2
    found = result(untrained, "liquor", "strength", 0.3, amount=33)
    assert (found["status"], found["unit"], found["verdict"], found["stated_amount"]) == ("ok", "%", None, 33)
    assert found["low"] <= 30 <= found["high"] < 45
    assert "taught range" in result(untrained, "liquor", "strength", 0.02)["reason"]
    assert result(untrained, "green tea", "strength", 1.0)["status"] == "uncertain"

    untrained.simulator.source.age(3)
    refused(untrained, 422, "amount-needed", "POST", "/calibrate", json={"assay": "strength", "collect": 3})
    for percent in (10, 40, 80):
        untrained.measure("liquor", "reference", percent / 100, assay="strength", amount=percent)
    assert untrained.client.calibrate(assay="strength")["outcome"] == "accepted"
    found = result(untrained, "liquor", "strength", 0.3)
    assert (found["status"], found["amount"]) == ("ok", pytest.approx(30, rel=0.2))


def test_a_corrected_amount_rebuilds_its_model_and_every_kind_survives_a_restart(tmp_path):
    with bench(tmp_path) as served:
        dilutions(served), standard(served)
        served.client.correct(1, amount=12)
        served.client.correct(12, excluded=True)
        state_of = {name: state(served, name) for name in ("strength", "house wine")}
        assert [each["model"] and each["model"]["kind"] for each in served.client.assays()] == [None, *["rebuild"] * 2]
    with bench(tmp_path) as served:
        for name, before in state_of.items():
            assert state(served, name) == before
            served.client.train(assay=name)
            assert state(served, name) == before


def test_each_assay_has_its_own_cycle_and_one_series_of_references_serves_all_that_share_it(trained):
    standard(trained, "tea", TEA, reference=TEA, cycle={"test_s": 240})
    standard(trained)
    assert [trained.measure(TEA, assay=name)["exposure_s"] for name in ("default", "tea")] == [179, 239]
    trained.simulator.source.age(1)
    series = collect(trained, TEA, shared=True)
    done = [(each["assay"], each["run_ids"], each["outcome"]) for each in trained.get("/calibrations")["items"]]
    assert done == [("tea", series["run_ids"], "accepted"), ("default", series["run_ids"], "accepted")]

    run_ids = [trained.measure(TEA, "reference")["id"] for _ in range(3)]
    assert [trained.client.calibrate(assay=name)["run_ids"] for name in ("default", "tea")] == [run_ids] * 2
    refused(trained, 409, "no-reference-runs", "POST", "/calibrate", json={"assay": "house wine"})
    assert result(trained, TEA, "tea")["verdict"] == "pass"


def test_every_assay_follows_a_change_of_sensors(trained):
    standard(trained)
    trained.client.call("POST", "/array", {"replaced": ["TGS800"]})
    assert result(trained, "wine", "house wine")["verdict"] is None
    assert any(notice.startswith("house wine: ") for notice in trained.get("/status")["notices"])
    collect(trained, "wine", assay="house wine")
    assert result(trained, "wine", "house wine")["verdict"] == "pass"


def test_a_standard_is_not_pooled_across_a_calibration(untrained):
    standard(untrained)
    untrained.simulator.source.age(3)
    collect(untrained, "wine", assay="house wine")
    late = untrained.measure("wine", "training", assay="house wine")["id"]
    model = untrained.client.train(assay="house wine")
    assert (model["report"]["skipped"][0]["run_ids"], model["calibrated_at"]) == ([late], None)


def test_a_standard_moves_to_another_instrument_as_a_file(untrained, tmp_path):
    file = untrained.http.get(f"/models/{standard(untrained)['model_id']}/file").content
    (tmp_path / "other").mkdir()
    with bench(tmp_path / "other", Synthetic()) as other:
        refused(other, 422, "other-kind", "POST", "/models/import", content=file)
        other.client.create_assay("wine", "conformity")
        other.http.post("/models/import?assay=wine", content=file).raise_for_status()
        collect(other, "wine", assay="wine")
        assert [result(other, smell, "wine")["verdict"] for smell in ("wine", "beer")] == ["pass", "fail"]


def test_a_retired_assay_keeps_its_results_and_takes_no_runs(tmp_path):
    with bench(tmp_path) as served:
        standard(served, "a b?")
        issued = result(served, "wine", "a b?")
        assert served.client.retire_assay("a b?", "QA")["retired_by"] == "QA"
    with bench(tmp_path) as served:
        assert [[each["name"] for each in served.client.assays(flag)] for flag in (False, True)] == [
            ["default"],
            ["default", "a b?"],
        ]
        assert served.client.predict(issued["run_id"]) == issued
        for path in ("/runs", "/train", "/calibrate"):
            refused(served, 409, "assay-retired", "POST", path, json={"assay": "a b?"})
        refused(served, 409, "assay-retired", "POST", "/models/1/activate")
        refused(served, 409, "default-assay", "DELETE", "/assays/default")


def test_bad_requests_about_assays_name_their_cause_and_store_nothing(untrained):
    untrained.client.create_assay("Lager", "conformity")
    untrained.client.create_assay("ethanol", "quantity", unit="ppm")
    untrained.measure("beer", "training", assay="Lager")
    cases = [
        (409, "duplicate-assay", "POST", "/assays", {"name": "lager"}, "Lager"),
        (422, "invalid-request", "POST", "/assays", {"name": "x", "kind": "taste"}, "kind"),
        (422, "invalid-request", "POST", "/assays", {"name": "a/b"}, "slash"),
        (422, "invalid-request", "POST", "/assays", {"name": "x", "unit": "ppm"}, "unit"),
        (
            422,
            "invalid-request",
            "POST",
            "/assays",
            {"name": "x", "kind": "conformity", "false_alarm_rate": 5},
            "false",
        ),
        (409, "too-few-runs", "POST", "/train", {"assay": "Lager"}, "has 1"),
        (409, "too-few-runs", "POST", "/train", {"assay": "ethanol"}, "ethanol"),
        (422, "amount-needed", "POST", "/runs", {"assay": "ethanol", "purpose": "training"}, "ppm"),
        (409, "other-assay", "GET", "/predict?run=1&assay=ethanol", None, "Lager"),
        *((404, "unknown-assay", "POST", path, {"assay": "ale"}, "ale") for path in ("/runs", "/train", "/calibrate")),
    ]
    for path in ("predict", "status", "training", "questions", "runs", "results", "models", "calibrations"):
        cases.append((404, "unknown-assay", "GET", f"/{path}?assay=ale", None, "Lager"))
    for status, code, method, path, body, cause in cases:
        assert cause in refused(untrained, status, code, method, path, json=body)
    for amount in ("NaN", "Infinity", "-1", "1e999", '"5"'):
        body = f'{{"assay": "ethanol", "purpose": "training", "amount": {amount}}}'
        assert "amount" in refused(untrained, 422, "invalid-request", "POST", "/runs", content=body)


def test_the_command_line_sets_up_a_standard_and_lists_its_results(untrained):
    def run(*arguments):
        done = enose(*arguments, "--url", untrained.url)
        assert done.returncode == 0, done.stderr
        return done

    assert "not trained" in run("assay", "wine", "--kind", "conformity", "--test-s", 120).stdout
    for _ in range(8):
        untrained.measure("wine", "training", assay="wine")
    assert "flatters" in run("train", "--assay", "wine").stdout
    untrained.simulator.source.present("beer", 0.25)
    assert "FAIL: distance" in run("run", "--assay", "wine", "--sample-id", "S-1", "--lot", "L7").stdout
    assert "S-1" in run("results", "--lot", "L7", "--combined").stdout
    assert [each["verdict"] for each in json.loads(run("results", "--json").stdout)["items"]] == ["fail"]
    assert "--sample-id S-0042" in run("run", "--label", "S-0042").stderr
    assert "--sample-id" not in run("run", "--label", "S-0042").stderr


def test_a_spoiled_lot_does_not_become_the_standard(untrained, monkeypatch):
    standard(untrained)
    assert collect(untrained, blended(monkeypatch, 0.3), assay="house wine")["state"] != "calibrated"
    assert "baselines have not" in untrained.get("/calibrations")["items"][0]["objection"]
    assert result(untrained, "wine", "house wine")["verdict"] == "pass"
