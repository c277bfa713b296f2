import subprocess
import sys

import numpy as np
import pytest
from support.smells import smells

from enose_daemon.drift import DriftClassifier, DriftError, solve_odcm
from enose_daemon.drift.method import Saved
from enose_daemon.drift.published import METHODS, NoMinimumError, ccpca, linear

every_method = pytest.mark.parametrize("name", METHODS)


def numbered(*args, **kwargs):
    x, y = smells(*args, **kwargs)
    return x, np.unique(y, return_inverse=True)[1]


def trained(name, **settings):
    method = METHODS[name](1, **settings)
    method.fit(*numbered(30))
    return method


def right(method, x, y):
    return np.mean(method.probabilities(x).argmax(axis=1) == y)


def saved(method):
    return {key: np.array(value) for key, value in method.state().items()}


@every_method
def test_straight_after_training_it_is_right_and_sure_except_between_two_classes(name):
    model = DriftClassifier(method=name).fit(*smells(30))
    x, y = smells(30, seed=2)
    probabilities = model.predict_proba(x)
    assert (model.predict(x) == y).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.median(probabilities.max(axis=1)) > 0.9
    blends = x[0] ** np.linspace(0, 1, 201)[:, None] * x[1] ** np.linspace(1, 0, 201)[:, None]
    assert model.needs_label(blends).any()
    assert model.predict_proba(blends).max(axis=1).min() < 0.6


@every_method
def test_reference_runs_of_one_class_win_back_what_drift_took(name):
    method, (x, y) = trained(name), numbered(30, seed=2, drift=1.2)
    before = right(method, x, y)
    method.calibrate(x[y == 1][:8], 1)
    assert before < 0.7
    assert right(method, x, y) > 0.9


@every_method
def test_confirmed_runs_of_other_classes_take_effect_at_once(name):
    method, (x, y) = trained(name), numbered(30, seed=2)
    x[y == 2] = x[y == 2] ** 0.35 * x[y == 0].mean(axis=0) ** 0.65 * np.exp([0.5, -0.5] * 4)
    method.calibrate(x[y == 1][:8], 1)
    before = method.probabilities(x[y == 2])[:, 2].mean()
    method.confirm(x[y == 2][:8], y[y == 2][:8])
    assert method.probabilities(x[y == 2])[:, 2].mean() > before


@every_method
def test_masked_and_constant_features_do_no_harm(name):
    (x, y), (later, truth) = smells(30), smells(30, seed=2)
    x[:, 0], x[:, 1], x[::4, 2], later[:, 3], later[::2, 4] = 0, np.nan, np.nan, np.nan, np.nan
    model, later = DriftClassifier(method=name).fit(np.ma.masked_invalid(x), y), np.ma.masked_invalid(later)
    model.calibrate(later[truth == "tea"][:4], "tea").observe(later)
    assert np.mean(model.predict(later) == truth) > 0.95


@every_method
def test_two_classes_of_one_run_each_can_be_learned(name):
    x, y = smells(1)
    assert (DriftClassifier(method=name).fit(x[:2], y[:2]).predict(x[:2]) == y[:2]).all()


@every_method
def test_a_saved_model_answers_and_goes_on_learning_as_the_original_does(name):
    model, (x, y) = DriftClassifier(method=name).fit(*smells(30)), smells(30, seed=2, drift=0.3)
    x = x[:, [3, 2, 1, 0, 7]]
    model.change_array([3, 2, 1, 0, None]).calibrate(x[y == "tea"][:4], "tea").observe(x[:21])
    twins = model, DriftClassifier.from_bytes(model.to_bytes())
    np.testing.assert_array_equal(*(twin.predict_proba(x) for twin in twins))
    for twin in twins:
        twin.observe(x[21:23]).confirm(x[30:33], y[30:33]).calibrate(x[y == "tea"][4:8], "tea")
    np.testing.assert_allclose(*(twin.predict_proba(x) for twin in twins), atol=1e-9)


@every_method
def test_a_damaged_array_is_refused_or_harmless(name):
    method, (x, y) = trained(name), numbered(4, seed=2)
    method.calibrate(x[y == 1], 1)
    refused = 0
    for key, array in saved(method).items():
        for spoiled in (array * 0, -array, array[:0] if array.ndim else array + 999):
            loaded = METHODS[name](1)
            try:
                loaded.restore(Saved(saved(method) | {key: np.asarray(spoiled)}, 8, 3))
                loaded.calibrate(x[y == 1], 1)
            except DriftError:
                refused += 1
            else:
                assert np.isfinite(loaded.probabilities(x)).all(), key
    assert refused > 10


@every_method
def test_state_stops_growing(name):
    def size(each):
        method, (x, y) = METHODS[name](1), numbered(each)
        method.fit(x, y)
        method.calibrate(x[y == 1], 1)
        method.observe(x)
        method.confirm(x, y)
        return sum(array.size for array in saved(method).values())

    assert size(300) == size(900)


@every_method
def test_it_follows_sensors_that_are_removed_added_and_reordered_twice(name):
    method, (x, y) = trained(name), numbered(30, seed=2)
    method.change_array(np.array([7, -1, 5, 4, 3, 2, 1]))
    method.change_array(np.array([1, 6, 5, 4, 3, 0, 2]))
    assert right(method, x[:, [0, 1, 2, 3, 4, 7, 5]], y) > 0.95


@pytest.mark.parametrize(("name", "settings"), [("odcm", {}), ("ccpca", {}), ("fuzzy", {"bridge": False})])
def test_without_a_bridge_an_array_that_shares_no_sensor_is_refused_and_nothing_changes(name, settings):
    model = DriftClassifier(method=name, **settings).fit(*smells(30))
    before = model.to_bytes()
    with pytest.raises(DriftError, match="sensors that it was trained on"):
        model.change_array([None] * 5)
    assert model.to_bytes() == before


def test_odcm_as_a_method_gives_what_solve_odcm_gives():
    lambdas, (x, y), (later, truth) = (2, 30, 0.01, 40, 3), numbered(30), numbered(6, seed=2, drift=0.5)
    method = trained("odcm", lambdas=lambdas)
    method.calibrate(later[truth == 1], 1)
    _, p_t = solve_odcm(linear.with_bias(method.features(x)), y, *method.pairs(method.runs), lambdas)
    np.testing.assert_allclose(method.weights, p_t, atol=1e-9)


def test_a_calibration_whose_loss_has_no_minimum_is_refused_and_nothing_changes():
    model, (x, y) = DriftClassifier(method="odcm", lambdas=(1, 1, 1e4, 1, 1)).fit(*smells(30)), smells(8, seed=2)
    before = model.to_bytes()
    with pytest.raises(NoMinimumError):
        model.calibrate(x[y == "tea"], "tea")
    assert model.to_bytes() == before


@pytest.mark.parametrize("name", ["tctl", "tmtl"])
def test_the_coupled_tasks_are_solved_as_least_squares_on_their_printed_loss_solves_them(name):
    (ridge, pair, tie), (x, y), (later, truth) = (3.0, 20.0, 7.0), numbered(30), numbered(4, seed=2, drift=0.5)
    method = trained(name, lambdas=(ridge, pair, tie))
    method.calibrate(later[truth == 1], 1)
    method.confirm(later[truth != 1], truth[truth != 1])
    z, (t_s, t_t) = linear.with_bias(method.features(x)), method.pairs(method.runs)
    w, alike = np.diag(np.sqrt(0.01 + np.mean((t_s - t_t) ** 2, axis=0))), np.eye(9)
    if name == "tmtl":
        ridge, pair, tie, alike = ridge / 2, pair / (2 * 12), tie / (2 * 90), z
    terms = [(1, z, 0 * z), (pair, t_s, -t_t), (tie, alike, -alike), (ridge, w, 0 * w), (ridge, 0 * w, w)]
    rows = np.vstack([np.sqrt(weight) * np.hstack(sides) for weight, *sides in terms])
    wanted = np.vstack([np.eye(3)[y], np.zeros((len(rows) - 90, 3))])
    np.testing.assert_allclose(method.weights, np.linalg.lstsq(rows, wanted)[0][9:], atol=1e-9)


def test_the_common_component_is_the_one_that_classes_share_and_not_the_largest_of_one():
    rng = np.random.default_rng(0)
    classes = [rng.normal(size=(400, 4)) * spread for spread in ([3, 1, 1, 1], [3, 1, 1, 1], [3, 1, 4, 1])]
    assert abs(ccpca.common_component(classes, 4)[0]) > 0.98
    assert abs(ccpca.common_component(classes[2:], 4)[2]) > 0.98


@pytest.mark.parametrize("lambdas", [(1, 2), (1, 2, -3), "abc", (1, 2, float("nan"))])
def test_wrong_weights_are_named(lambdas):
    with pytest.raises(DriftError, match="λ, λ1, λ2"):
        DriftClassifier(method="tctl", lambdas=lambdas)


def test_importing_loads_neither_scipy_nor_scikit_learn_and_ccpca_says_what_to_install():
    script = """
import sys
from enose_daemon.drift import DriftClassifier
assert not {"scipy", "sklearn"} & set(sys.modules)
sys.modules["sklearn"] = None
DriftClassifier(method="ccpca").fit([[1.0], [2.0]], ["tea", "beer"])
"""
    assert "enose[svm]" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
