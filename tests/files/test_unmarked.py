"""Recordings that mark no phases. All the curves are simulated."""

import os
from collections import Counter

import numpy as np
import pytest
from support.generated_recordings import generate
from support.saved_files import proposal, read_text, said, save

from enose_daemon.drift import left_out
from enose_daemon.features import extract
from enose_daemon.files import FileError, ReadOptions, preview, read

CHANGE = np.array([0.4, 0.1, -0.2])


def as_text(readings, header="time,A,B,C"):
    rows = (",".join(f"{cell:.10g}" for cell in row) for row in np.c_[np.arange(len(readings)), readings])
    return "\n".join([header, *rows])


def curves(response, seed=0, levels=(300, 500, 700)):
    noise = np.random.default_rng(seed).normal(0, 0.002, (len(response), 3))
    return as_text(np.round(levels * (1 + np.outer(response, CHANGE) + noise), 1))


def ramp(start, stop, rows=150, fall=2.0):
    row = np.arange(rows)
    return np.clip((row - start + 1) / (stop - start), 0, 1) * np.exp(-np.clip(row - stop + 1, 0, None) / fall)


def pulse(start, stop, rows=150):
    row = np.arange(rows)
    return -np.expm1(-np.clip(row - start + 1, 0, stop - start) / 4) * np.exp(-np.clip(row - stop + 1, 0, None) / 8)


def rows_of_test(run):
    return np.searchsorted(run.recording.phases, [1, 2]).tolist()


def folder_of(tmp_path, responses, **options):
    files = {f"{n}.csv": curves(response, seed=n) for n, response in enumerate(responses)}
    return read([save(tmp_path, files)], ReadOptions(**options))


def test_a_slow_rise_is_the_test_and_not_the_quick_fall_after_it(tmp_path):
    (run,) = read_text(tmp_path, curves(ramp(25, 100)))
    np.testing.assert_allclose(rows_of_test(run), [25, 100], atol=2)
    np.testing.assert_allclose(extract(run.recording).values, 0.84 * CHANGE, atol=0.02)


@pytest.mark.parametrize("response", [ramp(1, 50), pulse(1, 50), pulse(1, 150)])
def test_without_a_baseline_the_first_row_stands_in_and_the_preview_says_so(tmp_path, response):
    (run,) = read_text(tmp_path, curves(response))
    assert rows_of_test(run)[0] == 1 and said(run, "no baseline")
    assert np.all(extract(run.recording).values / CHANGE > 0.8)


def test_a_file_that_starts_in_the_middle_of_the_test_is_asked_about(tmp_path):
    text = curves(ramp(1, 100, rows=200)[55:])
    with pytest.raises(FileError, match="cannot be told from a recovery") as question:
        read_text(tmp_path, text)
    np.testing.assert_allclose(rows_of_test(read_text(tmp_path, text, **proposal(question))[0]), [1, 45], atol=2)


def test_a_baseline_that_still_recovers_is_a_baseline(tmp_path):
    (run,) = read_text(tmp_path, curves(pulse(50, 100) + 0.4 * np.exp(-np.arange(150) / 12)))
    np.testing.assert_allclose(rows_of_test(run), [50, 100], atol=2)


def test_a_blank_and_an_unclear_run_take_the_timing_that_the_others_share(tmp_path):
    unclear = np.where(np.arange(150) < 30, np.linspace(0.5, 3, 150), pulse(1, 80))
    *clear, blank, doubtful = folder_of(tmp_path, [pulse(30, 80)] * 3 + [np.zeros(150), unclear])
    assert rows_of_test(blank) == rows_of_test(doubtful) == rows_of_test(clear[0]) == [30, 80]
    assert said(blank, "no response in the curves: phases as in the other runs") and said(doubtful, "unclear")
    assert np.abs(extract(blank.recording).values).max() < 0.005


def test_a_run_with_a_timing_of_its_own_is_pointed_out(tmp_path):
    runs = folder_of(tmp_path, [pulse(30, 80)] * 3 + [pulse(55, 110)])
    assert [said(run, "timing differs") for run in runs] == [False] * 3 + [True]
    assert rows_of_test(runs[3]) == [55, 110]


def test_recordings_without_a_response_are_classified_by_their_levels(tmp_path):
    levels = {"anise": (420, 90, 660), "clove": (260, 260, 300), "mint": (100, 400, 500)}
    files = {
        f"{label}/{n}.csv": curves(np.linspace(0, 0.02 * n, 30), seed=n, levels=level)
        for label, level in levels.items()
        for n in range(4)
    }
    runs = read([save(tmp_path, files)])
    np.testing.assert_allclose([run.features for run in runs], [levels[run.label] for run in runs], rtol=0.03)
    labels = np.array([run.label for run in runs])
    assert np.all(left_out(np.array([run.features for run in runs]), labels) == labels)
    assert {(entry["kind"], entry["rows"], *entry["phases"]) for entry in preview(runs)["runs"]} == {("levels", 30)}


def test_levels_never_share_an_array_with_responses(tmp_path):
    (level,), (response,) = read_text(tmp_path, curves(np.zeros(50))), read_text(tmp_path, curves(pulse(30, 80)))
    assert not set(level.sensors) & set(response.sensors)


def test_one_disturbed_file_among_steady_ones_is_levels_too(tmp_path):
    runs = folder_of(tmp_path, [np.zeros(150)] * 5 + [pulse(30, 40)])
    assert all(run.recording is None for run in runs) and said(runs[5], "its curves move")


def test_a_mix_of_steady_files_and_responses_at_odd_times_is_asked_about(tmp_path):
    responses = [np.zeros(150)] * 4 + [pulse(20, 40), pulse(90, 120)]
    with pytest.raises(FileError, match=r"only 2 of 6 recordings respond.*--layout levels.*--phases 20,40"):
        folder_of(tmp_path, responses)
    assert all(run.level_rows == 150 for run in folder_of(tmp_path, responses, layout="levels"))


def extra_columns(random, rows, start, stop):
    row = np.arange(rows)
    phase = (row >= start).astype(int) + (row >= stop)
    every = {
        "n": row + random.integers(1000),
        "pkt": row % random.choice([10, 16, 256]),
        "Flag": phase + random.integers(3),
        "sw2": phase % 2,
        "reg": random.choice([128, 144, 176, 48], rows),
        "humd": np.round(40 + 8 * (phase == 1) + random.normal(0, 0.1, rows), 1),
        "Temp (C)": np.round(22 + np.cumsum(random.normal(0, 0.02, rows)), 2),
        "Akku": np.round(3.9 + random.normal(0, 0.01, rows), 2),
    }
    return {name: values for name, values in every.items() if random.random() < (0.03 if name == "Akku" else 0.2)}


def outcome(folder, seed):
    random = np.random.default_rng(seed)
    truth = generate(random)
    rows, count = truth.readings.shape
    names = [random.choice(["S{}", "MQ{}", "ch{}"], p=[0.4, 0.4, 0.2]).format(n + 2) for n in range(count)]
    columns = dict(zip(names, truth.readings.T, strict=True)) | extra_columns(random, rows, truth.start, truth.stop)
    order = random.permutation(list(columns)).tolist()
    try:
        (run,) = read_text(folder, as_text(np.array([columns[name] for name in order]).T, ",".join(["time", *order])))
    except FileError as error:
        return "asked" if "--phases" in str(error) or "--columns" in str(error) else "refused"
    if run.recording is None or sorted(sensor.name for sensor in run.recording.gas().sensors) != sorted(names):
        return "wrong sensors"
    (start, stop), length = rows_of_test(run), truth.stop - truth.start
    # A rise that starts gently has moved by about a tenth at a third of the test.
    timely = -length / 10 <= start - truth.start <= length * 0.35 and abs(stop - truth.stop) <= length / 4
    true_change = [truth.change[names.index(sensor.name)] for sensor in run.recording.gas().sensors]
    return "right" if timely and np.all(extract(run.recording).values / true_change > 0) else "wrong phases"


def test_generated_recordings_get_the_right_phases_and_sensors_or_a_question(tmp_path):
    seeds = range(*map(int, os.environ.get("ENOSE_SEEDS", "0:300").split(":")))
    outcomes = Counter(outcome(tmp_path, seed) for seed in seeds)
    print(f"\n{dict(outcomes)}")
    assert outcomes.keys() <= {"right", "asked"} and outcomes["asked"] <= len(seeds) / 20


@pytest.mark.parametrize(
    "wander",
    [
        lambda r: np.cumsum(r.normal(0, 0.004, (100, 3)), 0),
        lambda r: np.outer(np.linspace(0, 1, 100), r.normal(0, 0.05, 3)),
    ],
)
def test_levels_that_drift_are_still_levels(tmp_path, wander):
    random = np.random.default_rng(1)
    files = {
        f"{label}/{n}.csv": as_text(
            np.round([300, 400, 500] * (size + size * wander(random)) + random.normal(0, 0.5, (100, 3)), 1)
        )
        for label, size in (("ale", 1), ("gin", 1.3), ("rum", 1.7))
        for n in range(5)
    }
    assert {run.level_rows for run in read([save(tmp_path, files)])} == {100}


def test_slow_responses_from_baselines_that_have_drifted_are_still_responses(tmp_path):
    levels = np.array([300, 500, 700])
    files = {f"{n}.csv": curves(0.3 * ramp(40, 100, fall=80), seed=n, levels=levels * (1 + n / 4)) for n in range(6)}
    np.testing.assert_allclose([rows_of_test(run) for run in read([save(tmp_path, files)])], [[40, 100]] * 6, atol=8)
