import numpy as np
import pytest

from enose_daemon.analysis import Conformity, check_reference
from enose_daemon.drift import DriftError


def share(model, x, verdict="pass"):
    return np.mean([result.verdict == verdict for result in model.assess(x)])


@pytest.fixture
def model(array):
    return Conformity(3).fit(array.runs(30))


@pytest.mark.parametrize("taught", [6, 8, 10, 40, 300])
def test_good_runs_pass_and_a_tainted_product_fails(array, taught):
    model = Conformity(3).fit(array.runs(taught))
    assert share(model, array.runs(200)) >= 0.95
    assert share(model, array.runs(50, vinegar=0.1), "fail") == 1


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.2])
def test_good_runs_fail_at_about_the_chosen_rate(array, rate):
    failed = [share(Conformity(3, rate).fit(array.runs(60)), array.runs(200), "fail") for _ in range(15)]
    assert rate / 5 <= np.mean(failed) <= 1.25 * rate


def test_the_limit_allows_for_differences_between_bottles(array):
    def bottles(count):
        own = array.random.lognormal(0, 0.03, (count, array.sensors)).repeat(3, axis=1).repeat(6, axis=0)
        return array.runs(6 * count) * own

    x, new = bottles(5), bottles(30)
    grouped, single = Conformity(3).fit(x, np.arange(30) // 6), Conformity(3).fit(x)
    assert (grouped.validation_.by_group, single.validation_.by_group) == (True, False)
    assert share(grouped, new) > 0.95
    assert share(single, new) < 0.8
    assert not Conformity(3).fit(x, ["one bottle"] * 30).validation_.by_group


def test_a_wrong_run_in_training_is_named_and_does_not_widen_the_standard(array):
    x = np.vstack([array.runs(4), array.runs(1, "vinegar"), array.runs(10)])
    model = Conformity(3).fit(x)
    report = model.validation_
    assert report.excluded.tolist() == [4]
    assert report.passed == np.mean(report.distances <= report.limit) == 14 / 15
    assert share(model, array.runs(10, "vinegar"), "fail") == 1


def test_a_failure_names_the_sensors_that_deviate_worst_first(array, model):
    x = array.runs(1)
    x[:, 15:18] *= 1.5
    x[:, 6:9] /= 1.35
    (result,) = model.assess(x)
    assert (result.verdict, result.status, result.sensors) == ("fail", "ok", [5, 2])
    assert result.distance > result.limit


def test_a_sensor_that_never_responded_to_good_runs_can_fail_a_lot(array):
    x, lot = array.runs(20), array.runs(1)
    x[:, :3] = 0
    (result,) = Conformity(3).fit(x).assess(lot)
    assert (result.verdict, result.sensors) == ("fail", [0])


def test_an_empty_vial_gets_no_verdict(array, model):
    (result,) = model.assess(array.runs([0]))
    assert (result.verdict, result.status) == (None, "unknown")
    assert "empty" in result.reason


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_a_calibration_follows_drift_and_still_fails_a_tainted_product(array, model, count):
    assert share(model, array.runs(20, drift=0.2)) == 0
    x = array.runs(count, drift=0.2)
    assert model.check_calibration(x).passed
    model.calibrate(x)
    assert share(model, array.runs(100, drift=0.2)) >= 0.95
    assert share(model, array.runs(20, vinegar=0.1, drift=0.2), "fail") == 1


@pytest.mark.parametrize(
    ("vials", "objection"),
    [
        ([(0, "wine")] * 3, "The standard gave only 0%"),
        ([(100, "wine"), (0, "wine"), (100, "wine")], "Run 2 of these 3 gave only"),
        ([(100, "tea")] * 3, "more than drift"),
        ([(100, "wine")] * 7 + [(100, "tea")], "Run 8 of these 8"),
        ([(100, "wine"), (100, "tea")] * 4, "do not agree"),
        ([(100, "wine"), (25, "wine")], "do not agree"),
    ],
)
def test_the_guard_refuses_what_is_not_the_standard(array, model, vials, objection):
    verdict = model.check_calibration(np.vstack([array.runs([amount], smell) for amount, smell in vials]))
    assert not verdict.passed
    assert objection in verdict.reason


def test_baselines_tell_a_spoiled_standard_from_drift(array, model):
    def baselines(drift):
        then, now = array.random.lognormal(9, 0.001, (2, 4, array.sensors))
        return then, now * np.exp(drift / 8 * array.gain_drift[::-1])

    assert "baselines have not" in model.check_calibration(array.runs(4, vinegar=0.1), baselines(0)).reason
    assert model.check_calibration(array.runs(4), baselines(0)).passed
    assert model.check_calibration(array.runs(4, drift=0.1), baselines(0.1)).passed
    assert model.check_calibration(array.runs(4, drift=0.8), baselines(0.8)).passed
    assert not model.check_calibration(array.runs(4, drift=0.8)).passed


def test_the_guard_reports_how_far_each_sensor_moved(array, model):
    assert model.check_calibration(array.runs(8, drift=0.1)).moved == pytest.approx(0.1 * array.gain_drift, abs=0.03)


@pytest.mark.parametrize(
    ("lost", "passes"),
    [
        ({"sensors": [0, 5]}, True),
        ({"columns": [0]}, True),
        ({"sensors": [0, 1, 5]}, False),
        ({"columns": [1, 2]}, False),
    ],
)
def test_a_pass_needs_most_features_but_a_failure_stands(array, model, lost, passes):
    good = array.without(array.runs(100), **lost)
    assert share(model, good, "pass" if passes else None) >= 0.95
    assert share(model, array.without(array.runs(20, vinegar=0.2), **lost), "fail") == 1


def test_training_runs_may_lack_features(array):
    x = np.ma.array(array.runs(30), mask=array.random.random((30, 24)) < 0.1)
    x[3, 4:] = x[:, :3] = np.ma.masked
    model = Conformity(3).fit(x)
    assert model.validation_.excluded.tolist() == [3]
    assert share(model, array.runs(100)) >= 0.93
    assert share(model, array.runs(20, vinegar=0.1), "fail") == 1


def test_a_sensor_that_missed_the_calibration_is_not_judged_by_its_old_level(array, model):
    model.calibrate(array.without(array.runs(4, drift=0.2), sensors=[int(np.abs(array.gain_drift).argmax())]))
    assert share(model, array.runs(50, drift=0.2)) >= 0.95


@pytest.mark.parametrize("rate", [0, 1, -0.1, 5, float("nan"), "0.05", None])
def test_a_false_alarm_rate_must_be_a_small_share(rate):
    with pytest.raises(DriftError, match="false_alarm_rate"):
        Conformity(3, rate)


@pytest.mark.parametrize("count", [3, 4, 12])
def test_the_daily_check_passes_until_the_reference_moves(array, count):
    earlier = array.runs(count, "tea")
    checks = [check_reference(earlier, run, 3) for run in array.runs(3, "tea")]
    assert sum(check_reference(array.runs(count), run, 3).passed for run in array.runs(60)) >= 57
    assert len({check.limit for check in checks}) == 1
    moved = check_reference(earlier, array.runs(1, "tea")[0] * np.repeat([1, 1, 0.6, 1, 1, 1, 1, 1], 3), 3)
    assert (moved.passed, moved.sensors[0]) == (False, 2)
    assert moved.deviations == pytest.approx(np.log([1, 1, 0.6, 1, 1, 1, 1, 1]), abs=0.07)


def test_the_daily_check_cannot_tell_with_too_little(array):
    check = check_reference(array.runs(5), array.without(array.runs(1), sensors=range(4))[0], 3)
    assert check.passed is None
    assert np.isnan(check.deviations).tolist() == [True] * 4 + [False] * 4
    with pytest.raises(DriftError, match="at least 3"):
        check_reference(array.runs(2), array.runs(1)[0], 3)
