import numpy as np
import pytest

from enose_daemon.features import giveaway_channels

Y = np.repeat([0, 1, 2], 20)
LABELS = np.array(["fresh", "stale", "off"])[Y]
RNG = np.random.default_rng(0)
OVERLAPPING = Y[:, None] + RNG.normal(0, 0.7, (60, 4))
FAR_APART = Y[:, None] + RNG.normal(0, 0.05, (60, 4))
LAB_VALUE = Y + RNG.random(60)


@pytest.mark.parametrize("leak", [Y, LAB_VALUE, np.arange(60), np.where(np.arange(60) % 7, LAB_VALUE, np.nan)])
def test_a_channel_that_alone_sorts_the_classes_is_pointed_out(leak):
    assert giveaway_channels(np.c_[OVERLAPPING, leak], LABELS) == [4]


def test_two_leaks_do_not_hide_each_other():
    assert giveaway_channels(np.ma.masked_invalid(np.c_[Y, OVERLAPPING, LAB_VALUE]), LABELS) == [0, 5]


def test_a_channel_with_several_features_is_counted_once():
    assert giveaway_channels(np.c_[OVERLAPPING, OVERLAPPING[:, 0], LAB_VALUE], LABELS, 2) == [2]


def test_among_sensors_that_all_sort_the_classes_only_a_code_stands_out():
    assert giveaway_channels(np.c_[FAR_APART, Y], LABELS) == [4]


def test_a_constant_or_missing_channel_gives_nothing_away():
    assert giveaway_channels(np.c_[OVERLAPPING, np.ones(60), np.full(60, np.nan)], LABELS) == []


@pytest.mark.parametrize("counts", [(3, 3), (10, 10), (40, 1), (40, 2)])
def test_luck_among_many_channels_is_no_leak(counts):
    labels = np.repeat(["a", "b"], counts)
    for rng in map(np.random.default_rng, range(10)):
        assert giveaway_channels(rng.random((len(labels), 32)), labels) == []
