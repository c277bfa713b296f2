"""What a model may conclude from few training runs. All runs are simulated."""

import numpy as np
import pytest

from enose_daemon.drift import DriftClassifier
from enose_daemon.drift.shrinkage import share_between_sensors

SENSORS, COLUMNS = 16, 5


def runs(seed, each, dose, own):
    """`dose` moves all sensors together, in three patterns, and `own` moves one sensor's columns together."""
    board, rng = np.random.default_rng(0), np.random.default_rng(seed)
    means, patterns = board.normal(size=(2, 3, SENSORS * COLUMNS))
    y = np.arange(3 * each) % 3
    scatter = dose * rng.normal(size=(len(y), 3)) @ patterns
    scatter += own * rng.normal(size=(len(y), SENSORS)).repeat(COLUMNS, axis=1)
    return means[y] + scatter + rng.normal(0, 0.02, scatter.shape), y


@pytest.mark.parametrize("seed", range(1, 4))
def test_covariances_between_sensors_are_kept_only_where_left_out_runs_bear_them_out(seed):
    assert share_between_sensors(*runs(seed, 6, dose=0.3, own=0), COLUMNS) == 1
    assert share_between_sensors(*runs(seed, 6, dose=0, own=0.3), COLUMNS) == 0.5


@pytest.mark.parametrize(("dose", "own"), [(0.3, 0), (0, 0.3)])
def test_the_limit_from_few_runs_holds_most_new_runs_and_is_not_far_too_wide(dose, own):
    x, y = runs(1, 10, dose, own)
    later, truth = runs(2, 100, dose, own)
    novelty = DriftClassifier(COLUMNS).fit(x + 9, y).novelty(later + 9)[np.arange(len(truth)), truth]
    assert np.mean(novelty <= 1) > 0.85
    assert np.median(novelty) > 0.15


def test_runs_that_lack_all_of_a_views_columns_do_not_move_its_classes():
    x, y = runs(1, 30, 0.1, 0.1)
    later, _ = runs(2, 10, 0.1, 0.1)
    column = np.broadcast_to(np.arange(SENSORS * COLUMNS) % COLUMNS, later.shape)
    model = DriftClassifier(COLUMNS).fit(x + 9, y)
    before = [view.classes.means for view in model._tracking.period.views]
    model.observe(np.ma.array(later + 9, mask=column != 1))
    moved = [
        not np.allclose(view.classes.means, was) for view, was in zip(model._tracking.period.views, before, strict=True)
    ]
    assert moved == [True, False, False, False]
