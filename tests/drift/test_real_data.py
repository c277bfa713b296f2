"""Short forms of benchmarks/accuracy.py and benchmarks/trust.py."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchmarks import trust
from benchmarks.accuracy import GAS, GASES, TEA, beverages, gas, lived, recorded, score
from enose_daemon.evaluation import balanced_accuracy

pytestmark = pytest.mark.usefixtures("real_data")


def accuracy(served):
    return np.mean([balanced_accuracy(answers.truth, answers.given) for answers in served])


def test_thirty_months_on_one_reference_gas_and_ok_can_be_trusted():
    served = list(lived(gas(), GAS, ["2", "4"], "tracking", 0))
    ok, right = trust.statuses(served)
    assert accuracy(served) > 92
    assert ok >= 0.8
    assert right >= 0.95


@pytest.mark.parametrize(
    ("rules", "least"),
    [
        ({"shuffle": False, "most_runs": None}, 80),
        ({"questions": 12}, 96),
        ({"scenario": "jump"}, 78),
        ({"scenario": "next-batch", "change_array": ([*range(16)], [*range(2, 14)])}, 94),
        ({"scenario": "next-batch", "change_array": ([*range(8)], [*range(4, 16)])}, 84),
        ({"scenario": "next-batch", "change_array": ([*range(8)], [14, 9, 12, 10, 15, 11])}, 60),
    ],
)
def test_accuracy_holds_through_bursts_jumps_and_changed_arrays(rules, least):
    assert accuracy(lived(gas(), replace(GAS, **rules), ["2"], "tracking", 0)) > least


def test_four_runs_of_tea_carry_the_beverages_from_july_to_august():
    assert score("beverages-july-august") > 66 > score("beverages-july-august", "uncalibrated")


def test_the_guard_passes_true_drift_and_refuses_the_wrong_bottle():
    for passed, refused in (
        trust.guard(pairwise(gas()), GASES, gas()[0].classes, 8),
        trust.guard([beverages()[1:]], [TEA] * 3, trust.ALCOHOLIC, 4),
    ):
        assert passed >= 0.95
        assert refused >= 0.8


def test_a_gas_that_was_never_taught_is_not_ok():
    caught, unknown = np.mean(trust.untaught(gas()[0]), axis=0)
    assert caught >= 0.8
    assert unknown <= 0.05


def test_calibration_falls_due_soon_after_a_costly_change_and_seldom_otherwise():
    noticed, false, runs = trust.calibration_due(["2"], retrain=True)
    assert len(noticed) > 10
    assert np.mean(noticed) >= 0.8
    assert false <= runs / 500


def test_small_sets_are_recognised_when_left_out():
    assert trust.recognised(recorded("wine"), by_group=True) / len(recorded("wine")) > 0.844
    assert len(recorded("four-drinks")) == 37
    assert trust.recognised(recorded("four-drinks"), by_group=False) >= 29
