import numpy as np
import pytest
from support.saved_files import NAMES, PHASES, READINGS, ROWS, SECONDS, names, proposal, read_text, said, save

from enose_daemon.features import extract
from enose_daemon.files import FileError, preview, read

RANDOM = np.random.default_rng(3)
ROW = np.arange(ROWS)
WEATHER = np.round(21 + 3 * (PHASES == 1) + RANDOM.normal(0, 0.05, ROWS), 2)
NOT_SENSORS = {
    "a counter": ROW + 700,
    "a counter that wraps round": ROW % 8,
    "a second clock": 1000 * ROW + RANDOM.integers(0, 40, ROWS),
    "a countdown": 90 - 1.5 * ROW,
    "a status word": RANDOM.choice([128, 160, 176, 32], ROWS, p=[0.4, 0.1, 0.2, 0.3]),
    "a fan's duty": np.where(ROW > 50, 255, 0),
    "an alarm": READINGS[:, 0] < 900,
}


def with_columns(columns, sensors=NAMES, readings=READINGS):
    cells = np.column_stack([SECONDS, readings, *columns.values()])
    header = [",".join(["time", *sensors, *columns])] if sensors else []
    return "\n".join(header + [",".join(f"{cell:.12g}" for cell in row) for row in cells]) + "\n"


def assert_only_the_sensors(run):
    np.testing.assert_array_equal(run.recording.gas().readings, READINGS)
    np.testing.assert_array_equal(run.recording.phases, PHASES)


@pytest.mark.parametrize("kind", NOT_SENSORS)
@pytest.mark.parametrize("sensors", [NAMES, ["x1", "x2", "x3"], None])
def test_a_column_that_a_program_wrote_is_no_sensor_whatever_its_name(tmp_path, kind, sensors):
    (run,) = read_text(tmp_path, with_columns({"x4": NOT_SENSORS[kind]}, sensors))
    assert_only_the_sensors(run)
    assert said(run, "not taken as sensors") and names(run) == (sensors or ["s01", "s02", "s03"])


@pytest.mark.parametrize("values", [(1, 2, 3), (0, 7, 0), (5, 3, 4), (2, 0, 1)])
@pytest.mark.parametrize("name", ["Flag", "Zustand", "phase", "k1"])
def test_a_flag_gives_the_test_that_the_curves_respond_to(tmp_path, values, name):
    # The flag goes up two rows before the smell arrives, which the curves alone could not show.
    phases = np.where((ROW >= 13) & (PHASES == 0), 1, PHASES)
    (run,) = read_text(tmp_path, with_columns({name: np.take(values, phases)}))
    assert names(run) == NAMES
    np.testing.assert_array_equal(run.recording.phases, phases)


def test_a_flag_may_count_more_stages_than_there_are_phases(tmp_path):
    (run,) = read_text(tmp_path, with_columns({"Flag": np.where(ROW < 4, 0, PHASES + 1)}))
    assert_only_the_sensors(run)


def test_of_a_pump_and_valves_the_one_that_the_curves_follow_marks_the_test(tmp_path):
    (run,) = read_text(tmp_path, with_columns({"pump": ROW > 4, "valve1": PHASES == 1, "valve2": PHASES == 2}))
    assert_only_the_sensors(run)
    assert said(run, "phases from valve1")


def test_a_column_of_0_and_1_for_each_class_gives_the_labels(tmp_path):
    rows = [f"{a};{b};{int(n < 20)};{int(n >= 20)}" for n, (a, b, _) in enumerate(READINGS)]
    runs = read_text(tmp_path, "\n".join(["f1;f2;Ethanol;Acetone", *rows]))
    assert [run.label for run in runs] == ["Ethanol"] * 20 + ["Acetone"] * 40 and names(runs[0]) == ["f1", "f2"]


def test_coarse_and_dead_sensors_stay_sensors(tmp_path):
    coarse = np.rint((1500 - READINGS[:, 0]) / 250)
    columns = {"s4": np.abs(coarse), "s5": np.zeros(ROWS), "s6": RANDOM.integers(0, 3, ROWS), "CO (ppm)": PHASES == 1}
    assert names(read_text(tmp_path, with_columns(columns))[0]) == [*NAMES, "s4", "s5", "s6", "CO"]


def test_a_sensor_that_sticks_in_one_file_stays_in_the_array(tmp_path):
    files = {f"{n}.csv": with_columns({"s4": WEATHER + n if n else ROW > 50}, readings=READINGS + n) for n in range(3)}
    assert {tuple(names(run)) for run in read([save(tmp_path, files)])} == {(*NAMES, "s4")}


def test_a_class_number_in_every_row_of_a_file_is_no_sensor(tmp_path):
    files = {f"{n}.csv": with_columns({"": ROW * 0 + n % 2}, None, READINGS + n) for n in range(4)}
    assert {len(run.sensors) for run in read([save(tmp_path, files)])} == {3}


def test_a_label_and_each_sensors_status_are_no_sensors(tmp_path):
    columns = {"Label_Tag": PHASES % 2 + 1}
    for name in NAMES:
        columns |= {f"{name}_Status": RANDOM.choice([10, 11], ROWS), f"{name}_GasIndex": RANDOM.integers(0, 10, ROWS)}
    runs = read_text(tmp_path, with_columns(columns))
    assert [(run.label, names(run)) for run in runs] == [("1", NAMES), ("2", NAMES), ("1", NAMES)]
    np.testing.assert_allclose(runs[1].features, [750, 574, 1920], rtol=0.01)


def test_temperature_humidity_and_pressure_are_conditions(tmp_path):
    columns = {"tmp": WEATHER, "humd": 2 * WEATHER, "AH": WEATHER / 25, "P (hPa)": WEATHER + 990, "flow": WEATHER}
    (run,) = read_text(tmp_path, with_columns(columns))
    assert_only_the_sensors(run)
    assert preview([run])["runs"][0]["conditions"] == ["tmp", "humd", "AH", "P"]
    np.testing.assert_array_equal(run.recording.conditions().readings[:, 0], WEATHER)
    assert len(read_text(tmp_path, with_columns(columns), conditions="none")[0].sensors) == 3


def test_conditions_without_names_can_be_pointed_out(tmp_path):
    (run,) = read_text(tmp_path, with_columns({"": WEATHER}, None), conditions="5")
    assert [sensor.kind for sensor in run.sensors] == ["resistive"] * 3 + ["condition"]


@pytest.mark.parametrize(
    "columns", [{"Gewicht": WEATHER}, *({name: np.take([0, 12.5, 0], PHASES)} for name in ("x4", "ethanol"))]
)
def test_a_column_that_may_be_either_is_asked_about(tmp_path, columns):
    with pytest.raises(FileError, match=f"{next(iter(columns))} .*Is that a gas sensor") as question:
        read_text(tmp_path, with_columns(columns))
    assert_only_the_sensors(read_text(tmp_path, with_columns(columns), **proposal(question))[0])


def spoiling(columns, shuffled=False, timed=True):
    """Meat that goes off, measured once a minute and labelled by a count of its bacteria."""
    readings = np.round([30, 22] * (1 - ROW[:, None] / 100) + RANDOM.normal(0, 0.4, (ROWS, 2)), 2)
    rows = np.column_stack([ROW + 1, np.array(["fresh", "stale", "off"])[ROW // 20], *columns.values(), readings])
    lines = [["minute", "class", *columns, "MQ3", "MQ135"], *(RANDOM.permutation(rows) if shuffled else rows)]
    return "\n".join(",".join(line[0 if timed else 1 :]) for line in lines)


@pytest.mark.parametrize("values", [np.round(2 + 0.07 * ROW, 2), ROW // 20 * 2.5])
def test_a_value_that_was_worked_out_is_no_feature(tmp_path, values):
    runs = read_text(tmp_path, spoiling({"TVC": values, "Humidity": WEATHER}))
    assert [run.label for run in runs] == ["fresh"] * 20 + ["stale"] * 20 + ["off"] * 20
    assert names(runs[0]) == ["MQ3", "MQ135"] and [run.conditions[0] for run in runs] == WEATHER.tolist()


def test_a_measured_value_that_defines_the_classes_is_asked_about(tmp_path):
    text = spoiling({"TVC": np.sort(RANDOM.uniform(2, 6, ROWS)).round(3)}, shuffled=True, timed=False)
    with pytest.raises(FileError, match="TVC alone divides the classes") as question:
        read_text(tmp_path, text)
    assert proposal(question) == {"columns": "MQ3,MQ135"}


@pytest.mark.parametrize("classes", [ROW // 20, RANDOM.integers(1, 4, ROWS)])
def test_class_numbers_in_a_table_without_names_are_asked_about(tmp_path, classes):
    values = np.round(
        np.array([[5, 1, 3], [2, 4, 3], [1, 1, 8], [4, 6, 1]])[classes] + RANDOM.normal(0, 0.2, (ROWS, 3)), 2
    )
    text = "\n".join(",".join(f"{cell:g}" for cell in row) for row in np.c_[values, classes])
    with pytest.raises(FileError, match="may number the classes") as question:
        read_text(tmp_path, text)
    runs = read_text(tmp_path, text, layout="features", **proposal(question))
    assert [int(run.label) for run in runs] == classes.tolist()


def test_a_table_gives_each_run_its_sample_and_amount(tmp_path):
    text = "label,Sample ID,lot,operator,Concentration (ppm),a,b\ntea,007,L1,Ann,12.5,1.1,2.2\nbeer,008,L2,,,3.3,4.4\n"
    found = [(run.sample_id, run.lot, run.operator, run.amount, names(run)) for run in read_text(tmp_path, text)]
    assert found == [("007", "L1", "Ann", 12.5, ["a", "b"]), ("008", "L2", "", None, ["a", "b"])]


@pytest.mark.parametrize("code", [65535, 4294967295, -200, -9999])
def test_an_error_code_is_a_missing_value_and_moves_no_phase(tmp_path, code):
    readings = READINGS.copy()
    readings[22:31, 1] = readings[45::2, 2] = code
    (run,) = read_text(tmp_path, with_columns({}, readings=readings))
    np.testing.assert_array_equal(run.recording.readings, np.where(readings == code, np.nan, readings))
    np.testing.assert_array_equal(run.recording.phases, PHASES)
    np.testing.assert_allclose(extract(run.recording).values, [-0.5, -0.3, -0.2], atol=0.01)
    assert said(run, f"{code} in MQ135 (9 times)")


def test_an_error_code_in_a_table_of_features_is_a_missing_value(tmp_path):
    rows = [
        f"{label},{-200 if n == 3 else 900 + 7 * n % 11},{n * n % 7}.5" for n, label in enumerate(["tea", "beer"] * 5)
    ]
    runs = read_text(tmp_path, "\n".join(["label,a,b", *rows]))
    assert [n for n, run in enumerate(runs) if np.isnan(run.features[0])] == [3]
