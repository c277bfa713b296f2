import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from enose_daemon.features import Flag, extract
from enose_daemon.simulator import BEVERAGES, EMPTY, STRENGTHS, Synthetic
from firmware_protocol import Durations


def measure(source, runs=1):
    return np.array([extract(source.record()).values for _ in range(runs)])


def test_the_default_board_has_the_papers_sensors_and_healthy_runs():
    source = Synthetic()
    assert [sensor.kind for sensor in source.board.sensors] == ["resistive"] * 28 + ["signal"] * 4
    assert [extract(source.record()).flags for _ in range(21)] == [()] * 21


def test_every_sensor_has_its_own_name_and_another_model_shares_none():
    names = {sensor.name for sensor in Synthetic(sensors=128).board.sensors}
    assert len(names) == 128
    assert names.isdisjoint(sensor.name for sensor in Synthetic(sensors=24, model="B").board.sensors)


def test_the_seed_decides_the_readings():
    first, again, other = (Synthetic(seed).record().readings for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_response_grows_with_strength_from_nothing_for_an_empty_vial():
    source = Synthetic()
    source.present(EMPTY)
    empty = np.abs(measure(source)).max()
    source.present("wine")
    sizes = np.abs(measure(source, len(STRENGTHS))).mean(axis=1)
    assert empty < 0.005
    assert 0.1 < sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize(("clean", "least", "most"), [(10, 0.1, 10), (300, 0, 0.02), (600, 0, 0.005)])
def test_a_short_cleaning_carries_over_into_the_next_run(clean, least, most):
    source = Synthetic()
    source.present("liquor", 1)
    first, second = (extract(source.record(Durations(60, 120, clean))).baseline for _ in range(2))
    assert least < np.abs(second / first - 1)[:28].max() < most


def test_ageing_spoils_a_classifier_and_one_reference_restores_much_but_is_no_mere_offset():
    source, labels = Synthetic(), np.arange(42) % len(BEVERAGES)
    new = measure(source, 42)
    classifier = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(new, labels)
    assert classifier.score(measure(source, 42), labels) > 0.95
    source.age(3)
    aged = measure(source, 42)
    shifts = np.array([(aged - new)[labels == label].mean(axis=0) for label in range(len(BEVERAGES))])
    assert classifier.score(aged, labels) < 0.7
    assert classifier.score(aged - shifts[3], labels) > 0.8
    assert np.linalg.norm(shifts - shifts[3], axis=1).max() > 0.2 * np.linalg.norm(shifts[3])


@pytest.mark.parametrize("settles", [True, False])
def test_a_cold_sensor_has_an_unsettled_baseline_until_it_is_warm(settles):
    source = Synthetic()
    source.chill([5], settles)
    flags = [extract(source.record()).flags for _ in range(3)]
    assert flags[0] == (Flag("unsettled", 5),)
    assert flags[2] == (() if settles else flags[0])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Synthetic(sensors=0),
        lambda: Synthetic(sensors=129),
        lambda: Synthetic(rate_hz=0),
        lambda: Synthetic().present("mead"),
        lambda: Synthetic().present("beer", 0),
        lambda: Synthetic().age(-1),
        lambda: Synthetic().chill([32]),
    ],
)
def test_what_cannot_be_simulated_is_refused(mistake):
    with pytest.raises(ValueError):
        mistake()
