import numpy as np
import pytest

from enose_daemon.analysis import Quantifier
from enose_daemon.drift import DriftError

TAUGHT, UNKNOWN = np.repeat([0.0, 10, 25, 50, 100], 4), np.geomspace(12, 90, 200)


def scores(model, x, truth):
    """The median error, the share within the interval, the interval's median width, and the share that is ok."""
    results = model.assess(x)
    amount, low, high = np.array([result[:3] for result in results]).T
    within, ok = (low <= truth) & (truth <= high), [result.status == "ok" for result in results]
    return np.median(np.abs(amount / truth - 1)), within.mean(), np.median((high - low) / truth), np.mean(ok)


@pytest.fixture
def model(array):
    return Quantifier(3).fit(array.runs(TAUGHT), TAUGHT)


@pytest.mark.parametrize(
    "taught", [TAUGHT, TAUGHT[::2], np.repeat([10, 30, 100], 3), np.geomspace(10, 100, 8), np.linspace(5, 100, 300)]
)
def test_amounts_between_the_taught_ones_are_found_within_their_intervals(array, taught):
    models = [Quantifier(3).fit(array.runs(taught), taught) for _ in range(5)]
    error, within, width, ok = np.mean([scores(model, array.runs(UNKNOWN), UNKNOWN) for model in models], axis=0)
    assert error < 0.05 and width < 0.4
    assert within >= 0.88 and ok >= 0.95


def test_the_unit_does_not_matter(array):
    x, samples = array.runs(TAUGHT), array.runs(5)
    percent, ppb = (Quantifier(3).fit(x, TAUGHT * unit).assess(samples) for unit in (1, 1e7))
    assert [result.amount * 1e7 for result in percent] == pytest.approx([result.amount for result in ppb])


def test_a_blank_is_ok_and_its_interval_starts_at_zero(array, model):
    for result in model.assess(array.runs([0] * 10)):
        assert (result.status, result.low) == ("ok", 0)
        assert result.high < 2


def test_an_adulterant_is_measured_from_none_upwards(array):
    def blends(percents):
        return np.vstack([array.runs(1, vinegar=percent / 100) for percent in percents])

    taught, truth = np.repeat([0, 5, 10, 20], 4), np.linspace(2, 18, 50)
    error, within, _, ok = scores(Quantifier(3).fit(blends(taught), taught), blends(truth), truth)
    assert error < 0.08 and within >= 0.88 and ok >= 0.9


def test_training_reports_left_out_estimates(array):
    report = Quantifier(3).fit(array.runs(TAUGHT), TAUGHT, groups=np.arange(20) % 4).validation_
    assert report.by_group
    assert report.amounts.tolist() == TAUGHT.tolist()
    assert report.predicted == pytest.approx(TAUGHT, rel=0.15, abs=0.5)
    assert 0.005 < report.median_error < 0.06 and report.within >= 0.85


def test_outside_the_taught_range_and_another_smell_are_uncertain(array):
    model = Quantifier(3).fit(array.runs(TAUGHT[4:]), TAUGHT[4:])
    x = np.vstack([array.runs([150, 1e5, 6, 0]), array.runs([40], "tea"), array.runs([40], vinegar=0.2)])
    for result, words in zip(model.assess(x), ["above"] * 2 + ["below"] * 2 + ["another smell"] * 2, strict=True):
        assert result.status == "uncertain"
        assert words in result.reason


@pytest.mark.parametrize("standards", [[10, 30, 100], [50], [0, 50], [20, 20, 80, 80]])
def test_a_few_standards_follow_drift(array, model, standards):
    x = 0.7 * array.runs(UNKNOWN, drift=0.15)
    assert scores(model, x, UNKNOWN)[3] == 0
    offered = 0.7 * array.runs(standards, drift=0.15)
    assert model.check_calibration(offered, standards).passed
    error, within, _, ok = scores(model.calibrate(offered, standards), x, UNKNOWN)
    assert error < 0.08 and within >= 0.9 and ok >= 0.9


@pytest.mark.parametrize(
    ("held", "said", "smell", "objection"),
    [
        ([100, 30, 10], [10, 30, 100], "wine", "as its amount says"),
        ([30, 30], [10, 100], "wine", "as its amount says"),
        ([10, 0, 100], [10, 30, 100], "wine", "Run 2 of these 3 gave only"),
        ([10, 30, 100], [10, 30, 100], "tea", "more than drift"),
        ([0, 0], [0, 0], "wine", "Blanks alone"),
    ],
)
def test_the_guard_refuses_standards_that_are_not_as_said(array, model, held, said, smell, objection):
    verdict = model.check_calibration(array.runs(held, smell), said)
    assert not verdict.passed
    assert objection in verdict.reason


def test_masked_runs_are_estimated_but_too_few_features_are_not_ok(array, model):
    x = array.runs(UNKNOWN)
    whole = scores(model, x, UNKNOWN)[1]
    for lost, least_ok, most_ok in [({"sensors": [1, 4]}, 0.9, 1), ({"columns": [1, 2]}, 0, 0)]:
        error, within, _, ok = scores(model, array.without(x, **lost), UNKNOWN)
        assert error < 0.05 and within >= whole - 0.03
        assert least_ok <= ok <= most_ok


def test_amounts_that_the_sensors_do_not_feel_are_never_ok(array):
    model = Quantifier(3).fit(array.runs(20), TAUGHT)
    assert all(result.status == "uncertain" for result in model.assess(array.runs(50)))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1, None, "much", 1j, 1e300, np.ma.masked])
def test_a_bad_amount_is_refused_and_changes_nothing(array, model, bad):
    before, x = model.to_bytes(), array.runs(TAUGHT)
    amounts = np.ma.array(TAUGHT, mask=np.arange(20) == 19) if bad is np.ma.masked else [*TAUGHT[:-1], bad]
    for call in (model.fit, model.calibrate, model.check_calibration):
        with pytest.raises(DriftError, match=r"amount of run 20|must be numbers"):
            call(x, amounts)
    assert model.to_bytes() == before


def test_too_few_amounts_and_a_wrong_unit_are_clear_errors(array, model):
    with pytest.raises(DriftError, match="at least 3 different amounts; got 2"):
        model.fit(array.runs(8), [1, 2] * 4)
    with pytest.raises(DriftError, match="one amount for each of the 8 runs"):
        model.fit(array.runs(8), [1, 2, 3])
    with pytest.raises(DriftError, match="same unit"):
        model.calibrate(array.runs([50]), [50_000])
