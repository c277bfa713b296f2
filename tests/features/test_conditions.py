import numpy as np
import pytest

from enose_daemon.features import unusual_conditions
from firmware_protocol import Sensor


def reasons(name, unit, training, level):
    return unusual_conditions([Sensor(name, "condition", unit)], np.array(training, float)[:, None], np.array([level]))


@pytest.mark.parametrize(
    ("name", "unit", "training", "usual", "unusual"),
    [
        ("temperature", "°C", [22, 22], 26, 28),
        ("temperature", "°C", [0, 0.1], -4, -6),
        ("temperature", "°C", [5, 45], 54, 56),
        ("temp", "", [295, 296], 300, 303),
        ("T", "°F", [71, 72], 80, 82),
        ("temperature", "", [2200, 2210], 2500, 2800),
        ("temperature", "count", [500, 502], 560, 700),
        ("humidity", "%", [45, 46], 58, 65),
        ("humidity", "", [0.45, 0.46], 0.58, 0.65),
        ("AH", "g/m3", [8, 9], 11, 13),
        ("pressure", "hPa", [1013, 1013], 975, 850),
        ("pressure", "Pa", [101300, 101400], 97500, 85000),
        ("flow", "mL/min", [100, 101], 90, 50),
    ],
)
def test_a_condition_is_unusual_well_outside_the_training_runs(name, unit, training, usual, unusual):
    assert reasons(name, unit, training, usual) == []
    assert len(reasons(name, unit, training, unusual)) == 1


def test_the_reason_gives_both_levels():
    assert reasons("humidity", "%", [41.23, 45, np.nan], 80) == [
        "humidity was 80 %, and 41.2 to 45 % in the training runs."
    ]
    assert reasons("p", "", [101325], 80000) == ["p was 80000, and 101325 in the training runs."]


@pytest.mark.parametrize(("training", "level"), [([], 80), ([np.nan], 80), ([40], np.nan)])
def test_what_was_not_measured_is_not_judged(training, level):
    assert reasons("humidity", "%", training, level) == []
