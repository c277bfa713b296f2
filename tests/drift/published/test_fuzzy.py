import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.smells import smells

from enose_daemon.drift.published import relations
from enose_daemon.drift.published.fuzzy import Fuzzy, Runs, still_fitting


@given(st.integers(0, 999), st.integers(2, 12))
def test_the_closure_is_what_repeated_max_min_composition_reaches(seed, count):
    rng = np.random.default_rng(seed)
    related = composed = relations.relation(rng.integers(0, 3, (count, 3)).astype(float), rng.random(count).round(1))
    for _ in range(count):
        composed = np.minimum(composed[:, :, None], related[None]).max(axis=1)
    np.testing.assert_allclose(relations.closure(related), composed, atol=1e-12)


def test_a_hesitation_counts_a_quarter_and_a_centre_by_its_mean_difference():
    related = relations.relation(np.array([[0.0, 0.0], [0.0, 0.0], [2.0, 0.0]]), np.array([0.0, 1.0, 0.0]))
    np.testing.assert_allclose(np.log(related[0]) / np.log(related[0, 2]), [0, 0.25, 1])


def test_the_bridge_carries_a_model_to_sensors_that_are_all_new_and_keeps_it_there():
    (x, names), (later, _) = smells(40, sensors=12), smells(40, seed=2, sensors=12)
    y, later = np.unique(names, return_inverse=True)[1], later[:, [9, 2, 7, 4, 0, 11, 5]] * [3, 1, 9, 20, 2, 5, 0.1]
    method = Fuzzy(1)
    method.fit(x, y)
    method.change_array(np.full(7, -1))
    method.calibrate(later[y == 1][:6], 1)
    np.testing.assert_allclose(method.probabilities(later), 1 / 3)
    method.observe(later[:60])
    assert np.mean(method.probabilities(later[60:]).argmax(axis=1) == y[60:]) > 0.9
    method.calibrate(later[y == 1][6:12], 1)
    assert np.mean(method.probabilities(later[60:]).argmax(axis=1) == y[60:]) > 0.9


def test_selection_keeps_the_old_runs_near_the_recent_ones_and_all_of_a_class_not_seen():
    old = Runs(np.tile(np.arange(40.0), 2)[:, None], np.repeat([0, 1], 40))
    kept = still_fitting(old, Runs(np.array([[45.0]]), np.array([0])))
    assert kept.z[kept.labels == 0].ravel().tolist() == list(range(20, 40))
    assert np.count_nonzero(kept.labels == 1) == 40


def test_only_with_uncertain_first_are_sure_runs_spared_a_question():
    x, names = smells(30)
    for uncertain_first, asked in ((True, 0), (False, 90)):
        method = Fuzzy(1, uncertain_first=uncertain_first)
        method.fit(x, np.unique(names, return_inverse=True)[1])
        assert np.count_nonzero(method.question_value(x) >= 0.5) == asked
