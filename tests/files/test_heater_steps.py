import json

import numpy as np
import pytest
from support.saved_files import PHASES, READINGS, ROWS, names, read_text, said, save

from enose_daemon.features import extract
from enose_daemon.files import FileError, preview, read

SCANS, SENSORS, STEPS = 8, 2, 5
LABELS = ["mint"] * 4 + ["clove"] * 4
PROFILE = np.array([9e4, 5e6, 4e6, 3e5, 2e5])
OHMS = np.round(PROFILE * [[1], [2]] * np.random.default_rng(0).normal(1, 0.01, (SCANS, SENSORS, STEPS)))
OHMS[4:] *= 0.5
BY_SCAN = [(scan, sensor, step) for scan in range(SCANS) for sensor in range(SENSORS) for step in range(STEPS)]
ORDERS = {
    "a sensor's scan at a time": BY_SCAN,
    "sensors in turn": sorted(BY_SCAN, key=lambda row: (row[0], row[2])),
    "sorted by sensor": sorted(BY_SCAN, key=lambda row: row[1]),
}
KEYS = "sensor_index timestamp_since_poweron temperature resistance_gassensor heater_profile_step_index label_tag"


def long_table(header, order):
    rows = [f"{sensor + 1},{LABELS[scan]},{step},34.9,{OHMS[scan, sensor, step]}" for scan, sensor, step in order]
    return "\n".join([header, *rows])


def raw_data(rows, indent="\t"):
    body = {
        "dataColumns": [{"name": key.title(), "key": key} for key in [*KEYS.split(), "error_code"]],
        "dataBlock": rows,
    }
    return json.dumps({"configBody": {"heaterProfiles": [{"vectors": [[320, 5]]}]}, "rawDataBody": body}, indent=indent)


def raw_rows():
    order = enumerate(ORDERS["sensors in turn"])
    return [[unit, 140 * n, 28.5, OHMS[scan, unit, step], step, 1 + scan // 4, 0] for n, (scan, unit, step) in order]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("step", ["index", "Heater Step", "Gas index", "k"])
def test_each_sensor_and_step_is_a_channel(tmp_path, order, step):
    runs = read_text(tmp_path, long_table(f"sensorId,category,{step},temperature,gas_resistance", ORDERS[order]))
    np.testing.assert_array_equal([run.features for run in runs], OHMS.reshape(SCANS, -1))
    assert [run.label for run in runs] == LABELS and runs[0].conditions.tolist() == [34.9]
    assert names(runs[0])[4:6] == ["s1 step 4", "s2 step 0"] and runs[0].sensors[0].unit == "level"


@pytest.mark.parametrize("order", ["a sensor's scan at a time", "sensors in turn"])
def test_the_column_of_sensors_is_known_by_its_turns(tmp_path, order):
    runs = read_text(tmp_path, long_table("Chip,label,k,temperature,R", ORDERS[order]))
    np.testing.assert_array_equal([run.features for run in runs], OHMS.reshape(SCANS, -1))


def test_a_step_that_was_missed_shifts_nothing(tmp_path):
    order = [row for row in BY_SCAN if row not in [(2, 0, 0), (5, 1, 4)]]
    runs = read_text(tmp_path, long_table("sensor,label,gas index,temp,ohms", order))
    expected = OHMS.copy()
    expected[2, 0, 0] = expected[5, 1, 4] = np.nan
    np.testing.assert_array_equal([run.features for run in runs], expected.reshape(SCANS, -1))


def test_a_sensor_with_a_quicker_profile_goes_beside_the_slower(tmp_path):
    rows = []
    for scan in range(SCANS):
        for step in range(4):
            rows += [f"slow,{LABELS[scan]},{step},{OHMS[scan, 0, step]}"]
            rows += [f"quick,{LABELS[scan]},{step % 2},{OHMS[scan, 1, step % 2]}"]
    runs = read_text(tmp_path, "\n".join(["sensor,label,heater step,resistance", *rows]))
    np.testing.assert_array_equal([run.features for run in runs], np.c_[OHMS[:, 0, :4], OHMS[:, 1, :2]])


def test_sensors_side_by_side_each_follow_their_own_step(tmp_path):
    rows = [
        f"{LABELS[scan]},{OHMS[scan, 0, step]},{step},{OHMS[scan, 1, step]},{step}"
        for scan, unit, step in BY_SCAN
        if unit
    ]
    runs = read_text(tmp_path, "\n".join(["label,A_ohm,A_GasIndex,B_ohm,B_GasIndex", *rows]))
    np.testing.assert_array_equal([run.features for run in runs], OHMS.reshape(SCANS, -1))


@pytest.mark.parametrize("header", ["TimeStamp(ms),Gas resistance(ohm),Status,Gas index", ""])
def test_a_stepped_sensor_that_responds_is_a_recording(tmp_path, header):
    rows = [
        f"{300 * row + 100 * step},{READINGS[row, step] * PROFILE[step] / 1000:.1f},B0,{step}"
        for row in range(ROWS)
        for step in range(3)
    ]
    (run,) = read_text(tmp_path, "\n".join([header, *rows]))
    np.testing.assert_array_equal(run.recording.phases, PHASES)
    np.testing.assert_allclose(extract(run.recording).values, [-0.5, -0.3, -0.2], atol=0.01)


@pytest.mark.parametrize("indent", ["\t", None])
def test_boschs_raw_data_gives_a_run_for_each_scan(tmp_path, indent):
    runs = read_text(tmp_path, raw_data(raw_rows(), indent), "kit.bmerawdata")
    np.testing.assert_array_equal([run.features for run in runs], OHMS.reshape(SCANS, -1))
    (entry,) = preview(runs)["runs"]
    assert (entry["labels"], entry["conditions"], len(entry["channels"])) == (["1", "2"], ["temperature"], 10)


def test_boschs_labels_get_their_names_and_failed_readings_are_missing(tmp_path):
    rows = raw_rows()
    rows[0][-1], rows[1][3] = 3, None
    for row in rows[-10:]:
        row[-2] = 0
    tags = [{"labelTag": tag, "labelName": name} for tag, name in enumerate(["Initial", "mint, dried", "clove"])]
    save(tmp_path, {"kit.bmerawdata": raw_data(rows), "kit.bmelabelinfo": json.dumps({"labelInformation": tags})})
    for path in tmp_path, tmp_path / "kit.bmerawdata":
        runs = read([path])
        assert [run.label for run in runs] == ["mint, dried"] * 4 + ["clove"] * 3 + [None]
        assert np.flatnonzero(np.isnan(runs[0].features)).tolist() == [0, STEPS]


def test_raw_data_that_lost_its_power_gives_its_whole_scans(tmp_path):
    text = raw_data(raw_rows()[:-6])
    runs = read_text(tmp_path, text[: text.rindex("28.5")], "kit.bmerawdata")
    assert len(runs) == SCANS - 1 and said(runs[0], "skipped: 1 scans")


@pytest.mark.parametrize(
    "text",
    ["", "{}", '{"dataColumns": [1], "dataBlock": []}', '{"dataBlock": [], "dataColumns": ' + "[" * 10**5],
    ids=range(4),
)
def test_raw_data_that_is_damaged_is_refused(tmp_path, text):
    with pytest.raises(FileError, match=r"kit\.bmerawdata.*Copy it again"):
        read_text(tmp_path, text, "kit.bmerawdata")
