import numpy as np
import pytest
from support.smells import smells

from enose_daemon.drift import DriftClassifier, DriftError

LOAD, Y = smells(12)
RATIO = 1 / (1 + LOAD) - 1
BOTH = np.stack([RATIO, LOAD], axis=2).reshape(len(Y), -1)


def coordinates(x, *args, **settings):
    return DriftClassifier(*args, **settings).fit(x, Y).coordinates(x)


def test_each_column_is_guessed_by_itself():
    assert np.array_equal(coordinates(BOTH, 2), coordinates(BOTH, 2, transforms=["ratio", "change"]))
    assert not np.allclose(coordinates(BOTH, 2), coordinates(BOTH, 2, transforms=["change", "change"]))


def test_a_ratio_that_rises_is_taken_as_the_mirror_of_one_that_falls():
    assert coordinates(LOAD, transforms=["ratio"]) == pytest.approx(-coordinates(RATIO, transforms=["ratio"]))


def test_a_signal_that_falls_by_more_than_one_keeps_its_information():
    x = -100 * LOAD
    assert np.array_equal(coordinates(x, transforms=["ratio"]), coordinates(x, transforms=["change"]))


def test_the_transforms_are_saved():
    model = DriftClassifier(2, transforms=("ratio", "change")).fit(BOTH, Y)
    assert DriftClassifier.from_bytes(model.to_bytes()).transforms == ["ratio", "change"]


@pytest.mark.parametrize("transforms", [["ratio"], ["ratio", "log"], "ratio", 2, [{}, 1]])
def test_wrong_transforms_are_refused(transforms):
    with pytest.raises(DriftError, match="transforms must list"):
        DriftClassifier(2, transforms=transforms)
