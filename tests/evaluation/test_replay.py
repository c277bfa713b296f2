from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.smells import smells

from enose_daemon.drift import DriftClassifier
from enose_daemon.evaluation import Rules, Runs, replay, serve
from enose_daemon.evaluation.model import Model
from enose_daemon.evaluation.simulated import STRENGTHS, drifting


class Watched(DriftClassifier):
    """Notes which runs reach each call, by their first feature."""

    def __init__(self):
        super().__init__(method="odcm")
        self.calls = []

    def __getattribute__(self, name):
        found = super().__getattribute__(name)
        if name not in ("calibrate", "confirm", "observe", "observe_reference", "assess"):
            return found

        def noted(x, *rest):
            self.calls += [(name, value) for value in x[:, 0]]
            return found(x, *rest)

        return noted

    def needs_label(self, x):
        return np.ones(len(x), dtype=bool)

    def seen(self, name):
        return [value for call, value in self.calls if call == name]


def served(batch, rules, learn=True, product=None):
    model = Watched().fit(*smells(10))
    return model, serve(Model(model, np.empty((2, 0))), batch, rules, np.random.default_rng(0), learn, product)


def later(each=10):
    return Runs.of("later", *smells(each, seed=1, drift=0.2))


@given(
    st.builds(
        Rules,
        reference=st.sampled_from([None, "tea"]),
        references=st.integers(1, 12),
        questions=st.integers(0, 7),
        most_runs=st.none() | st.integers(1, 40),
        **dict.fromkeys(["all_classes", "teach", "shuffle"], st.booleans()),
    )
)
def test_no_scored_run_teaches_before_it_is_answered_and_each_is_observed_before_it_is_confirmed(rules):
    model, answers = served(later(), rules)
    scored = model.seen("assess")
    assert len(set(scored)) == len(answers.truth)
    assert set(answers.truth) == {"beer", "tea", "wine"}
    for run in scored:
        calls = [call for call, value in model.calls if value == run]
        assert calls in (["assess", "observe"], ["assess", "observe", "confirm"])
    asked = len(set(scored) & set(model.seen("confirm")))
    assert asked == (len(scored) if rules.teach else min(rules.questions, len(scored)))


def test_runs_are_answered_in_the_order_of_measuring_and_untaught_classes_are_left_alone():
    batch = later()
    batch.labels[::7] = "rum"
    model, _ = served(batch, Rules())
    assert model.seen("assess") == batch.x[batch.labels != "rum", 0].tolist()


def test_runs_measured_as_references_are_the_ones_calibrated_on():
    batch = later()
    batch = replace(batch, purposes=np.where(np.isin(np.arange(30), [4, 10]), "reference", "sample"))
    model, answers = served(batch, Rules("tea", 8, force=True))
    assert sorted(model.seen("calibrate")) == sorted(batch.x[[4, 10], 0])
    assert len(answers.truth) == 28


def test_each_run_of_a_small_batch_is_learned_before_the_next_is_answered():
    model, _ = served(later(), Rules())
    assert [call for call, _ in model.calls] == ["assess", "observe"] * 30


@pytest.mark.parametrize("force", [False, True])
def test_references_that_the_guard_refuses_are_only_evidence_unless_forced(force):
    batch = later()
    batch.x[batch.labels == "tea"] /= 1000
    model, _ = served(batch, Rules("tea", 3, force=force))
    assert len(model.seen("observe_reference")) == 3
    assert model.seen("calibrate") == (model.seen("observe_reference") if force else [])


def test_one_product_is_served_with_the_references_and_no_other_samples():
    batch = later()
    model, answers = served(batch, Rules("tea", 3, force=True), product="beer")
    assert set(answers.truth) == {"beer"}
    assert model.seen("observe") == batch.x[batch.labels == "beer", 0].tolist()
    assert len(model.seen("calibrate")) == 3


def test_serving_one_product_at_a_time_scores_the_same_runs_each_as_if_it_were_alone():
    batches, rules = [later(), later(), later()], Rules("tea", 3)
    mixed, apart = (list(replay("odcm", batches, replace(rules, one_product=one))) for one in (False, True))
    assert [sorted(answers.truth) for _, answers in apart] == [answers.truth.tolist() for _, answers in apart]
    assert [sorted(answers.truth) for _, answers in apart] == [sorted(answers.truth) for _, answers in mixed]


def test_the_labelled_only_method_does_not_learn_from_samples():
    before = Model.trained("tracking", Runs.of("first", *smells(10))).classifier.predict_proba(later().x)
    for method, unmoved in [("labelled-only", True), ("tracking", False)]:
        model = Model.trained(method, Runs.of("first", *smells(10)))
        serve(model, Runs.of("next", *smells(30, seed=2, drift=0.02)), Rules(), np.random.default_rng(0))
        assert np.array_equal(model.classifier.predict_proba(later().x), before) == unmoved


def test_the_uncalibrated_model_is_told_nothing_and_answers_the_same_runs():
    rules = Rules("tea", 3, all_classes=True, questions=2, shuffle=True)
    (still, _), (learning, _) = served(later(), rules, learn=False), served(later(), rules)
    assert still.calls == [("assess", run) for run in learning.seen("assess")]


@pytest.mark.parametrize(("scenario", "runs"), [("lifetime", [20, 20]), ("jump", [20, 20]), ("next-batch", [20, 30])])
def test_a_scenario_decides_which_batch_trains(scenario, runs):
    first = later()[np.arange(30) % 3 > 0]
    found = replay("odcm", [first, later(), later()], Rules(scenario=scenario))
    assert [len(answers.truth) for _, answers in found] == runs


def test_after_a_changed_array_only_the_new_sensors_are_read():
    spoiled = later()
    spoiled.x[:, :2] = 1e6
    ((_, answers),) = replay("odcm", [later(), spoiled], Rules(change_array=(range(7), [7, 6, 5, 4, 3, 2])))
    assert (answers.given == answers.truth).all()


@pytest.mark.parametrize("kind", STRENGTHS)
def test_simulated_drift_follows_its_schedule_and_repeats_no_training_run(kind):
    training, *periods = drifting(Runs.of("all", *smells(40)), kind)

    def level(batch):
        return np.log(batch.x[batch.labels == "tea"]).mean(axis=0)

    moved = np.array([np.linalg.norm(level(period) - level(training)) for period in periods])
    np.testing.assert_allclose(moved / moved.max(), STRENGTHS[kind], atol=0.15)
    assert not np.isin(training.x[:, 0], [period.x[:, 0] for period in periods]).any()


def test_simulated_drift_multiplies_the_added_conductance_in_every_column_of_a_fingerprint():
    labels, load = ["beer", "tea"] * 4, np.array([9.0, 4.0] * 4)
    runs = Runs.of("all", np.c_[1 / (1 + load) - 1, load], labels, 2, ("ratio", "change"))
    ratio, change = drifting(runs, "sudden")[-1].x.T
    assert not np.isin(change, load).any()
    np.testing.assert_allclose(ratio, 1 / (1 + change) - 1)


def test_simulated_drift_keeps_a_bottle_on_one_side():
    runs = Runs.of("all", *smells(20))
    bottles = np.arange(60) % 6
    runs.x[:, 0] = bottles
    training, first, *_ = drifting(replace(runs, groups=bottles), "sudden")
    assert not set(training.x[:, 0]) & set(first.x[:, 0])
