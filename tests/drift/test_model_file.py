import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.smells import smells

from enose_daemon.drift import DriftClassifier, DriftError, model_file

X, Y = smells(12)
LATER = smells(50, 1, drift=0.3)[0]
SAVED = DriftClassifier().fit(X, Y).calibrate(LATER[:9:3], "beer").observe(LATER).to_bytes()
HEADER, ARRAYS = model_file.unpack(SAVED)
STEPS = ("calibrate", "observe", "observe", "confirm", "change", "add", "reference")


def awkward(rng, runs, sensors, per_sensor, kind):
    """Three classes, as sensors in any state might give them."""
    x = np.repeat(smells(runs, rng.integers(99), rng.random() / 4, sensors)[0], per_sensor, axis=1)
    x *= rng.lognormal(0, 0.01, x.shape)
    x = {"relative": 1 / (1 + x) - 1, "huge": x * 1e90, "tiny": x * 1e-200, "signed": x - 1}.get(kind, x)
    trouble = rng.integers(8)
    if trouble == 0:
        x[:, rng.integers(x.shape[1])] = rng.choice([0, -1, 1e99])
    if trouble == 1:
        x[:] = rng.choice([0, 1])
    if trouble == 2:
        x[rng.integers(len(x))] *= -1e6
    mask = (rng.random(x.shape) < rng.choice([0, 0, 0.1, 0.9])) | (rng.random(x.shape[1]) < rng.choice([0, 0.3]))
    return np.ma.array(x.clip(-1e99, 1e99), mask=mask), np.tile([0, 1, 2], runs)


@pytest.mark.filterwarnings("error")
@settings(max_examples=80)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["plain", "relative", "huge", "tiny", "signed"]),
    st.integers(1, 2),
    st.lists(st.sampled_from(STEPS), max_size=7),
)
def test_whatever_happens_a_saved_copy_answers_and_learns_identically(seed, kind, per_sensor, steps):
    rng = np.random.default_rng(seed)
    sensors = int(rng.integers(1, 9))
    x, y = awkward(rng, rng.integers(1, 9), sensors, per_sensor, kind)
    x.mask[:3, 0] = False
    model = DriftClassifier(per_sensor).fit(x, y)
    for step in steps:
        copy = DriftClassifier.from_bytes(model.to_bytes())
        origin = [int(old) if old < sensors else None for old in rng.permutation(sensors + 2)[: rng.integers(1, 9)]]
        x, y = awkward(rng, rng.integers(1, 9), sensors, per_sensor, kind)
        for each in (model, copy):
            {
                "calibrate": lambda m=each, x=x: m.calibrate(x[::3], 0),
                "observe": lambda m=each, x=x: m.observe(x),
                "confirm": lambda m=each, x=x, y=y: m.confirm(x, y),
                "add": lambda m=each, x=x: m.confirm(x.filled(1)[:2], [len(m.classes_)] * 2),
                "reference": lambda m=each, x=x: m.observe_reference(x[::3], 0),
                "change": lambda m=each, origin=origin: m.change_array(origin),
            }[step]()
        sensors = len(origin) if step == "change" else sensors
        x, _ = awkward(rng, 1, sensors, per_sensor, kind)
        assert copy.to_bytes() == model.to_bytes()
        assert np.array_equal(copy.predict_proba(x), model.predict_proba(x))
        assert np.allclose(model.predict_proba(x).sum(axis=1), 1)
        assert [answer.status for answer in copy.assess(x)] == [answer.status for answer in model.assess(x)]
        moved = model.check_calibration(x, 0).moved
        assert len(moved) == sensors
        assert all(np.isfinite(part).all() for part in (moved, model.question_value(x), model.coordinates(x)))
        assert copy.enough_references(x, 0) == model.enough_references(x, 0)
        assert copy.drift() == model.drift()


def test_the_file_stops_growing():
    model, sizes = DriftClassifier().fit(X, Y), []
    for seed in range(8):
        x, y = smells(130, seed)
        sizes.append(len(model.observe(x).confirm(x[:60], y[:60]).to_bytes()))
    assert max(sizes) < 1.3 * sizes[0] < 40_000
    assert len(model.calibrate(smells(2000)[0][::3], "beer").to_bytes()) < 1.3 * sizes[0]


@given(st.integers(0, len(SAVED) - 1), st.integers(0, 7))
def test_a_cut_or_damaged_file_is_refused(place, bit):
    with pytest.raises(DriftError):
        DriftClassifier.from_bytes(SAVED[:place])
    try:
        model = DriftClassifier.from_bytes(SAVED[:place] + bytes([SAVED[place] ^ 1 << bit]) + SAVED[place + 1 :])
    except DriftError:
        return
    # A few bits of a zlib stream are padding.
    assert model.to_bytes() == SAVED


def test_a_newer_file_asks_for_an_upgrade():
    with pytest.raises(DriftError, match="Upgrade"):
        DriftClassifier.from_bytes(SAVED.replace(b"model 2", b"model 3", 1))


@pytest.mark.parametrize(
    "body", [b"[]\n", b"[" * 100_000 + b"\n", b"{}\n", b'{"arrays": [["a", "O", [1]]]}\n', b"\xff\n"]
)
def test_a_file_with_a_senseless_header_is_refused(body):
    with pytest.raises(DriftError, match="damaged"):
        DriftClassifier.from_bytes(b"enose-model 1\n" + zlib.compress(body))


def test_a_file_that_expands_past_the_limit_is_refused():
    with pytest.raises(DriftError, match="larger than 64 MiB"):
        DriftClassifier.from_bytes(b"enose-model 1\n" + zlib.compress(bytes(model_file.MAX_BYTES + 9), 1))


@pytest.mark.parametrize("key", [key for key in HEADER if key not in ("transforms", "columns")])
@pytest.mark.parametrize("value", [None, -1, 9, 8.0, "odcm", ["a", "a", "b"], [{}, 1, 2], {"x": 1}])
def test_a_header_that_does_not_fit_the_arrays_is_refused(key, value):
    with pytest.raises(DriftError):
        DriftClassifier.from_bytes(model_file.pack({**HEADER, key: value}, ARRAYS))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ARRAYS)
def test_a_forged_array_is_refused_or_harmless(name):
    array, refused = ARRAYS[name], 0
    forgeries = [array[None], np.zeros_like(array), np.flip(array)]
    forgeries += [np.full(array.shape, value) for value in (np.nan, -1.0, 9999.0, 1e6, 1e29, 1e308, -1, 2**61)]
    for forged in forgeries:
        try:
            model = DriftClassifier.from_bytes(model_file.pack(HEADER, {**ARRAYS, name: forged}))
        except DriftError:
            refused += 1
        else:
            model.observe(LATER[:40]).confirm(X, Y).calibrate(X[::3], "beer")
            assert np.isfinite(model.predict_proba(X)).all()
    assert refused


def test_a_label_that_is_not_plain_data_cannot_be_saved():
    with pytest.raises(DriftError, match="Only labels"):
        DriftClassifier().fit(X, [int, str, float] * 12).to_bytes()
