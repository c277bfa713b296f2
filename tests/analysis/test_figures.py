"""Floors under the figures of docs/analyses.md."""

import pytest

from benchmarks import analyses


@pytest.fixture
def one_seed(monkeypatch):
    monkeypatch.setattr(analyses, "SEEDS", [0])


def test_high_wines_pass_and_the_others_do_not(real_data):
    figures = analyses.means(analyses.wine())
    assert figures["whole: the left-out bottle passed"] >= 0.9
    assert figures["whole: average and low passed"] <= 0.02
    assert figures["calibrated on one bottle: the left-out bottle passed"] >= 0.9
    assert figures["ratios alone: average and low passed"] == 0


def test_simulated_wine_fails_as_it_sours_and_passes_as_the_sensors_age(one_seed):
    figures = analyses.means(analyses.spoiling())
    for taught in (8, 30):
        assert all(figures[f"{taught} runs: {percent} % vinegar failed"] == 1 for percent in (16, 18, 20))
        assert figures[f"{taught} runs, ageing: calibration accepted"] == 1
        assert figures[f"{taught} runs, ageing: sound wine passed"] >= 0.95
        assert figures[f"{taught} runs, ageing: 20 % vinegar failed"] >= 0.95


def test_a_gas_passes_and_other_gases_do_not(real_data, one_seed):
    def figures():
        for model, batch, label, good, later in analyses.gas_standards("12345"):
            yield "good", analyses.given(model, good)
            yield "other", analyses.given(model, analyses.others(batch, label))
            yield "good later", analyses.given(model.calibrate(later[:8]), later[8:])
            yield "other later", analyses.given(model, analyses.others(batch + 1, label))

    passed = analyses.means(figures())
    assert passed["good"] >= 0.93 and passed["good later"] >= 0.75
    assert max(passed["other"], passed["other later"]) <= 0.015


def test_concentrations_are_found_after_drift(real_data):
    figures = analyses.means(analyses.quantity())
    for gases in (*analyses.GASES, "set aside"):
        assert figures[f"{gases}: median error"] <= 0.12
        assert figures[f"{gases}: within the interval"] >= 0.88
        assert figures[f"{gases}: the interval's width"] <= 0.65
