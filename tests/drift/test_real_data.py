"""Short forms of benchmarks/accuracy.py and benchmarks/trust.py."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks import trust
from benchmarks.accuracy import GAS, gas, lived, recorded, score
from enose_daemon.drift import left_out
from enose_daemon.evaluation import balanced_accuracy

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("rules", "least"),
    [
        ({}, 90),
        ({"shuffle": False}, 80),
        ({"questions": 12}, 94),
        ({"scenario": "jump"}, 78),
        ({"scenario": "next-batch", "change_array": ([*range(16)], [*range(2, 14)])}, 92),
        ({"scenario": "next-batch", "change_array": ([*range(8)], [*range(4, 16)])}, 82),
        ({"scenario": "next-batch", "change_array": ([*range(8)], [14, 9, 12, 10, 15, 11])}, 60),
    ],
)
def test_accuracy_holds_through_thirty_months_bursts_jumps_and_changed_arrays(rules, least):
    served = lived(gas(), replace(GAS, **rules), ["2"], "tracking", 0)
    assert np.mean([balanced_accuracy(answers.truth, answers.given) for answers in served]) > least


def test_four_runs_of_tea_carry_the_beverages_from_july_to_august():
    assert score("beverages-july-august")[0] > score("beverages-july-august", "uncalibrated")[0] + 15


@pytest.mark.parametrize(
    ("scenario", "least_ok", "most_wrong"),
    [
        ("mixed", 35, 1.5),
        ("one-product", 35, 1.5),
        ("untaught", 30, 2.5),
        ("no-drift", 88, 1),
        pytest.param("spoiling", 0, 1.5, marks=pytest.mark.xfail(reason="Gas 4, if untaught, is within gas 5's limit")),
    ],
)
def test_ok_is_seldom_wrong(scenario, least_ok, most_wrong):
    ok, wrong = trust.shares(trust.SCENARIOS[scenario](["1", "2"], 0))
    assert ok >= least_ok
    assert wrong <= most_wrong


def test_the_guard_passes_true_drift_and_seldom_accepts_a_wrong_bottle():
    true, wrong = trust.guard(pairwise(gas()))
    assert true["refused"] <= 0.05 * true.total()
    assert wrong["accepted"] <= 0.02 * wrong.total()


def test_small_sets_are_recognised_when_left_out():
    wine, drinks = recorded("wine"), recorded("four-drinks")
    assert np.mean(left_out(wine.features(), wine.labels, wine.groups, **wine.columns) == wine.labels) > 0.844
    assert np.sum(left_out(drinks.features(), drinks.labels, **drinks.columns) == drinks.labels) >= 29
