import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.recordings import CELL, COUNTS, OHMS, recording_of, side_by_side, without_frames

from enose_daemon.features import Flag, Recording, extract, settling
from enose_daemon.features.levels import median
from firmware_protocol import Sensor


@pytest.mark.parametrize(
    ("sensor", "before", "after", "feature"),
    [
        (OHMS, 80, 20, -0.75),
        (Sensor("a", "resistive", "kΩ", 500), 80, 20, -0.75),
        (COUNTS, 200, 500, -0.75),
        (Sensor("a", "resistive", "V", 5), 1, 2.5, -0.75),
        (CELL, 0, 250, 0.25),
        (CELL, -10, 240, 0.25),
    ],
)
def test_the_feature_is_on_resistance_or_on_full_scale(sensor, before, after, feature):
    features = extract(recording_of(sensor, [before] * 60, [after] * 60))
    assert features.values == pytest.approx([feature])
    assert features.flags == ()


@pytest.mark.parametrize(("frames", "used"), [(180, 30), (30, 10), (2, 1), (1, 1)])
def test_the_level_is_the_median_of_the_last_third_and_of_30_s_at_most(frames, used):
    ramp = 100.0 + np.arange(frames)
    assert extract(recording_of(OHMS, [100] * 9, ramp, ripple=0)).values == pytest.approx(
        [np.median(ramp[-used:]) / 100 - 1]
    )


@pytest.mark.parametrize(
    ("sensor", "before", "after", "flag"),
    [
        (COUNTS, 200, 1000, "rail"),
        (COUNTS, 0, 0, "rail"),
        (COUNTS, 200, 0, "rail"),
        (OHMS, 0, 5, "rail"),
        (CELL, 10, 1000, "rail"),
        (COUNTS, 200, 200, "dead"),
        (COUNTS, 200, np.nan, "dead"),
    ],
)
def test_a_feature_that_cannot_be_computed_is_null_with_a_flag(sensor, before, after, flag):
    features = extract(recording_of(sensor, [before] * 60, [after] * 60, ripple=0))
    assert np.isnan(features.values[0])
    assert features.flags == (Flag(flag, 0),)


def test_a_response_that_repeats_one_reading_is_not_taken_for_a_dead_sensor():
    features = extract(recording_of(COUNTS, [200] * 60, [500] * 60, ripple=0))
    assert (features.values.tolist(), features.flags) == ([-0.75], ())


def test_a_sensor_that_freezes_as_the_test_begins_is_dead():
    assert extract(recording_of(COUNTS, [200, 201] * 30, [201] * 60, ripple=0)).flags == (Flag("dead", 0),)


def test_a_noisy_sensor_that_freezes_within_the_test_is_dead():
    test = [*range(300, 340), *[340] * 50]
    assert extract(recording_of(COUNTS, [200, 201] * 30, test, ripple=0)).flags == (Flag("dead", 0),)
    assert extract(recording_of(COUNTS, [200] * 30 + [201] * 30, test, ripple=0)).flags == ()


def test_a_cell_at_its_floor_keeps_its_feature_and_is_flagged():
    features = extract(recording_of(CELL, [0] * 60, [0] * 60))
    assert (features.values.tolist(), features.flags) == ([0], (Flag("silent", 0), Flag("no-response")))


def test_a_few_spikes_change_nothing():
    test = np.full(90, 500.0)
    test[[-2, -5, -9]] = 0, 1000, np.nan
    assert extract(recording_of(COUNTS, [200] * 90, test)).values == pytest.approx([-0.75])


def test_a_sliding_baseline_is_unsettled_and_a_noisy_one_is_not():
    assert extract(recording_of(OHMS, np.linspace(50, 100, 180), [20] * 180)).flags == (Flag("unsettled", 0),)
    for seed in range(20):
        assert extract(recording_of(OHMS, np.random.default_rng(seed).normal(100, 10, 180), [20] * 180)).flags == ()


@pytest.mark.parametrize(
    ("lost", "kinds"), [([50], ["gaps"]), (range(20, 120), ["gaps", "sparse"]), (range(335, 359), ["gaps", "sparse"])]
)
def test_lost_frames_are_flagged_by_what_they_cost(lost, kinds):
    flags = extract(without_frames(recording_of(OHMS, [80] * 180, [20] * 180), list(lost))).flags
    assert [flag.kind for flag in flags] == kinds


@given(arrays(float, st.tuples(st.integers(0, 40), st.just(3))), st.integers(0, 40))
def test_any_readings_give_a_finite_feature_or_a_flag(readings, baseline):
    phases = (np.arange(len(readings)) >= baseline).astype(np.uint8)
    features = extract(Recording((COUNTS, OHMS, CELL), np.arange(len(readings), dtype=float), phases, readings))
    failed = {flag.sensor for flag in features.flags if flag.kind in ("dead", "rail")}
    assert failed == set(np.flatnonzero(~np.isfinite(features.values)))


@given(arrays(float, st.tuples(st.integers(1, 12), st.just(2)), elements=st.floats(-1e6, 1e6)))
def test_the_median_is_numpys(values):
    assert median(values) == pytest.approx(np.median(values, axis=0))


def test_a_baseline_is_steady_once_it_is_long_and_flat():
    assert settling.steady(recording_of(OHMS, [80] * 60, []))
    assert not settling.steady(recording_of(OHMS, [80] * 20, []))
    assert not settling.steady(recording_of(OHMS, np.linspace(78, 80, 60), []))


@pytest.mark.parametrize(("left", "recovered"), [(0.005, True), (0.03, False)])
def test_sensors_have_recovered_once_little_of_the_response_is_left(left, recovered):
    assert settling.recovered(recording_of(OHMS, [80] * 60, [20] * 60, [80 - 60 * left] * 60)) == recovered


@pytest.mark.parametrize(
    ("supply", "side", "full_scale"), [(5, "supply", 3.3), (None, "ground", 5), (5, "ground", 3.3), (5, "supply", None)]
)
def test_a_halved_resistance_is_a_half_however_its_divider_is_wired(supply, side, full_scale):
    load, r0 = (10, 30) if side == "supply" else (30, 10)
    before, after = (5 * (load if side == "supply" else r) / (load + r) for r in (r0, r0 / 2))
    sensor = Sensor("a", "resistive", "V", full_scale, supply, side)
    features = extract(recording_of(sensor, [before] * 60, [after] * 60))
    assert features.values == pytest.approx([-0.5])
    assert features.baseline == pytest.approx([r0 / load])
    assert features.flags == ()


def test_a_condition_gives_a_level_and_no_feature_or_flag():
    humidity = recording_of(Sensor("rh", "condition", "%"), np.linspace(20, 40, 60), [40] * 61, [90] * 200, ripple=0)
    frozen = recording_of(COUNTS, [200] * 60, [200] * 61, [200] * 200, ripple=0)
    features = extract(side_by_side(humidity, recording_of(OHMS, [80] * 60, [20] * 61, [80] * 200), frozen))
    assert features.values == pytest.approx([-0.75, np.nan], nan_ok=True)
    assert (features.flags, features.conditions.tolist()) == ((Flag("dead", 1),), [40])


def test_a_condition_neither_delays_the_baseline_nor_the_recovery():
    room = recording_of(Sensor("t", "condition", "°C"), np.linspace(20, 25, 60), [25] * 60, [30] * 60)
    both = side_by_side(room, recording_of(OHMS, [80] * 60, [20] * 60, [80] * 60))
    assert settling.steady(both)
    assert settling.recovered(both)


def test_conditions_alone_give_no_features():
    features = extract(recording_of(Sensor("t", "condition", "°C"), [20] * 9, [20] * 9, ripple=0))
    assert (features.values.size, features.flags, features.conditions.tolist()) == (0, (), [20])
