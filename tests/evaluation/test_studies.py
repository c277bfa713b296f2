import json
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from support.studies import imported, months

from enose_daemon.drift import DEFAULT_METHOD, METHOD_NAMES
from enose_daemon.evaluation import Plan, evaluate
from enose_daemon.files import ReadOptions, read


def data(runs, **plan):
    return json.loads(json.dumps(evaluate(runs, Plan(**plan)).data, allow_nan=False))


def accuracies(found):
    return {method["method"]: method["balanced_accuracy"] for method in found["methods"]}


def test_batches_are_replayed_by_default_and_every_method_answers_the_same_runs():
    found = data(months(), methods=["all"], repeats=2, force=True)
    assert (found["study"], found["parts"]) == ("replay", ["month 2", "month 3"])
    assert list(accuracies(found)) == [*METHOD_NAMES, "labelled-only", "uncalibrated"]
    assert accuracies(found)["odcm"] > accuracies(found)["uncalibrated"]
    for method in found["methods"]:
        assert sorted(np.sum(method["confusion"], axis=1)) == [24, 48, 48]
        assert np.trace(method["confusion"]) == method["right"]
    assert [test["first"] for test in found["wilcoxon"]] == [DEFAULT_METHOD] * (len(METHOD_NAMES) + 1)


def test_the_same_seed_gives_the_same_report_and_missing_features_are_no_obstacle():
    runs = months()
    for run in runs[::5]:
        run.features[2] = np.nan
    assert data(runs, shuffle=True) == data(runs, shuffle=True)


def test_leaving_out_whole_bottles_exposes_a_model_that_only_knows_the_bottle():
    rng = np.random.default_rng(0)
    runs = [
        replace(run, label="ab"[bottle % 2], group=f"bottle {bottle}", features=centre + rng.normal(0, 0.01, 8))
        for bottle, centre in enumerate(rng.normal(5, 1, (8, 8)))
        for run in imported(1)
    ]
    by_group, by_run = data(runs, methods=["fuzzy"]), data(runs, methods=["fuzzy"], leave_out="runs")
    assert by_group["study"] == "left-out"
    assert accuracies(by_group)["fuzzy"] < 80 < accuracies(by_run)["fuzzy"]


@pytest.mark.parametrize("study", ["replay", "stream", "left-out", "references"])
def test_a_study_counts_the_answers_that_were_wrong_and_ok(study):
    runs = months((0, 0))
    runs[-1] = replace(runs[-1], label=runs[-2].label)
    plan = {"repeats": 1, "references": 1} if study in ("replay", "references") else {}
    found = data(runs, study=study, methods=["tracking"], **plan)
    first = found["scores" if study == "references" else "methods"][0]
    answers = first.get("answers", 35)
    assert first["wrong_ok_percent"] == pytest.approx(100 / answers)
    assert first["ok_percent"] > 50


def test_classes_whose_groups_could_not_be_left_out_are_named():
    runs = [
        replace(run, group="one pot" if run.label == "tea" else f"{run.label} {n % 2}")
        for n, run in enumerate(imported(4))
    ]
    assert data(runs)["ungrouped"] == ["tea"]
    assert any("left out singly" in note for note in data(imported(4))["notes"])


def test_a_class_of_one_run_is_missed_and_leaves_no_model_of_one_class():
    runs = imported(3, label="beer") + imported(1, label="wine")[:1]
    assert data(runs, methods=["tracking"])["methods"][0]["confusion"][1] == [1, 0]


def test_refused_calibrations_are_counted():
    runs = imported(group="a") + [replace(run, features=run.features / 1000) for run in imported(seed=1, group="b")]
    for force, outcome in [(False, "refused"), (True, "forced")]:
        assert data(runs, methods=["tracking"], force=force)["methods"][0]["calibrations"] == {outcome: 3}


def test_the_advice_is_the_best_class_and_the_fewest_runs_that_come_near_the_best():
    found = data(months((0, 1.5)), study="references", methods=["odcm"], references=4)
    scores = {(row["reference"], row["references"]): row["balanced_accuracy"] for row in found["scores"]}
    best, count = found["advice"].values()
    assert scores[best, 4] == max(scores[label, 4] for label in ("beer", "tea", "wine"))
    curve = {n: score for (label, n), score in scores.items() if label == best}
    assert sorted(curve) == [1, 2, 3, 4, 6]
    assert count == min(n for n, score in curve.items() if score >= max(curve.values()) - 1)


def test_test_then_train_recovers_from_simulated_sudden_drift_and_says_that_it_is_simulated():
    report = evaluate(imported(20), Plan("stream", ["fuzzy", "uncalibrated"], simulate="sudden"))
    learning, still = (method["by_part"] for method in report.data["methods"])
    assert report.title.startswith("SIMULATED sudden")
    assert report.data["simulated"] == "sudden"
    assert learning[-1] > 95 > still[-1]


@pytest.mark.parametrize("all_classes", [False, True])
def test_the_papers_protocol_is_labelled_and_tuning_on_the_test_set_flatters(all_classes):
    report = evaluate(months((0, 1, 2.5)), Plan("paper", ["all"], tries=12, all_classes=all_classes))
    assert "TUNED ON THE TEST SET" in report.title
    assert report.data["tuned_on_test_set"]
    assert len(json.loads(json.dumps(report.data, allow_nan=False))["results"]) == 8
    for result in report.data["results"]:
        assert result["best_for_each_test_set"] >= result["best_single"] >= max(result["median"], result["default"])
    assert report.data["results"][0]["without_minimum"] > 0


def test_the_plots_are_written_with_labels_as_plain_text(tmp_path, recwarn):
    odd = {"beer": "$\\frac{$", "tea": "茶", "wine": "_<b>wine"}
    runs = [replace(run, label=odd[run.label]) for run in months()]
    found = data(runs, study="paper", tries=3, plots=tmp_path / "new")
    assert {path.stem for path in (tmp_path / "new").iterdir()} == {"pca-by-batch", "sensitivity", "accuracy-against-n"}
    assert set(odd.values()) <= set(ElementTree.parse(found["plots"][-1]).getroot().itertext())
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_a_single_sensor_can_be_plotted(tmp_path):
    runs = [replace(run, sensors=run.sensors[:1], features=run.features[:1]) for run in imported(3)]
    data(runs, plots=tmp_path, plot_format="png")
    assert (tmp_path / "pca-by-batch.png").read_bytes().startswith(b"\x89PNG")


def test_missing_extras_are_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ValueError, match=r"enose\[plots\]"):
        data(months(), plots=tmp_path)
    assert any("enose[svm]" in note for note in data(imported(2), methods=["all"])["notes"])


@pytest.mark.parametrize(
    ("runs", "plan", "message"),
    [
        (months(), {"methods": ["svm"]}, "no method 'svm'. Choose from"),
        (months(), {"methods": ["fuzzy:no-such"]}, "Wrong settings"),
        (months(), {"reference": "rum"}, "'rum' cannot be the reference"),
        (months(), {"study": "paper", "methods": ["fuzzy"]}, "Leave out fuzzy"),
        (months(), {"study": "paper", "references": 200}, "at most 128"),
        (months(), {"study": "left-out", "simulate": "sudden"}, "--simulate has no effect"),
        (months(), {"change_array": ([0], [8])}, "no sensor 9"),
        (months(each=1), {"all_classes": True}, "No run is left to score"),
        (imported(), {"reference": "tea"}, "needs batches in time"),
        (imported(), {"leave_out": "groups"}, "not in two or more groups"),
        (imported(2), {"simulate": "gradual"}, "three runs of each class"),
    ],
)
def test_a_study_that_cannot_be_done_says_why(runs, plan, message):
    with pytest.raises(ValueError, match=message):
        data(runs, **plan)


def test_on_the_gas_batches_tuned_odcm_comes_near_the_paper_and_misses_its_own_reference_class(real_data):
    runs = read([real_data / "gas-drift"], ReadOptions(features_per_sensor=8))
    jump, next_batch = data(runs, study="paper", reference="4", references=29, tries=60)["results"]
    assert jump["best_for_each_test_set"] > 85
    assert next_batch["best_for_each_test_set"] > 94
    assert jump["reference_recognised"] < 60
