"""What `ok` may rest on, and where every other answer leads. All runs are simulated."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.smells import smells

from enose_daemon.drift import DriftClassifier, NextStep

SENSORS = 16
X, Y = smells(20, sensors=SENSORS)
FRESH, TRUTH = smells(20, 1, sensors=SENSORS)
BEER, TEA, WINE = (FRESH[number::3] for number in range(3))
VINEGAR = np.tile([2, 0.5], SENSORS // 2)


@pytest.fixture
def model():
    return DriftClassifier().fit(X, Y)


def aged(drift, seed=2):
    return smells(20, seed, drift, SENSORS)[0]


def share_ok(model, x):
    return np.mean([answer.status == "ok" for answer in model.assess(x)])


def wrong_ok(model, x, y):
    """Each run is answered, and then observed."""
    wrong = 0
    for run, truth in zip(x, y, strict=True):
        (answer,) = model.assess([run])
        wrong += answer.status == "ok" and answer.label != truth
        model.observe([run])
    return wrong


def columns(x):
    """Four for each sensor, as a fingerprint has."""
    noise = np.random.default_rng(len(x)).lognormal(0, 0.01, (*x.shape, 4))
    return (x[:, :, None] ** [1, 0.9, 0.8, 0.7] * noise).reshape(len(x), -1)


def keeping(x, kept):
    return np.ma.array(x, mask=np.broadcast_to(~np.resize(kept, x.shape[1]), x.shape).copy())


def test_a_product_that_slowly_turns_never_takes_its_class_with_it(model):
    for step in range(1, 21):
        model.calibrate(smells(4, step, sensors=SENSORS)[0][::3], "beer").observe(WINE * VINEGAR ** (step / 20))
    (answer,) = model.assess(WINE[:1] * VINEGAR)
    assert share_ok(model, WINE * VINEGAR**0.5) == 0
    assert answer.next_step.action == "confirm"
    assert "The product has moved" in answer.reason
    assert (model.drift().cause, model.drift().due) == ("product", False)
    assert set(model.predict(WINE)) == {"wine"}
    assert share_ok(model, WINE) > 0.8


def test_the_reference_tells_a_moved_product_from_moved_sensors(model):
    model.observe(WINE[:8] * VINEGAR**0.3)
    assert (model.drift().cause, model.drift().due, share_ok(model, FRESH)) == ("undetermined", True, 0)
    assert {answer.next_step for answer in model.assess(FRESH)} == {NextStep("calibrate")}
    product = deepcopy(model).observe_reference(BEER[:3], "beer").drift()
    assert (product.cause, product.due, product.products) == ("product", False, ("wine",))
    sensors = model.observe_reference(BEER[:3] * VINEGAR**0.3, "beer").drift()
    assert (sensors.cause, sensors.due, sensors.products) == ("sensors", True, ())


def test_reference_runs_alone_make_calibration_due_and_move_no_class(model):
    before = model.predict_proba(FRESH)
    assert model.observe_reference(aged(0.5)[:9:3], "beer").drift().due
    assert np.array_equal(model.predict_proba(FRESH), before)


def test_a_true_reference_after_ordinary_drift_is_accepted(model):
    x = aged(0.2)
    assert model.check_calibration(x[:12:3], "beer").outcome == "accepted"
    assert model.calibrate(x[:12:3], "beer").verification().outcome == "accepted"
    assert share_ok(model, x) > 0.8


def test_after_a_long_time_one_named_run_verifies_the_reference(model):
    x = aged(2)
    verdict = model.check_calibration(x[:12:3], "beer")
    assert (verdict.outcome, verdict.passed, verdict.next_step.action) == ("unverified", True, "confirm")
    assert model.calibrate(x[:12:3], "beer").verification() == ("unverified", verdict.reason, verdict.next_step)
    assert share_ok(model, x[::3]) == 0
    wanted = verdict.next_step.label
    assert model.confirm(x[wanted == TRUTH][:1], [wanted]).verification().outcome == "accepted"
    assert share_ok(model, x) > 0.8


def test_samples_of_other_classes_verify_it_too(model):
    x = aged(2)
    assert model.calibrate(x[:12:3], "beer").observe(x[12:24]).verification().outcome == "accepted"


@pytest.mark.parametrize("bottle", ["tea", "wine"])
def test_a_wrong_bottle_gives_no_wrong_ok_does_not_vouch_for_itself_and_can_be_undone(model, bottle):
    x = aged(2)
    wrong = x[bottle == TRUTH][:4]
    assert model.calibrate(wrong, "beer").check_calibration(wrong, "beer").outcome != "accepted"
    assert wrong_ok(model, x, TRUTH) == 0
    outcome, _, step = model.verification()
    assert (outcome, step) == ("refused", NextStep("calibrate"))
    assert model.check_calibration(x[:12:3], "beer").outcome == "accepted"
    assert wrong_ok(model.calibrate(x[:12:3], "beer"), x, TRUTH) == 0
    assert share_ok(model, x) > 0.8


@pytest.mark.parametrize("drift", [0, 0.1, 0.3, 0.6])
def test_a_class_added_after_unseen_drift_swallows_no_other_and_survives_the_next_calibration(drift):
    x, model = aged(drift), DriftClassifier().fit(X[Y != "wine"], Y[Y != "wine"])
    model.confirm(x[2:18:3], ["wine"] * 6)
    assert wrong_ok(deepcopy(model), x, TRUTH) == 0
    assert model.check_calibration(x[:12:3], "beer").passed
    assert wrong_ok(model.calibrate(x[:12:3], "beer"), x, TRUTH) == 0
    assert share_ok(model, x[2::3]) > 0.7


def test_a_class_added_while_a_calibration_is_unverified_does_not_make_the_guard_refuse_the_reference():
    x, model = aged(2), DriftClassifier().fit(X[Y != "tea"], Y[Y != "tea"])
    model.calibrate(x[:12:3], "beer").confirm(x[1:18:3], ["tea"] * 6)
    assert model.verification().outcome == "unverified"
    assert model.check_calibration(x[12:24:3], "beer").passed


def test_later_labelled_runs_show_whether_the_sensors_are_in_the_same_state(model):
    assert model.same_state(FRESH[:6], TRUTH[:6]) is True
    assert model.same_state(aged(0.3)[:6], TRUTH[:6]) is False
    assert model.same_state(FRESH[:2], ["milk"] * 2) is None


def test_a_model_that_learns_from_labels_only_still_watches_for_drift():
    model = DriftClassifier(learn_from_samples=False).fit(X, Y)
    before = model.predict_proba(FRESH)
    assert model.observe(aged(0.05)).observe(aged(0.4)).drift().due
    assert np.array_equal(model.predict_proba(FRESH), before)


@pytest.mark.parametrize("kept", [[True, False, False, False], [False, True, True, False]])
def test_a_run_with_some_columns_of_every_sensor_can_be_ok_has_limits_and_teaches(kept):
    model, x = DriftClassifier(4).fit(columns(X), Y), keeping(columns(FRESH), kept)
    assert share_ok(model, x) > 0.85
    assert share_ok(model, keeping(columns(WINE * VINEGAR**0.4), kept)) == 0
    assert not np.array_equal(model.predict_proba(x), model.observe(x).predict_proba(x))
    later = keeping(columns(aged(0.3)), kept)
    assert model.check_calibration(later[:12:3], "beer").passed
    assert share_ok(model.calibrate(later[:12:3], "beer"), later) > 0.8


def test_too_few_sensors_are_counted_by_sensor_and_listed():
    model = DriftClassifier(4).fit(columns(X), Y)
    (answer,) = model.assess(keeping(columns(FRESH[:1]), np.arange(4 * SENSORS) < 4 * 7))
    assert (answer.next_step, answer.sensors) == (NextStep("measure-again"), tuple(range(7, SENSORS)))


def test_a_new_sensor_that_was_dead_at_its_first_calibration_is_picked_up_at_the_next(model):
    model.change_array([None, *range(1, SENSORS)]).calibrate(keeping(BEER[:4], np.arange(SENSORS) > 0), "beer")
    assert not model.coordinates(FRESH)[:, 0].any()
    assert model.calibrate(BEER[4:8], "beer").coordinates(FRESH)[:, 0].all()
    assert share_ok(model, FRESH) > 0.8


def test_a_new_board_names_each_class_that_it_lacks_and_asks_about_each_once(model):
    x = 3 * FRESH[:, ::-1]
    model.change_array([None] * SENSORS)
    assert not model.check_calibration(np.random.default_rng(0).normal(0, 1e-3, (4, SENSORS)), "beer").passed
    model.calibrate(x[:12:3], "beer").confirm(x[1:2], ["tea"])
    assert {answer.next_step for answer in model.assess(x)} == {NextStep("confirm", "wine")}
    assert not model.needs_label(x[1::3]).any()
    assert model.observe(x[2:12:3]).needs_label(x[14::3]).sum() == 1


@settings(max_examples=20)
@given(st.integers(0, 999), st.floats(0, 2), st.booleans())
def test_every_doubt_has_a_reason_and_a_next_step_and_nothing_is_ok_while_due(seed, drift, calibrate):
    x, model = smells(5, seed, drift, SENSORS)[0], DriftClassifier().fit(X, Y)
    if calibrate:
        model.calibrate(x[seed % 3 :: 3], "beer")
    snapshot = deepcopy(model)
    before = snapshot.to_bytes()
    for answer in model.observe(x).assess(np.vstack([x, FRESH[:6]])):
        assert (answer.status != "ok") == bool(answer.reason) == (answer.next_step is not None)
        assert answer.status != "ok" or (answer.confidence >= 0.9 and not model.drift().due)
    assert snapshot.to_bytes() == before
