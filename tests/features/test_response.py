import numpy as np
import pytest
from support.recordings import COUNTS, OHMS, recording_of, side_by_side

from enose_daemon import files
from enose_daemon.features import Flag, Recording, extract, giveaway_channels
from enose_daemon.simulator import Synthetic
from enose_daemon.simulator.chemistry import EMPTY
from firmware_protocol import Durations, Sensor

SECONDS = np.arange(360.0)[:, None]
EXPOSED = (SECONDS - 180).clip(0)
DISTURBANCES = {
    "none": lambda rng: 0,
    "loud noise": lambda rng: rng.normal(0, 0.05, (360, 6)),
    "spikes": lambda rng: 0.5 * (rng.random((360, 6)) < 0.02),
    "slide": lambda rng: SECONDS / 360 * rng.normal(0, 0.04, 6),
    "swell": lambda rng: 0.015 * np.sin(SECONDS / 30 + rng.uniform(0, 7, 6)),
    "recovery": lambda rng: -0.3 * np.exp(-SECONDS / 150),
}


def flagged(recording):
    return Flag("no-response") in extract(recording).flags


def array(rng, moved):
    readings = 50 * (1 + rng.normal(0, 0.002, (360, 6)) + moved)
    return Recording((OHMS,) * 6, SECONDS[:, 0], (SECONDS[:, 0] >= 180).astype(np.uint8), readings)


@pytest.mark.parametrize("disturbance", DISTURBANCES)
def test_what_the_baseline_does_anyway_is_no_response_and_hides_none(disturbance):
    for rng in map(np.random.default_rng, range(10)):
        moved = DISTURBANCES[disturbance](rng)
        assert flagged(array(rng, moved))
        assert not flagged(array(rng, moved - 0.3 * (1 - np.exp(-EXPOSED / 10))))


@pytest.mark.parametrize(
    "response",
    [-0.03 * (EXPOSED > 0), 0.05 * (EXPOSED > 0) * (np.arange(6) == 2), -0.02 * EXPOSED * np.exp(-EXPOSED / 15)],
    ids=["weak", "one sensor", "passing"],
)
def test_a_small_response_counts(response):
    assert not flagged(array(np.random.default_rng(0), response))


def test_one_count_of_a_quiet_converter_is_no_response():
    assert flagged(recording_of(COUNTS, [45] * 60, [45, 46, 46] * 20, ripple=0))


def test_a_signal_with_no_full_scale_is_judged_by_its_noise_whatever_its_unit():
    for scale in (1e-9, 1e6):
        baseline, test = scale * np.random.default_rng(0).normal(0, 1, (2, 60))
        assert flagged(recording_of(Sensor("a", "signal"), baseline, test))
        assert not flagged(recording_of(Sensor("a", "signal"), baseline, test + 10 * scale))


def test_neither_a_condition_nor_a_failing_sensor_is_a_response():
    humidity = recording_of(Sensor("rh", "condition"), [30] * 60, [80] * 60)
    shorted = recording_of(COUNTS, [200] * 60, [1000] * 60)
    assert flagged(side_by_side(humidity, shorted, recording_of(OHMS, [80] * 60, [80] * 60)))


def test_a_run_without_a_baseline_or_a_test_is_not_flagged():
    assert not flagged(recording_of(OHMS, [], [80] * 60))
    assert not flagged(recording_of(OHMS, [80] * 60, []))


def test_the_simulators_empty_vial_is_flagged_even_after_a_short_cleaning():
    source = Synthetic()
    source.present(["liquor", EMPTY, "green tea"])
    assert [flagged(source.record(Durations(180, 180, 120))) for _ in range(9)] == [False, True, False] * 3


@pytest.mark.parametrize("name", ["wine", "twin", "hops", "beverages", "four-drinks"])
def test_no_public_run_lacks_a_response_and_no_public_sensor_gives_the_label_away(real_data, name):
    runs = [run for run in files.read([real_data / name]) if run.label]
    found = [extract(run.recording) for run in runs]
    assert [run.source for run, each in zip(runs, found, strict=True) if Flag("no-response") in each.flags] == []
    assert giveaway_channels(np.array([each.values for each in found]), [run.label for run in runs]) == []
