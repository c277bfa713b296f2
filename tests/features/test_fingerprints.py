import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.recordings import CELL, COUNTS, OHMS, recording_of, side_by_side, without_frames

from enose_daemon.features import COLUMNS, Recording, extract, fingerprint, fingerprint_of_ratios, usual_test_s
from firmware_protocol import Sensor

MOMENTS = np.array([column.moment for column in COLUMNS])
IS_RATIO = np.array([column.transform == "ratio" for column in COLUMNS])
RISE = 20 + 60 * np.exp(-np.arange(400) / 30)


def rising(seconds=180):
    return recording_of(OHMS, [80] * 60, RISE[: seconds + 1], [50] * 20)


@pytest.mark.parametrize(
    ("sensor", "before", "after", "ratio", "change"),
    [(OHMS, 80, 20, -0.75, 1 / 20 - 1 / 80), (COUNTS, 200, 500, -0.75, 1 - 1 / 4), (CELL, 100, 350, 0.25, 0.25)],
)
def test_a_column_is_a_ratio_or_a_change_of_conductance_or_signal(sensor, before, after, ratio, change):
    found = fingerprint(recording_of(sensor, [before] * 60, [after] * 61), 60)
    assert found == pytest.approx(np.where(IS_RATIO, ratio, change))


def test_each_column_is_read_at_its_moment_and_the_first_is_the_feature():
    rs = 80 * (1 + np.array([extract(rising().cut(moment * 180)).values[0] for moment in MOMENTS]))
    assert fingerprint(rising(), 180) == pytest.approx(np.where(IS_RATIO, rs / 80 - 1, 1 / rs - 1 / 80))
    assert fingerprint(rising(), 180)[0] == extract(rising()).values[0]


def test_a_column_is_masked_until_its_moment_and_never_changes_after():
    whole = fingerprint(rising(), 180)
    for seconds in range(162):
        np.testing.assert_array_equal(
            fingerprint(rising(seconds), 180), np.where(seconds >= MOMENTS * 180, whole, np.nan)
        )


def test_a_slightly_short_test_is_whole_and_a_long_one_is_read_only_as_far_as_the_others():
    assert fingerprint(rising(162), 180)[0] == extract(rising(162)).values[0]
    np.testing.assert_array_equal(fingerprint(rising(399), 180), fingerprint(rising(), 180))


def test_a_moment_whose_frames_were_lost_is_masked():
    found = fingerprint(without_frames(rising(), range(60 + 35, 60 + 50)), 180)
    assert np.isnan(found).tolist() == (MOMENTS == 1 / 4).tolist()


def test_a_spike_at_any_frame_hardly_moves_a_column():
    steps = recording_of(COUNTS, [200] * 60, 500 - 300 * np.exp(-np.arange(181) / 10))
    clean = fingerprint(steps, 180)
    for frame in range(len(steps)):
        for spike in (0, 1000):
            readings = steps.readings.copy()
            readings[frame] = spike
            spiked = Recording(steps.sensors, steps.seconds, steps.phases, readings)
            assert fingerprint(spiked, 180) == pytest.approx(clean, rel=0.06)


def test_a_failed_sensor_is_masked_whole_and_a_condition_has_no_columns():
    room = recording_of(Sensor("t", "condition"), [20] * 60, [21] * 181, [21] * 20)
    frozen = recording_of(COUNTS, [200] * 60, [200] * 181, [200] * 20, ripple=0)
    dead, sound = fingerprint(side_by_side(room, frozen, rising()), 180).reshape(2, -1)
    assert np.isnan(dead).all()
    np.testing.assert_array_equal(sound, fingerprint(rising(), 180))


def test_a_peak_that_saturates_masks_only_its_own_columns():
    found = fingerprint(recording_of(COUNTS, [200] * 60, [999.5] * 20 + [500] * 161), 180)
    assert np.isnan(found).tolist() == (MOMENTS * 180 < 20).tolist()


def test_ratios_alone_fill_the_first_column():
    columns = fingerprint_of_ratios(np.array([-0.5, 0.25])).reshape(2, len(COLUMNS))
    assert columns[:, 0].tolist() == [-0.5, 0.25]
    assert np.isnan(columns[:, 1:]).all()


@pytest.mark.parametrize(
    ("durations", "usual"), [([180], 180), ([180, 20, 180, 180], 180), ([60, 180], 60), ([30, 11, 27, 104, 26], 26)]
)
def test_the_usual_test_is_the_longest_that_three_quarters_of_the_runs_reach(durations, usual):
    assert usual_test_s(durations) == usual


@given(arrays(float, st.tuples(st.integers(0, 40), st.just(3))), st.integers(0, 40), st.floats(0, 60))
def test_any_readings_give_columns_that_are_finite_or_masked(readings, baseline, test_s):
    phases = (np.arange(len(readings)) >= baseline).astype(np.uint8)
    found = fingerprint(
        Recording((COUNTS, OHMS, CELL), np.arange(len(readings), dtype=float), phases, readings), test_s
    )
    assert found.shape == (3 * len(COLUMNS),)
    assert not (np.abs(found) > 1e100).any()


@pytest.mark.parametrize("test_s", [60, 180, 300])
def test_features_that_the_caller_has_already_change_nothing(test_s):
    fails_late = recording_of(OHMS, [80] * 60, [*RISE[:100], *[np.nan] * 81], [50] * 20)
    found = fingerprint(fails_late, test_s, extract(fails_late))
    np.testing.assert_array_equal(found, fingerprint(fails_late, test_s))
    assert np.isnan(found).all() == (test_s >= 180)
