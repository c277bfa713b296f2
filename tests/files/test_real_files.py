import re
from dataclasses import replace

import numpy as np
import pytest

from enose_daemon.drift import left_out
from enose_daemon.features import extract
from enose_daemon.features.onset import find_exposure
from enose_daemon.files import FileError, ReadOptions, preview, read


@pytest.mark.parametrize(
    ("name", "rows", "channels", "first"),
    [
        ("terminal-log.csv", 581, 3, 0.29),
        ("decimal-commas.csv", 180, 3, 1.0121),
        ("title-rows.csv", 1323, 7, 0.86),
        ("bom-and-units.csv", 12, 12, 380),
        ("side-notes.xlsx", 119, 8, -1),
        ("one-row-per-sensor.txt", 180, 32, 38096),
        ("with-concentration.dat", 20, 128, 79669.621),
    ],
)
def test_other_labs_files_read_with_no_options(real_data, name, rows, channels, first):
    runs = read([real_data / "user-files" / name])
    (entry,) = preview(runs)["runs"]
    assert (entry["rows"], len(entry["channels"])) == (rows, channels)
    assert (runs[0].features if runs[0].recording is None else runs[0].recording.readings).flat[0] == first


def test_the_option_that_the_message_proposes_reads_the_marked_cycles(real_data):
    paths = [real_data / "user-files" / "marker-lines.csv"]
    with pytest.raises(FileError, match="--markers") as refusal:
        read(paths)
    runs = read(paths, ReadOptions(markers=re.search(r'--markers "(.*)"', str(refusal.value))[1]))
    assert [np.bincount(run.recording.phases).tolist() for run in runs] == [[3, 20, 40]] * 5


def test_four_drinks_are_told_apart_with_phases_from_their_curves(real_data):
    runs = read([real_data / "four-drinks"])
    labelled = [run for run in runs if run.label]
    labels = np.array([run.label for run in labelled])
    features = np.ma.masked_invalid([extract(run.recording).values for run in labelled])
    assert (len(runs), len(labelled), len(set(labels))) == (38, 37, 4)
    right = np.count_nonzero(left_out(features, labels) == labels)
    print(f"\nfour drinks: {right} of 37 right")
    assert right >= 29


def test_phases_from_the_curves_agree_with_those_marked_in_the_wine_runs(real_data):
    late, errors = [], []
    for recording in (run.recording for run in read([real_data / "wine"])):
        start, stop, *_ = find_exposure(recording.readings)
        late.append(recording.seconds[[start, stop]] - recording.seconds[np.searchsorted(recording.phases, [1, 2])])
        found = replace(recording, phases=np.repeat(np.uint8([0, 1, 2]), [start, stop - start, len(recording) - stop]))
        errors.append(np.abs(extract(found).values - extract(recording).values).max())
    print(f"\nwine: late by {np.median(late, axis=0)} s, at most {np.abs(late).max(axis=0)}; {max(errors):.4f}")
    assert len(late) == 235 and np.abs(late).max() < 8 and max(errors) < 0.01


def test_the_gas_batches_read_as_they_come(real_data):
    runs = read([real_data / "gas-drift"])
    assert list(dict.fromkeys(run.group for run in runs)) == [f"batch{n}" for n in range(1, 10)]
    assert len(runs) == 10310 and {(len(run.sensors), run.features_per_sensor) for run in runs} == {(16, 8)}


@pytest.mark.parametrize(
    ("name", "runs", "channels", "labels", "test_s"),
    [
        ("slow-rise-fast-fall.csv", 1, 3, "", (25, 100)),
        ("no-baseline.csv", 1, 3, "", (0, 50)),
        ("steady-level", 12, 3, "anise clove mint", None),
        ("flag-column.csv", 1, 3, "", (20, 44)),
        ("label-tag-and-status.csv", 3, 2, "1 2", None),
        ("humd-and-ah.csv", 1, 2, "", (15, 40)),
        ("reference-column.csv", 60, 2, "fresh off stale", None),
        ("missing-code.csv", 1, 3, "", (15, 40)),
        ("annotated-spans.csv", 2, 3, "Clove[C] Mint[M]", (40, 78)),
        ("mixed-depth", 14, 3, "clove cod fish lime mint", (15, 40)),
        ("label-in-file-name", 6, 3, "clove mint", (15, 40)),
        ("twin-copies", 6, 3, "clove mint", (15, 40)),
        ("heater-steps.csv", 8, 20, "clove mint", None),
        ("board.bmerawdata", 12, 6, "1 2", None),
    ],
)
def test_invented_files_in_other_labs_shapes_read_with_no_options(real_data, name, runs, channels, labels, test_s):
    shown = preview(read([real_data / "made-up" / name]))
    assert shown["count"] == runs and {len(entry["channels"]) for entry in shown["runs"]} == {channels}
    assert sorted({label for entry in shown["runs"] for label in entry["labels"]}) == labels.split()
    tests = [(part["from_s"], part["to_s"]) for part in shown["runs"][0]["phases"] if part["phase"] == "test"]
    np.testing.assert_allclose(tests, [test_s] if test_s else [], atol=2)
