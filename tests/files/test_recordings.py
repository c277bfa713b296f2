import json
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.saved_files import NAMES, READINGS, ROWS, SECONDS, first_values, names, read_text, said, table, with_lines

from enose_daemon.files import FileError, preview

START = datetime(2024, 1, 31, 17, 49, 42)
SEMICOLONS = table().replace(",", ";")
GROUPED = table("time;MQ3;MQ135;TGS2600", "{t};{0:,.2f};{1:,.2f};{2:,.2f}")
LABVIEW = "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\nSamples\t1\t1\t1\t\nX0\t0\t0\t0\t\n"

SAME = {
    "clean": table(),
    "tabs": table().replace(",", "\t"),
    "bars": table().replace(",", " | "),
    "spaces": table().replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "decimal commas between spaces": table().replace(",", " ").replace(".", ","),
    "decimal commas in quotes": table(row='"{t}";"{0}";"{1}";"{2}"').replace(".", ",").replace(";", ","),
    "thousands commas": GROUPED,
    "thousands points": GROUPED.translate(str.maketrans(",.", ".,")),
    "thousands spaces": GROUPED.translate(str.maketrans(",.", "\u00a0,")),
    "exponents": table(row="{t:E},{0:E},{1:E},{2:E}"),
    "Windows with a mark": "\ufeff" + table().replace("\n", "\r\n"),
    "old Mac": table().replace("\n", "\r"),
    "empty lines": table().replace("\n", "\n \n") + ",,,\n,,,\n",
    "trailing separators": table().replace("\n", ",\n"),
    "trailing separators in the rows alone": table(row="{t},{0},{1},{2},"),
    "title": "Nose 2, bench 4\nPoints,60\n\n" + table(),
    "padded title": "Nose 2,,,\nPoints,60,,\n,,,\n" + table(),
    "long title": "".join(f"setting {n},{n}\n" for n in range(100)) + table(),
    "a quote that is never closed": 'Tube 1/4" wide\n' + table(),
    "units row": table("time,MQ3,MQ135,TGS2600\ns,kohm,kohm,kohm"),
    "row of dashes": table("time,MQ3,MQ135,TGS2600\n---,---,---,---"),
    "group names above": table(",MQ,,Figaro\ntime,MQ3,MQ135,TGS2600"),
    "units in names": table("Time (s),MQ3 [V],MQ135 (V),TGS2600 / V"),
    "units in names between spaces": table("Time (s) MQ3 (V) MQ135 (V) TGS2600 (V)", "{t} {0} {1} {2}"),
    "units in cells": table(row="{t} s,{0}mV,{1} mV,{2} mV"),
    "commented header": table("# made on Monday\n# time MQ3 MQ135 TGS2600", "{t} {0} {1} {2}"),
    "header separated otherwise": table(row="{t}\t{0}\t{1}\t{2}"),
    "repeated header": with_lines(table(), {20: "time,MQ3,MQ135,TGS2600", 40: "time,MQ3,MQ135,TGS2600"}),
    "comments": with_lines(table(), {5: "# 1,2,3,4", 9: "Heater at 5 V", 30: "// lid open"}),
    "totals": table() + "Mean,1,2,3\nMax,1,2,3\n",
    "rows of an earlier session": "90,1,2,3\n90.5,1,2,3\n" + table(),
    "torn first and last lines": with_lines(table(), {0: "20,2400"}) + "30,15",
    "colour codes": table(row="\x1b[32m{t}\x1b[0m,{0},{1},{2}"),
    "pandas index": table(",time,MQ3,MQ135,TGS2600", "{n},{t},{0},{1},{2}"),
    "R row names": table('"time" "MQ3" "MQ135" "TGS2600"', '"r{n}" {t} {0} {1} {2}'),
    "database id": table("id,MQ3,MQ135,TGS2600,Reading time (s)", "{n},{0},{1},{2},{t}"),
    "weather": table("time,Temp,MQ3,MQ135,RH %,TGS2600,t,DHT (°C)", "{t},21.5,{0},{1},40,{2},21,22"),
    "a tag and a note": table("tag,time,MQ3,MQ135,TGS2600,Notes", "OSM,{t},{0},{1},{2},"),
    "milliseconds by name": table("millis,MQ3,MQ135,TGS2600", time=lambda s: int(40000 + 1000 * s)),
    "milliseconds by their size": table(time=lambda s: int(40000 + 1000 * s)),
    "minutes": table("t [min],MQ3,MQ135,TGS2600", time=lambda s: s / 60),
    "a clock past midnight": table(time=lambda s: (datetime(2024, 1, 1, 23, 59, 50) + timedelta(seconds=s)).time()),
    "a clock of whole seconds": table(time=lambda s: f"10:00:{int(s):02}"),
    "a clock with points": table(time=lambda s: f"10.00.{int(s):02}"),
    "minutes and seconds": table(time=lambda s: f"00:{s:04.1f}"),
    "newest first": "\n".join([table().splitlines()[0], *table().splitlines()[:0:-1]]),
    "LabVIEW": LABVIEW + table("X_Value\tMQ3\tMQ135\tTGS2600\tComment", "{t}\t{0}\t{1}\t{2}"),
    "pairs": "Warming up 3\n" + table("", "[DATA] time={t} MQ3={0} rh=51% MQ135={1},TGS2600={2}"),
    "pairs with colons": table("", "Board -> time: {t} | MQ3: {0} | MQ135: {1} | TGS2600: {2}"),
    "a pair on each line": table("", "time: {t}\nMQ3: {0}\nMQ135: {1}\nTGS2600: {2}"),
    "serial monitor": table("", "10:00:{t:06.3f} -> MQ3:{0},MQ135:{1},TGS2600:{2}"),
    "JSON lines": table("", '{{"time":{t},"Temp":21.4,"gas":{{"MQ3":{0},"MQ135":{1},"TGS2600":"{2}"}}}}'),
    "a JSON list": json.dumps([dict(zip(["t", *NAMES], row, strict=True)) for row in np.c_[SECONDS, READINGS]]),
    "a row for each reading": table("time,sensor,value", "{t},MQ3,{0}\n{t},MQ135,{1}\n{t},TGS2600,{2}"),
    "a row for each sensor": "\n".join(map(",".join, zip(*(r.split(",") for r in table().split()), strict=True))),
}
NAMELESS = {
    "no header": table(""),
    "count, then time": table("", "{n}\t{t}\t{0}\t{1}\t{2}"),
    "valve, then time": table("", "1 {t} {0} {1} {2}"),
    "Unix time in whole seconds": table("", time=lambda s: 1706723382 + int(s)),
    "printed lists": table("", "[{t}, {0}, {1}, {2}]"),
    "printed bytes": table("", r"b'{t},{0},{1},{2}\r\n'"),
    "a row in one cell": table("", '"{t},{0},{1},{2}"'),
    "an end mark": table("", "{t},{0},{1},{2};"),
    "a tag": table("", "Sensor data: {t},{0},{1},{2}"),
    "a host's stamp": table("", "[2024-01-31 10:00:{t:04.1f}] {0},{1},{2}"),
    "a host's stamp and a space": table("", "10:00:{t:04.1f} {0};{1};{2}"),
    "a zone's name": table("", "2024-01-31 10:00:{t:04.1f} IST,{0},{1},{2}"),
    "pandas' durations": table("", "0 days 00:00:{t:04.1f},{0},{1},{2}"),
    "numbered pairs": table("", "t = {t}, Sensor 1 = {0} ppm, Sensor 2 = {1} ppm, MQ-135 value: {2}"),
    "a pair and its unit on each line": table("", "t: {t} s\nCO: {0} ppm\nNO: {1} ppm\nVOC: {2} ppm"),
    "pandas' own names": table("0,1,2,3"),
    "serial monitor": table("", "10:00:{t:06.3f} -> {0},{1},{2}"),
    "date and time between spaces": table("", "2024-01-31 10:00:{t:04.1f} {0} {1} {2}"),
}
STAMPS = [
    "%Y-%m-%d %H:%M:%S.%f",
    "%Y-%m-%dT%H:%M:%S.%f",
    "%Y/%m/%d %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S,%f",
    "%d.%m.%Y-%H.%M.%S",
    "%d %b %Y %H:%M:%S",
    "%B %d, %Y %H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%d_%H%M%S",
    "%Y年%m月%d日 %H:%M:%S",
]


def assert_same(run):
    np.testing.assert_array_equal(run.recording.gas().readings, READINGS)
    np.testing.assert_allclose(run.recording.seconds, SECONDS, atol=1e-3)


@pytest.mark.parametrize("kind", SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, kind):
    (run,) = read_text(tmp_path, SAME[kind])
    assert names(run) == NAMES
    assert_same(run)


@pytest.mark.parametrize("kind", NAMELESS)
def test_time_is_found_among_columns_without_names(tmp_path, kind):
    (run,) = read_text(tmp_path, NAMELESS[kind])
    assert_same(run)


@pytest.mark.parametrize("form", STAMPS)
def test_timestamps_give_the_times_and_the_date(tmp_path, form):
    text = table("when;MQ3;MQ135;TGS2600", "{t};{0};{1};{2}", lambda s: (START + timedelta(seconds=s)).strftime(form))
    (run,) = read_text(tmp_path, text)
    assert_same(run)
    assert run.measured_at == START


@pytest.mark.parametrize(
    ("header", "time", "start"),
    [
        ("time", lambda s: 1706723382 + s, START.replace(tzinfo=UTC)),
        ("time", lambda s: int(1706723382000 + 1000 * s), START.replace(tzinfo=UTC)),
        ("time", lambda s: f"2024-01-31T19:00:{s:04.1f}+02:00", datetime(2024, 1, 31, 17, tzinfo=UTC)),
        ("time", lambda s: 45322.5 + s / 86400, datetime(2024, 1, 31, 12)),
        ("Date,Time", lambda s: f"31/01/2024,12:00:{s:04.1f}", datetime(2024, 1, 31, 12)),
    ],
)
def test_other_clocks_give_the_date_too(tmp_path, header, time, start):
    (run,) = read_text(tmp_path, table(f"{header},MQ3,MQ135,TGS2600", time=time))
    assert_same(run)
    assert run.measured_at == start


def test_a_clock_that_jitters_is_no_sensor(tmp_path):
    jitter = iter(np.random.default_rng(0).uniform(0, 0.4, ROWS))
    (run,) = read_text(tmp_path, table("", time=lambda second: second + next(jitter)))
    np.testing.assert_array_equal(run.recording.readings, READINGS)


def test_a_date_that_reads_in_two_ways_is_not_guessed(tmp_path):
    text = table(time=lambda s: f"01/02/2024 10:00:{s:04.1f}")
    (run,) = read_text(tmp_path, text)
    assert_same(run)
    assert run.measured_at is None and said(run, "--date-order")
    assert read_text(tmp_path, text, date_order="mdy")[0].measured_at == datetime(2024, 1, 2, 10)


@pytest.mark.parametrize(("cell", "sign", "value"), [("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234)])
def test_an_ambiguous_number_asks_for_the_decimal_sign(tmp_path, cell, sign, value):
    text = "a;b\n" + f"{cell};987\n" * 5
    with pytest.raises(FileError, match=rf"run.csv, line 2: '{cell}'.*--decimal"):
        read_text(tmp_path, text)
    assert first_values(read_text(tmp_path, text, decimal=sign)[0])[0] == value


def test_a_decimal_comma_that_is_given_separates_nothing(tmp_path):
    assert read_text(tmp_path, "MQ3\n1,5\n1,5\n1,5\n", decimal=",")[0].features.tolist() == [1.5]


def test_sensors_may_go_by_their_numbers(tmp_path):
    (run,) = read_text(tmp_path, with_lines(table("time,2600,2602,2610"), {30: "time,2600,2602,2610"}))
    assert names(run) == ["2600", "2602", "2610"]
    assert_same(run)


@pytest.mark.parametrize("cell", ["", "nan", "ovf", "-inf", "#DIV/0!", "N/A", "12x.4", "1.5 kohm"])
def test_one_bad_reading_is_missing_and_the_rest_stand(tmp_path, cell):
    (run,) = read_text(tmp_path, table().replace(f",{READINGS[0, 1]},", f",{cell},", 1))
    expected = READINGS.copy()
    expected[0, 1] = np.nan
    np.testing.assert_array_equal(run.recording.readings, expected)
    assert said(run, f"line 2, where '{cell}' in MQ135") == (cell[:1] == "1")


def test_a_garbled_first_row_of_counts_is_no_header(tmp_path):
    (run,) = read_text(tmp_path, table(row="{n},{0:.0f},{1:.0f},{2:.0f}").replace("\n0,", "\nabout 0,"))
    assert names(run) == NAMES and len(run.recording) == ROWS - 1 and said(run, "skipped: line 2")


def test_many_bad_readings_are_refused_with_the_first_of_them(tmp_path):
    text = with_lines(table(), {row: f"{row / 2},1,high,3" for row in (10, 20, 30, 40)})
    with pytest.raises(FileError, match=r"line 12: 'high' in MQ135 is no number.*--columns"):
        read_text(tmp_path, text)


def test_a_change_in_the_number_of_columns_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"line 62.* has 5 cells, and other rows have 4"):
        read_text(tmp_path, table() + "31,1,2,3,4\n" * 20)


def test_time_that_starts_again_starts_another_run(tmp_path):
    runs = read_text(tmp_path, table() * 2)
    assert [run.source for run in runs] == ["run.csv#1", "run.csv#2"]
    for run in runs:
        assert_same(run)


def test_time_that_goes_back_part_of_the_way_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"line 62: the time goes back to '15'"):
        read_text(tmp_path, table() + "15,1,2,3\n15.5,1,2,3\n")


def test_a_run_column_divides_a_file(tmp_path):
    text = table("run,label,MQ3,MQ135,TGS2600", "1,tea,{0},{1},{2}") + table("", "2,beer,{0},{1},{2}")
    assert [(run.label, len(run.recording)) for run in read_text(tmp_path, text)] == [("tea", ROWS), ("beer", ROWS)]


def test_without_a_time_the_rate_is_stated_or_given(tmp_path):
    text = table("MQ3,MQ135,TGS2600", "{0},{1},{2}")
    assert said(read_text(tmp_path, text)[0], "1 row a second")
    assert_same(read_text(tmp_path, text, rate=2.0)[0])
    assert_same(read_text(tmp_path, table("", "{n},{0},{1},{2}"), rate=2.0)[0])


@pytest.mark.parametrize("columns", ["mq135,TGS2600", "3-4", "C:D", "MQ135-TGS2600"])
def test_columns_are_chosen_by_name_number_or_letter(tmp_path, columns):
    np.testing.assert_array_equal(read_text(tmp_path, table(), columns=columns)[0].recording.readings, READINGS[:, 1:])


def test_a_wrong_column_is_answered_with_the_right_ones(tmp_path):
    with pytest.raises(FileError, match=r"--label-column 'kind' names no column. The columns are 'time', 'MQ3'"):
        read_text(tmp_path, table(), label_column="kind")


def test_units_and_options_describe_the_sensors(tmp_path):
    (run,) = read_text(tmp_path, table("time,MQ3 (V),CO (ppm),TGS2600"), full_scale=5.0)
    assert [(s.kind, s.unit, s.full_scale) for s in run.sensors] == [
        ("resistive", "V", 5),
        ("signal", "ppm", 5),
        ("resistive", "", 5),
    ]


def test_readings_that_rest_at_zero_are_signals(tmp_path):
    text = "\n".join(f"{n},{n % 3 - 1 + 40 * (n > 20)},{n % 2 + 20 * (n > 20)}" for n in range(60))
    assert {sensor.kind for sensor in read_text(tmp_path, text)[0].sensors} == {"signal"}


def test_another_encoding_must_be_named(tmp_path):
    data = table("time,Fühler1,MQ135,TGS2600").encode("cp1252")
    with pytest.raises(FileError, match=r"line 1.*--encoding"):
        read_text(tmp_path, data)
    assert names(read_text(tmp_path, data, encoding="cp1252")[0])[0] == "Fühler1"


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(
    st.sampled_from([*SAME.values(), *NAMELESS.values(), "1 1:2.5 2:3\n2 1:1 2:4\n", "label,a\ntea,1\nbeer,2\n"]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3000), st.text(',;\t\n":=#-.019e nT', max_size=8)), max_size=4),
)
def test_a_damaged_file_gives_sound_runs_or_a_message(tmp_path, text, edits):
    for share, length, typed in edits:
        at = int(share * len(text))
        text = text[:at] + typed + text[at + length :]
    try:
        runs = read_text(tmp_path, text)
    except FileError as error:
        assert re.match(r"run\.csv", str(error))
        return
    json.dumps(preview(runs), allow_nan=False)
    for recording in (run.recording for run in runs if run.recording is not None):
        assert recording.readings.shape == (len(recording.phases), len(recording.sensors))
        assert np.all(np.diff(recording.seconds) >= 0) and np.all(np.diff(recording.phases.astype(int)) >= 0)


@pytest.mark.parametrize(
    ("row", "sensors"),
    [
        ("LPG:{0}ppm  CO:{1}ppm  SMOKE:{2}ppm\n0.00\n0.00\n0.00\n0.00\nTIME MILLIS: {n}00", ["LPG", "CO", "SMOKE"]),
        ("VOC: {0} ppm = 0.68V\nCO: {1} ppm = 0.68V\nNO2: {2} ppm = 0.68V\n----------", ["VOC", "CO", "NO2"]),
        ("TVOC {0} ppb  eCO2 {1} ppm\nRaw H2 {2}", ["TVOC", "eCO2", "Raw H2"]),
        ("[IAQ (0)]: {0},[T degC]: 21.0,[H %rH]: 44.1,[CO]: {1},[G Ohms]: {2}", ["IAQ", "CO", "G Ohms"]),
    ],
)
def test_a_log_of_what_a_board_printed_reads_as_the_board_would(tmp_path, row, sensors):
    (run,) = read_text(tmp_path, "Warming up, 3 s\n" + table("", row))
    assert names(run) == sensors
    np.testing.assert_array_equal(run.recording.gas().readings, READINGS)


def test_the_numbers_in_a_files_comments_are_no_run(tmp_path):
    with pytest.raises(FileError, match="only comments"):
        read_text(tmp_path, "#data v1.0\n#board:1\n#faults:000\n#gain:2\n#header:time;a;b\n")
