import pytest
from hypothesis import given
from hypothesis import strategies as st

from enose_daemon.lines import is_log, parse_named, read_log

CHATTER = ["Nose v2.1", *(f"Warming up: {left}" for left in range(12, 0, -1))]


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("LPG:12ppm  CO:7ppm", "LPG|12|ppm CO|7|ppm"),
        ("VOC: 190 ppm = 0.61V", "VOC|190|ppm"),
        ("TVOC 31 ppb\teCO2 455 ppm", "TVOC|31|ppb eCO2|455|ppm"),
        ("Raw H2 12900  Raw Ethanol 17800", "Raw H2|12900| Raw Ethanol|17800|"),
        ("2024-03-01 10:00:01,[IAQ (0)]: 25.0,[T degC]: 20.5", "IAQ (0)|25.0| T degC|20.5|"),
        ("[DATA] gas=412 t=23C rh=51%", "gas|412| t|23|C rh|51|%"),
        ("CO: 3 ppm V: 2 V=1 C=4", "CO|3|ppm V|2| V|1| C|4|"),
        ('{"at":"10:00:01","label":"green tea","a":null}', "at|10:00:01| label|green tea| a|null|"),
        ("label=tea MQ3=5 at=10:00:01", "label|tea| MQ3|5| at|10:00:01|"),
        ("Sensor: MQ3 value: 7", "MQ3 value|7|"),
        ("DATA: CO: 7", "CO|7|"),
        ("a=1,5 b=2,25", "a|1,5| b|2,25|"),
        ("Baseline: eCO2: 0x8973 & TVOC: 0x8AAE", "eCO2|0x8973| & TVOC|0x8AAE|"),
        ("tea 1 2 3", ""),
        ("10:00:01,5,6", ""),
    ],
)
def test_a_line_gives_its_names_values_and_units(line, fields):
    assert " ".join(f"{field.name}|{field.text}|{field.unit}" for field in parse_named(line).fields) == fields


@pytest.mark.parametrize(
    ("moment", "names"),
    [
        ("LPG:{0}ppm  CO:{1}ppm\n0.00\n0.00\n0.00\n0.00\nTIME MILLIS: {2}", ["LPG", "CO", "TIME MILLIS"]),
        ("VOC: {0} ppm = 0.6V\nCO: {1} ppm = 0.7V\nNO2: {2} ppm = 1.1V\n------", ["VOC", "CO", "NO2"]),
        ("TVOC {0} ppb  eCO2 {1} ppm\nRaw H2 {2}", ["TVOC", "eCO2", "Raw H2"]),
        ("[IAQ ({late})]: {0},[T degC]: {1},[G Ohms]: {2}", ["IAQ", "T degC", "G Ohms"]),
        ("Gas (1): {0}\nGas (2): {1}\nGas (3): {2}", ["Gas (1)", "Gas (2)", "Gas (3)"]),
        ("MQ2 -> raw: {0}\nMQ3 -> raw: {1}\nMQ4 -> raw: {2}", ["MQ2 raw", "MQ3 raw", "MQ4 raw"]),
        ("#{0} | a: {0} | b: {1} | c: {2}", ["a", "b", "c"]),
        ("ppm={0} ppm={1} ppm={2}", ["ppm", "ppm 2", "ppm 3"]),
    ],
)
def test_a_log_gives_one_row_for_each_moment(moment, names):
    rows = [[str(100 * column + row) for column in range(1, 4)] for row in range(16)]
    lines = [line for at, row in enumerate(rows) for line in moment.format(*row, late=at // 9).split("\n")]
    log = read_log([*CHATTER, *lines])
    assert (is_log(lines), log.names) == (True, names)
    assert [[moment[name].text for name in names] for moment in log.moments.values()] == rows
    assert log.other_lines[: len(CHATTER)] == list(range(len(CHATTER)))


def test_a_log_that_starts_within_a_moment_is_cut_at_its_dashes():
    log = read_log(["b: 1", *3 * ["---", "10:00:01 -> a: 2", "b: 3"]])
    assert [len(moment) for moment in log.moments.values()] == [1, 2, 2, 2]
    assert (log.names, log.timestamps) == (["a", "b"], dict.fromkeys((2, 5, 8), "10:00:01"))


@pytest.mark.parametrize("line", ["tea 12", "DATA: 18,90", "Sensor data: 1,2,3", "10:00:01,5,6", "t=5 1 2 3", "1 2"])
def test_rows_of_a_table_are_no_log(line):
    assert not is_log(5 * [line])


@given(st.lists(st.text('ab1 .,:=[]()"-\t>%', max_size=14), max_size=12))
def test_any_lines_are_either_read_or_passed_over(lines):
    log = read_log(lines)
    assert all(moment.keys() <= set(log.names) for moment in log.moments.values())
    assert log.moments.keys().isdisjoint(log.other_lines)
