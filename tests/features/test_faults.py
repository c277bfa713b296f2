import numpy as np
import pytest
from support.recordings import OHMS, recording_of

from enose_daemon.features import Flag, extract
from firmware_protocol import Sensor

TEN_BITS = Sensor("a", "resistive", "count", 1023)


def converted(level, noise, rng, top=1023):
    """60 frames, each the mean of 16 conversions."""
    return np.rint(rng.normal(level, noise, (60, 16))).clip(0, top).mean(axis=1)


@pytest.mark.parametrize("side", ["supply", "ground"])
@pytest.mark.parametrize("from_the_start", [True, False])
@pytest.mark.parametrize(("level", "noise"), [(0.3, 0.2), (0, 5), (3, 0.5), (1022.7, 0.2), (1023, 5), (1020, 0.5)])
def test_an_open_or_shorted_sensor_is_at_a_rail_despite_noise_and_offset(level, noise, from_the_start, side):
    sensor = Sensor("a", "resistive", "count", 1023, side=side)
    for rng in map(np.random.default_rng, range(10)):
        baseline = converted(level if from_the_start else 300, noise, rng)
        features = extract(recording_of(sensor, baseline, converted(level, noise, rng)))
        assert features.flags == (Flag("rail", 0),)
        assert np.isnan(features.values[0])


@pytest.mark.parametrize(
    ("sensor", "level"),
    [
        (Sensor("clipped by the converter", "resistive", "count", 1023, supply=1550), 1023),
        (Sensor("shorted to a lower supply", "resistive", "count", 1023, supply=675), 674.8),
        (Sensor("saturated", "signal", "count", 1023), 1023),
        (Sensor("shorted", "resistive", "ohm"), 0.1),
    ],
)
def test_each_end_of_a_range_is_a_rail(sensor, level):
    rng = np.random.default_rng(0)
    assert extract(recording_of(sensor, converted(300, 1, rng), rng.normal(level, 0.2, 60))).flags == (Flag("rail", 0),)


def test_an_open_sensor_whose_board_works_out_the_ohms_is_at_a_rail():
    rng = np.random.default_rng(0)
    ohms = 1023 / np.abs(rng.normal(0, 0.2, 120))
    assert extract(recording_of(OHMS, ohms[:60], ohms[60:])).flags == (Flag("rail", 0),)


@pytest.mark.parametrize(("before", "after", "noise"), [(3, 300, 0.5), (3, 4.5, 0.4), (300, 1010, 1), (300, 600, 100)])
def test_a_sensor_that_responds_close_to_a_rail_or_is_noisy_is_sound(before, after, noise):
    rng = np.random.default_rng(0)
    assert extract(recording_of(TEN_BITS, converted(before, noise, rng), converted(after, noise, rng))).flags == ()
