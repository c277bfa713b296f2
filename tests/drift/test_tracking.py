"""The default method on simulated runs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import entropy
from support.smells import smells

from enose_daemon.drift import DriftClassifier, matching
from enose_daemon.drift.clusters import ward
from enose_daemon.drift.gaussians import GaussianClasses

X, Y = smells(20)
FRESH, TRUTH = smells(30, 1)
STRANGER = FRESH[::3] * np.tile([3, 0.3], 4)


@pytest.fixture
def model():
    return DriftClassifier().fit(X, Y)


def right(model, x, y=TRUTH):
    return np.mean(model.predict(x) == y)


def statuses(model, x):
    return np.array([answer.status for answer in model.assess(x)])


def without(x, *sensors):
    return np.ma.array(x, mask=np.broadcast_to(np.isin(np.arange(x.shape[1]), sensors), x.shape).copy())


def test_one_reference_class_restores_all_of_them(model):
    x, _ = smells(30, 1, drift=1.5)
    assert right(model, x) < 0.7
    assert right(model.calibrate(x[:9:3], "beer"), x) > 0.97


def test_runs_teach_the_same_singly_and_together():
    x, _ = smells(150, 1, drift=0.3)
    singly, together = (DriftClassifier().fit(X, Y).calibrate(x[:9:3], "beer") for _ in range(2))
    for run in x:
        singly.observe([run])
    assert np.allclose(singly.predict_proba(x), together.observe(x).predict_proba(x))
    assert singly.drift().score == pytest.approx(together.drift().score)


def test_a_long_burst_of_one_class_does_not_displace_the_others(model):
    x, _ = smells(1500, 2, drift=0.3)
    model.calibrate(x[:9:3], "beer").observe(x[1::3] * np.linspace(0.8, 1.2, 1500)[:, None])
    assert right(model, x[:90]) > 0.97


def test_an_untaught_smell_is_unknown_and_teaches_nothing(model):
    before = model.predict_proba(FRESH)
    assert set(statuses(model.observe(STRANGER), STRANGER)) == {"unknown"}
    assert np.array_equal(model.predict_proba(FRESH), before)
    assert np.mean(statuses(model.observe_reference(FRESH[:9:3], "beer"), FRESH) == "ok") > 0.9


def test_a_mixture_of_two_classes_is_not_ok_and_is_asked_about(model):
    mixtures = np.sqrt(FRESH[::3] * FRESH[1::3])
    assert "ok" not in statuses(model, mixtures)
    assert np.mean([model.needs_label([run]) for run in mixtures]) > 0.8
    assert np.mean([model.needs_label([run]) for run in FRESH]) < 0.05


def test_an_unverified_calibration_is_asked_about_first_by_a_run_like_its_bottle(model):
    x, y = smells(5, 1, drift=0.3)
    assert model.calibrate(x[::3], "beer").verification().outcome == "unverified"
    assert model.question_value(x[:3]).argmax() == 0
    assert model.confirm(x[:1], y[:1]).verification().outcome == "accepted"


def test_after_a_calibration_a_class_is_asked_about_only_while_its_runs_are_in_doubt(model):
    x, y = smells(5, 1, drift=0.3)
    model.calibrate(x[::3], "beer").confirm(x[:1], y[:1])
    assert model.needs_label(x[:3]).tolist() == [False, True, True]
    assert statuses(model.confirm(x[1:2], y[1:2]), x[:3]).tolist() == ["ok"] * 3
    assert not model.needs_label(x[:3]).any()


def test_an_answer_takes_effect_at_once(model):
    label = next(label for label in model.classes_ if label not in model.predict(STRANGER))
    assert set(model.confirm(STRANGER[:15], [label] * 15).predict(STRANGER[15:])) == {label}


def test_a_masked_sensor_is_as_if_it_were_not_there():
    model = DriftClassifier(views=False).fit(X, Y)
    smaller = DriftClassifier(views=False).fit(X, Y).change_array([0, 1, 3, 4, 5, 6, 7])
    assert np.allclose(model.predict_proba(without(FRESH, 2)), smaller.predict_proba(np.delete(FRESH, 2, axis=1)))


def test_what_lies_under_the_mask_teaches_nothing():
    def trained(hidden):
        x = without(np.where(np.arange(8) == 2, hidden, FRESH), 2)
        return DriftClassifier().fit(X, Y).calibrate(x[::3], "beer").observe(x).confirm(x, TRUTH)

    assert trained(np.nan).to_bytes() == trained(7.0).to_bytes()
    assert right(trained(np.nan), FRESH) > 0.97


def test_dead_constant_and_noisy_sensors_in_training_do_no_harm():
    def spoiled(x, constant):
        noise = np.random.default_rng(len(x)).normal(0, 1e-4, len(x))
        return np.column_stack([x, noise, np.full(len(x), constant), np.ones(len(x))])

    model = DriftClassifier().fit(without(spoiled(X, 0), 10), Y)
    assert right(model, spoiled(FRESH, 5)) > 0.97
    assert np.mean(statuses(model, spoiled(FRESH, 5)) == "ok") > 0.85


def test_a_sensor_that_one_class_saturates_is_still_used():
    x = np.ma.array(X, mask=np.outer(Y == "wine", np.arange(8) < 2))
    assert right(DriftClassifier().fit(x, Y), FRESH) > 0.97


def test_too_few_sensors_never_give_ok(model):
    assert set(statuses(model, without(FRESH, *range(5)))) == {"uncertain"}
    assert np.allclose(model.predict_proba(without(FRESH, *range(8))), 1 / 3)


def test_calibration_falls_due_names_the_sensor_and_is_cleared(model):
    assert not any(model.observe([run]).drift().due for run in smells(150, 2)[0])
    shifted = FRESH * np.where(np.arange(8) == 5, 1.8, 1)
    drift = model.observe(shifted[:12]).drift()
    assert (drift.due, drift.sensors) == (True, [5])
    assert not model.calibrate(shifted[:12:3], "beer").observe(shifted).drift().due


def test_slow_drift_is_followed_and_still_reported(model):
    for step in range(40):
        x, y = smells(10, step, drift=step / 100)
        model.observe(x)
    assert right(model, x, y) > 0.95
    assert model.drift().due


def test_the_guard_passes_drift_and_reports_each_sensors_move(model):
    gains = np.exp(np.linspace(-0.7, 0.4, 8))
    verdict = model.check_calibration(FRESH[::3] * gains, "beer")
    assert verdict.passed
    assert np.allclose(verdict.moved, np.log(gains), atol=0.08)


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        (FRESH[1:12:3], "The reference smelled more like tea than beer"),
        (FRESH[[0, 3, 2, 6]], "Run 3 of these 4 smelled more like wine"),
        (FRESH[:12:3] / 50, "vial empty"),
        (FRESH[:12:3] * [[1], [0.001], [1], [1]], "Run 2 of these 4 gave only"),
        (FRESH[:12:3] * np.where(np.arange(8) == 3, 0.002, 1), "A sensor changed"),
        (without(FRESH[:12:3], *range(6)), "Most sensors"),
    ],
)
def test_the_guard_refuses_with_the_reason_and_calibrate_still_obeys(model, runs, reason):
    verdict, before = model.check_calibration(runs, "beer"), model.to_bytes()
    assert not verdict.passed
    assert reason in verdict.reason
    assert model.calibrate(runs, "beer").to_bytes() != before


def test_scattered_references_need_more_runs_than_steady_ones(model):
    scattered = FRESH[::3] * np.random.default_rng(0).lognormal(0, 0.6, (30, 8))
    assert [model.enough_references(FRESH[::3][:n], "beer") for n in (1, 4)] == [False, True]
    assert [model.enough_references(scattered[:n], "beer") for n in (4, 8)] == [False, True]


def test_reordered_and_removed_sensors_are_trusted_at_once(model):
    order = [7, 2, 0, 1, 6, 4, 3]
    assert right(model.change_array(order), FRESH[:, order]) > 0.97
    assert np.mean(statuses(model, FRESH[:, order]) == "ok") > 0.9


def test_a_replaced_sensor_is_uncertain_until_calibrated_and_then_the_others_vouch_for_it(model):
    x = smells(30, 1, sensors=8)[0] * np.where(np.arange(8) == 0, 40, 1)
    model.change_array([None, *range(1, 8)])
    assert model.drift()[:3] == (1, True, [0])
    assert right(model, x) > 0.97
    assert set(statuses(model, x)) == {"uncertain"}
    assert np.mean(statuses(model.calibrate(x[:9:3], "beer"), x) == "ok") > 0.8


def test_a_board_that_shares_no_sensor_is_trusted_once_its_classes_are_confirmed(model):
    x = 3 * FRESH[:, [6, 1, 4, 0, 3, 7]]
    model.change_array([None] * 6)
    assert set(statuses(model.observe(x), x)) == {"uncertain"}
    assert model.check_calibration(x[:12:3], "beer").passed
    model.calibrate(x[:12:3], "beer").observe(x)
    assert set(statuses(model, x)[TRUTH != "beer"]) == {"uncertain"}
    model.confirm(x[:3], TRUTH[:3])
    assert right(model, x) > 0.95
    assert np.mean(statuses(model, x) == "ok") > 0.6


def test_a_change_that_is_undone_before_calibrating_leaves_no_trace(model):
    before = model.to_bytes()
    assert model.change_array([None, *range(8)]).change_array(range(1, 9)).to_bytes() == before


@given(st.integers(0, 999), st.integers(2, 60), st.integers(1, 12))
def test_clusters_agree_with_scipys(seed, points, count):
    z = np.random.default_rng(seed).normal(size=(points, 3))
    ours, theirs = ward(z, count)[0].argmax(axis=0), fcluster(linkage(z, "ward"), count, "maxclust")
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_the_quick_cost_of_a_labelling_is_the_documented_one():
    rng = np.random.default_rng(0)
    prior, z = GaussianClasses.of(rng.normal(size=(30, 5)), np.arange(30) % 3), rng.normal(size=(7, 5))
    labellings = rng.integers(3, size=(20, 6))
    quick = matching.Labellings(prior, z, np.eye(7, dtype=bool), np.array([1]), prior).cost(labellings)

    def cost(labelling):
        classes = [1, *labelling]
        shifts = prior.shift_covariance(matching.SHARED, matching.ALIKE, matching.OWN)
        omega = shifts[np.ix_(classes, classes)] + (matching.CLUSTER + matching.RUN) * np.eye(7)
        delta, nearness = z - prior.means[classes], np.log1p(prior.distances(z[1:]))[np.arange(6), labelling]
        volume = np.linalg.det(omega + matching.VOLUME / 5 * delta @ np.linalg.solve(prior.covariance, delta.T))
        return (
            np.log(volume / np.linalg.det(omega))
            + matching.NEARNESS * nearness.mean()
            + matching.ENTROPY * 6 / matching.ENTROPY_RUNS * entropy(np.bincount(labelling))
        )

    assert np.ptp(quick - [cost(labelling) for labelling in labellings]) < 1e-9
