"""What holds for both kinds of model."""

from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from enose_daemon.analysis import MAX_RUNS, Conformity, Quantifier, load
from enose_daemon.drift import DriftClassifier, DriftError, model_file

AMOUNTS = np.tile([60.0, 80, 100], 4)


def known(model, count):
    return (np.resize(AMOUNTS, count),) if isinstance(model, Quantifier) else ()


@pytest.fixture(params=[Conformity, Quantifier])
def model(request, array):
    model = request.param(3)
    model.fit(array.runs(AMOUNTS), *known(model, 12))
    return model.calibrate(array.runs(AMOUNTS[:3], drift=0.05), *known(model, 3))


@pytest.fixture
def samples(array):
    return np.vstack([array.runs([70, 90], drift=0.05), array.runs(1, "tea")])


def test_a_saved_model_gives_the_same_results_and_report(model, samples):
    again = load(model.to_bytes())
    assert again.assess(samples) == model.assess(samples)
    np.testing.assert_equal(tuple(again.validation_), tuple(model.validation_))
    assert again.to_bytes() == model.to_bytes()


def test_a_file_of_another_kind_is_named(model, array):
    classifier = DriftClassifier(3).fit(np.vstack([array.runs(3), array.runs(3, "tea")]), list("aaabbb"))
    assert isinstance(load(classifier.to_bytes()), DriftClassifier)
    with pytest.raises(DriftError, match=f"for identity, not for {model.kind}"):
        type(model).from_bytes(classifier.to_bytes())


def test_a_damaged_file_is_refused_or_still_works(model, samples):
    data = model.to_bytes()
    for broken in (data[:-5], data[:40] + b"\0" + data[41:], b""):
        with pytest.raises(DriftError):
            load(broken)
    header, state = model_file.unpack(data)
    files = [model_file.pack({**header, key: value}, state) for key in header for value in (None, 5, 24.0, {"a": 1})]
    for name, values in state.items():
        changes = [values.ravel()[:-1], np.zeros_like(values), -values.astype(float), values * np.nan, values * 10**9]
        files += [model_file.pack(header, {**state, name: changed}) for changed in changes]
    refused = 0
    for broken in files:
        try:
            results = load(broken).assess(samples)
        except DriftError:
            refused += 1
        else:
            assert all(np.isfinite(value) for result in results for value in result if isinstance(value, float))
    assert refused > len(files) / 2


def test_reads_change_nothing_and_a_run_does_not_depend_on_its_neighbours(model, array, samples):
    before, mixed = model.to_bytes(), np.ma.vstack([samples, array.without(samples, sensors=[2])])
    together = model.assess(mixed)
    model.check_calibration(samples, *known(model, 3))
    for row, result in enumerate(together):
        assert model.assess(mixed[row : row + 1])[0][:5] == pytest.approx(result[:5])
    assert model.to_bytes() == before


def test_a_copy_is_independent_and_so_is_the_callers_array(model, array, samples):
    x = array.runs(AMOUNTS)
    before = model.fit(x, *known(model, 12)).assess(samples)
    x[:] = 1
    deepcopy(model).calibrate(array.runs(3, drift=0.3), *known(model, 3)).change_array(range(7))
    assert model.assess(samples) == before


def test_training_is_deterministic_and_forgets_the_calibration(model, array):
    x, other = array.runs(AMOUNTS), type(model)(3)
    assert model.fit(x, *known(model, 12)).to_bytes() == other.fit(x, *known(model, 12)).to_bytes()


def test_a_changed_array_is_like_masking_the_lost_sensors(model, array, samples):
    expected = model.assess(array.without(samples, sensors=[0]))
    origin = [7, None, 1, 2, 3, 4, 6, 5, None]
    moved = np.hstack([samples[:, :3] * 9 if old is None else samples[:, 3 * old : 3 * old + 3] for old in origin])
    for result, wanted in zip(load(model.change_array(origin).to_bytes()).assess(moved), expected, strict=True):
        assert result[:5] == pytest.approx(wanted[:5])


def test_a_run_with_nothing_measured_has_no_numbers(model):
    (result,) = model.assess(np.ma.masked_all((1, 24)))
    assert result.status == "unknown"
    assert not any(isinstance(value, float) for value in result)


def test_bad_input_is_named_and_changes_nothing(model, array):
    before, x = model.to_bytes(), array.runs(AMOUNTS)
    for call, runs, words in [
        (model.fit, x[:5], "at least 6 good runs; got 5"),
        (model.fit, x[:, :23], "do not divide"),
        (model.fit, x * 0, "No sensor responded"),
        (model.fit, np.ma.masked_all(x.shape), "12 with too few features"),
        (model.fit, np.ones((MAX_RUNS + 1, 3)), "at most 5000"),
        (model.calibrate, x[:, :21], "takes 24 features"),
        (model.calibrate, x * np.nan, "finite"),
        (model.calibrate, array.without(x, sensors=range(5)), "Only 9 of the model's 24"),
    ]:
        with pytest.raises(DriftError, match=words):
            call(runs, *known(model, len(runs)))
    with pytest.raises(DriftError, match="one group for each"):
        model.fit(x, *known(model, 12), groups=[1, 2])
    with pytest.raises(DriftError, match="Train it again"):
        model.change_array([0, 1, None, None])
    assert model.to_bytes() == before
    with pytest.raises(DriftError, match="not been trained"):
        type(model)(3).assess(x)


VALUES = st.one_of(st.floats(-1e100, 1e100), st.floats(-2, 2), st.sampled_from([0.0, 1.0, -1.0, np.nan]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [Conformity, Quantifier])
@settings(max_examples=60)
@given(x=arrays(float, st.tuples(st.integers(8, 12), st.sampled_from([2, 6])), elements=VALUES), size=st.integers(1, 7))
def test_any_numbers_give_finite_results_or_a_clear_error(kind, x, size):
    x, model = np.ma.masked_invalid(x), kind(2)
    try:
        results = model.fit(x[2:], *known(model, len(x) - 2), groups=np.arange(len(x) - 2) // size).assess(x)
        model.check_calibration(x[:3], *known(model, 3))
        data = model.calibrate(x[:3], *known(model, 3)).to_bytes()
    except DriftError:
        return
    results += load(data).assess(x)
    assert all(np.isfinite(value) for result in results for value in result if isinstance(value, float))
