import subprocess
import sys

import numpy as np
import pytest
from support.smells import CLASSES, smells

from enose_daemon.drift import METHOD_NAMES, DriftClassifier, DriftError, left_out, left_out_answers

X, Y = smells(12)
HOLED = np.where(np.eye(*X.shape), np.nan, X)


@pytest.fixture
def model():
    return DriftClassifier().fit(X, Y)


@pytest.mark.parametrize(
    "names",
    [[3, 1, 2], [0.5, 1.5, -1.0], ["a", 1, None], [(1, "a"), (1, "b"), (2, ("c",))], [2**70, 1, 0], ["a\0", "a", ""]],
)
def test_labels_of_any_type_come_back_as_given_and_survive_saving(names):
    labels = names * 12
    model = DriftClassifier().fit(X, labels).calibrate(X[::3], names[0])
    assert DriftClassifier.from_bytes(model.to_bytes()).predict(X).tolist() == labels


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.calibrate(X, "milk"), "no class 'milk'"),
        (lambda m: m.calibrate(X, ["tea"]), "label"),
        (lambda m: m.confirm(X[:2], ["tea"]), "each of the 2 runs"),
        (lambda m: m.observe(X[:, :5]), "takes 8 features a run, but got 5"),
        (lambda m: m.observe(HOLED), "Feature 0 of run 0 is nan"),
        (lambda m: m.predict(X * np.inf), "must be finite"),
        (lambda m: m.predict(X * 1e300), "must be finite"),
        (lambda m: m.predict(X[0]), "a row for each run"),
        (lambda m: m.predict(X[:0]), "not empty"),
        (lambda m: m.predict([[1, 2], [3]]), "table of numbers"),
        (lambda m: m.predict([["strong"] * 8]), "table of numbers"),
        (lambda m: m.predict(X * 1j), "complex"),
        (lambda m: m.fit(X, ["tea"] * len(X)), "at least two classes"),
        (lambda m: m.fit(X, [np.nan, 1, 2] * 12), "NaN"),
        (lambda m: m.fit(X, Y, groups=[1]), "one group for each"),
        (lambda m: m.fit(np.ones((2, 1025)), [1, 2]), "1 to 1024 features"),
        (lambda m: m.fit(np.ma.array(X, mask=np.outer(Y == "tea", np.ones(8))), Y), "any run of 'tea'"),
        (lambda m: m.change_array([0, 8]), "old sensors are 0 to 7"),
        (lambda m: m.change_array([-1]), "old sensors are 0 to 7"),
        (lambda m: m.change_array([0.5]), "old sensors are 0 to 7"),
        (lambda m: m.change_array([1, 1]), "twice"),
        (lambda m: m.change_array([]), "must list"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(model, call, message):
    before = model.to_bytes()
    with pytest.raises(DriftError, match=message):
        call(model)
    assert model.to_bytes() == before


@pytest.mark.parametrize(
    "call", [lambda m: m.predict(X), lambda m: m.calibrate(X, "tea"), lambda m: m.drift(), lambda m: m.to_bytes()]
)
def test_an_untrained_model_says_so(call):
    with pytest.raises(DriftError, match="not been trained"):
        call(DriftClassifier())


@pytest.mark.parametrize("settings", [{"method": "magic"}, {"features_per_sensor": 0}, {"fast": True}, {"matching": 1}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(DriftError):
        DriftClassifier(**settings)


def test_features_must_divide_into_sensors():
    with pytest.raises(DriftError, match="do not divide"):
        DriftClassifier(3).fit(X, Y)


def test_asking_changes_nothing(model):
    later, before = smells(2, 1, drift=0.5)[0], model.to_bytes()
    for ask in (model.predict, model.assess, model.needs_label, model.coordinates):
        ask(later)
    model.check_calibration(later, "tea"), model.enough_references(later, "tea"), model.drift()
    assert model.to_bytes() == before


def test_the_model_keeps_no_hold_on_the_callers_arrays(model):
    x = X.copy()
    before = model.calibrate(x[::3], "beer").observe(x).to_bytes()
    x[:] = 0
    assert model.to_bytes() == before


def test_masked_rows_in_a_list_stay_masked(model):
    masked = np.ma.masked_invalid(HOLED)
    assert np.array_equal(model.predict_proba(list(masked)), model.predict_proba(masked))


@pytest.mark.parametrize(("each", "sensors"), [(1, 8), (2, 128), (3, 32), (20, 3)])
def test_few_runs_and_a_single_reference_are_enough(each, sensors):
    model = DriftClassifier().fit(*smells(each, sensors=sensors))
    x, y = smells(20, 1, drift=0.2, sensors=sensors)
    assert np.mean(model.calibrate(x[:1], y[0]).predict(x) == y) > 0.85


def test_one_sensor_tells_strong_from_weak():
    model = DriftClassifier().fit([[1.0], [1.1], [5.0], [5.4]], ["weak", "weak", "strong", "strong"])
    assert model.calibrate([[0.8]], "weak").predict([[0.85], [4.0]]).tolist() == ["weak", "strong"]


def test_left_out_runs_are_recognised():
    assert left_out(X, Y).tolist() == Y.tolist()


def test_leaving_out_whole_groups_exposes_a_class_that_is_only_its_bottles():
    rng = np.random.default_rng(0)
    bottle = np.arange(24).repeat(4)
    x, y = 10 + rng.normal(size=(24, 32))[bottle] + rng.normal(0, 0.05, (96, 32)), bottle % 2
    assert np.mean(left_out(x, y) == y) > 0.95
    assert np.mean(left_out(x, y, bottle) == y) < 0.75


def test_left_out_copes_with_a_class_of_one_group_and_a_class_of_one_run():
    kept = (Y != "wine") | (np.arange(len(Y)) == 2)
    groups = np.where(Y == "tea", "one pot", np.arange(len(Y)) // 9)
    right = left_out(X[kept], Y[kept], groups[kept]) == Y[kept]
    assert right.tolist() == (Y[kept] != "wine").tolist()
    assert left_out(X[:2], Y[:2]).tolist() == CLASSES[1::-1].tolist()


def test_the_default_method_needs_neither_scipy_nor_scikit_learn():
    script = """
import sys, numpy as np
from enose_daemon.drift import DriftClassifier
x = np.random.default_rng(0).lognormal(size=(30, 4))
model = DriftClassifier().fit(x, [0, 1] * 15).calibrate(x[:2], 0).observe(x)
model.assess(x), model.check_calibration(x, 0), model.change_array([0, None, 1, 2]).calibrate(x, 1).to_bytes()
print(sorted({"scipy", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_new_label_adds_a_class_and_keeps_the_others(method):
    fresh, truth = smells(10, 1)
    model = DriftClassifier(method=method).fit(X[Y != "tea"], Y[Y != "tea"]).confirm(X[Y == "tea"][:6], ["tea"] * 6)
    assert model.classes_.tolist() == ["beer", "wine", "tea"]
    assert DriftClassifier.from_bytes(model.to_bytes()).score(fresh, truth) > 0.9


def test_left_out_gives_statuses_and_names_the_classes_whose_groups_it_could_not_leave_out():
    answers = left_out_answers(X, Y, np.where(Y == "tea", "one pot", np.arange(len(Y)) // 9))
    assert answers.ungrouped == ["tea"]
    assert np.mean(answers.statuses == "ok") > 0.8
    assert left_out_answers(X, Y).ungrouped == CLASSES.tolist()
