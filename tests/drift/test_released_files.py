"""Model files that the first release wrote, from the simulated `smells(8)` and runs after a drift of 0.3."""

from pathlib import Path

import numpy as np
import pytest
from support.smells import smells

from enose_daemon.drift import METHOD_NAMES, DriftClassifier, DriftError, model_file

FRESH, Y = smells(20, 2)
DRIFTED = smells(20, 3, drift=0.3)[0]


def saved(name):
    return Path(__file__).with_name("released").joinpath(f"{name}.bin").read_bytes()


def share_ok(model, x):
    answers = model.assess(x)
    assert all(answer.label == truth for answer, truth in zip(answers, Y, strict=True) if answer.status == "ok")
    return np.mean([answer.status == "ok" for answer in answers])


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_every_method_answers_calibrates_and_is_saved_anew(method):
    assert saved(method).startswith(b"enose-model 1\n")
    model = DriftClassifier.from_bytes(saved(method))
    assert model.method == method
    assert model.score(DRIFTED, Y) > 0.9
    assert share_ok(model, DRIFTED) > 0.7
    older = smells(20, 4, drift=0.45)[0]
    assert model.check_calibration(older[:12:3], "beer").passed
    copy = DriftClassifier.from_bytes(model.calibrate(older[:12:3], "beer").observe(older).to_bytes())
    assert copy.score(older, Y) > 0.9
    assert np.array_equal(copy.predict_proba(older), model.predict_proba(older))


@pytest.mark.parametrize(("name", "x"), [("trained", FRESH), ("ratios", 1 / (1 + FRESH) - 1)])
def test_a_model_that_was_only_trained_is_trusted(name, x):
    assert share_ok(DriftClassifier.from_bytes(saved(name)), x) > 0.9


def test_a_new_sensor_still_waits_for_its_calibration():
    model = DriftClassifier.from_bytes(saved("new-sensor"))
    assert (model.drift().sensors, share_ok(model, FRESH)) == ([0], 0)
    assert share_ok(model.calibrate(FRESH[:12:3], "beer"), FRESH) > 0.8


def test_a_new_board_still_waits_for_its_labels():
    model = DriftClassifier.from_bytes(saved("new-board"))
    assert share_ok(model, DRIFTED) == 0
    assert share_ok(model.confirm(DRIFTED[:9], Y[:9]), DRIFTED) > 0.6


@pytest.mark.parametrize("name", ["knee", "relative", "prior.memory", "z", "labels", "leeway", "found", "fresh"])
def test_one_that_lacks_an_array_is_refused(name):
    header, arrays = model_file.unpack(saved("tracking"))
    del arrays[f"0.{name}"]
    with pytest.raises(DriftError, match="damaged"):
        DriftClassifier.from_bytes(model_file.pack(header, arrays).replace(b"model 2", b"model 1", 1))
