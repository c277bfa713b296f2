"""From the lines that a board prints, through the proposed settings, to its frames."""

import tomllib
from math import nan
from random import Random

import numpy as np
import pytest

from enose_daemon.instrument import LineSettings
from enose_daemon.instrument.frame_reader import FrameReader
from enose_daemon.instrument.proposal import as_toml, propose
from firmware_protocol import conditions, gas_sensors

CHATTER = ["E-Nose v2.1, 9 sensors", "Warming up 3", "Warming up 2", "Warming up 1", "Countdown: 20", "# 10, 20", "42"]
BOSCH_HEADER = "Time(ms), Temperature(deg C), Pressure(Pa), Humidity(%), Gas resistance(ohm), Status, Gas index"


def proposed(lines):
    return LineSettings(**tomllib.loads(as_toml("lines", propose(lines).settings))["lines"])


def frames_of(lines, settings):
    names = [channel.name for channel in settings.sensors]
    return [dict(zip(names, frame, strict=True)) for frame in filter(None, map(FrameReader(settings).read, lines))]


def kinds(settings):
    return "".join(channel.kind[0] for channel in settings.sensors)


@pytest.mark.parametrize(
    ("header", "moment", "channels", "of_kinds"),
    [
        ("", "1811,902,2240,415", {"s1": 1811, "s2": 902, "s3": 2240, "s4": 415}, "ssss"),
        ("", "OSM,1811,902,2240", {"s1": 1811, "s2": 902, "s3": 2240}, "sss"),
        ("ms,t,rh,g1,g2", "#000,21.4,51,300,400", {"g1": 300, "g2": 400, "t": 21.4, "rh": 51}, "sscc"),
        ("", "312.00  188.00  95.00", {"s1": 312, "s2": 188, "s3": 95}, "sss"),
        ("", "count=#,var1=10432.5,var2=9876.1", {"var1": 10432.5, "var2": 9876.1}, "ss"),
        ("", '{"time":24000#,"Temp":21.4,"MQ3":1220}', {"MQ3": 1220, "Temp": 21.4}, "sc"),
        ("", "[DATA] gas=412 t=23C rh=51%", {"gas": 412, "t": 23, "rh": 51}, "scc"),
        ("", "Board -> NO2: 0.31 | VOC: -1.00", {"NO2": 0.31, "VOC": -1}, "ss"),
        ("", "DATA: 1811,902,", {"s1": 1811, "s2": 902}, "ss"),
        ("", "Node 1: 18.5, 90", {"s1": 18.5, "s2": 90}, "ss"),
        ("", "DATA: 18.5 90", {"s1": 18.5, "s2": 90}, "ss"),
        ("", "#000\t5\t1e3", {"s2": 5, "s3": 1000}, "ss"),
        ("", "2024-05-01T12:00:0#,5,6", {"s2": 5, "s3": 6}, "ss"),
        ("", "1,5;2,25", {"s1": 1.5, "s2": 2.25}, "ss"),
        ("", "Gas 1: 412, MQ-3 [raw]: 7, Temp (C): 21", {"Gas 1": 412, "MQ-3 [raw]": 7, "Temp (C)": 21}, "ssc"),
        ("", "x: 21.4 \ufffdC CO: 3 ppm V: 2 V2: 1 V", {"CO": 3, "V": 2, "V2": 1, "x": 21.4}, "sssc"),
        ("", "5,nan,inf,ovf", {"s1": 5, "s2": nan, "s3": nan, "s4": nan}, "ssss"),
        ("", '{"a": "7", "b": null, "c": NaN}', {"a": 7, "b": nan, "c": nan}, "sss"),
        ("", "300,400,OK", {"s1": 300, "s2": 400}, "ss"),
        ("", "loop=# Rs=9.5 kOhm status=176 vbat=3.7 label=tea", {"Rs": 9.5}, "r"),
        (
            "",
            "LPG:12ppm  CO:31ppm  SMOKE:25ppm\n0.00\n0.00\n0.00\n0.00\nTIME MILLIS: #300",
            {"LPG": 12, "CO": 31, "SMOKE": 25},
            "sss",
        ),
        (
            "",
            "VOC: 190 ppm = 0.61V\nCO: 80 ppm = 0.26V\nNO2: 130 ppm = 0.42V\nETH: 95 ppm = 0.31V\n----------",
            {"VOC": 190, "CO": 80, "NO2": 130, "ETH": 95},
            "ssss",
        ),
        (
            "",
            "TVOC 31 ppb\teCO2 455 ppm\nRaw H2 12900 \tRaw Ethanol 17800",
            {"TVOC": 31, "eCO2": 455, "Raw H2": 12900, "Raw Ethanol": 17800},
            "ssss",
        ),
        (
            "",
            "[IAQ (0)]: 25.0,[T degC]: 20.5,[H %rH]: 41.0,[G Ohms]: 180250",
            {"IAQ": 25, "G Ohms": 180250, "T degC": 20.5, "H %rH": 41},
            "srcc",
        ),
    ],
)
def test_the_proposed_settings_read_a_boards_lines_and_none_of_its_chatter(header, moment, channels, of_kinds):
    lines = [line for count in range(1, 6) for line in moment.replace("#", str(count)).split("\n")]
    printed = [*CHATTER, header, *lines[:2], header, *lines[2:]]
    settings = proposed(printed)
    later = [line.replace("(0)", "(1)") for line in moment.replace("#", "9").split("\n")]
    np.testing.assert_equal(frames_of(printed + later, settings), 6 * [channels])
    assert kinds(settings) == of_kinds


def test_nothing_is_proposed_for_chatter_a_countdown_or_conditions_alone():
    assert propose(CHATTER) is None
    assert propose([f"Heating: {left}" for left in range(60, 50, -1)]) is None
    assert propose(5 * ["T=21.5 RH=40"]) is None


def test_counts_are_no_resistances_until_their_full_scale_is_given():
    table = tomllib.loads(as_toml("lines", propose(5 * ["MQ3=300 CO=4ppm"]).settings))["lines"]
    assert [kinds(LineSettings(**table | more)) for more in ({}, {"full_scale": 1023}, {"raw": False})] == [
        "ss",
        "rs",
        "rs",
    ]
    assert [sensor.full_scale for sensor in LineSettings(**table, full_scale=1023).sensors] == [1023, None]


def test_an_error_code_does_not_make_a_signal_of_a_sensor():
    assert proposed([f"a={a},b=28000" for a in (310, 311, -200, 309, 312)]).signals == ()


def scans(shape, count, sensors=1):
    random, lines, ms = Random(0), [], 0
    for _ in range(count):
        for step in range(10):
            for sensor in range(sensors):
                ms += random.choice((140, 700, 4200))
                gas = 9000 * (1 + step) + 500_000 * sensor + random.randrange(50)
                air = {"t": 26 + random.random(), "p": 99_000 + random.random(), "h": 35 + random.random()}
                lines.append(
                    shape.format(
                        ms=ms, gas=gas, step=step, sensor=sensor, status=random.choice(("B0", "B0", "80")), **air
                    )
                )
    return lines


BOSCH = "{ms}, {t:.2f}, {p:.1f}, {h:.2f}, {gas:.1f}, {status}, {step}"


@pytest.mark.parametrize(
    ("header", "shape", "sensors", "condition_count"),
    [
        ("", BOSCH, 1, 3),
        (BOSCH_HEADER, BOSCH, 1, 3),
        ("", "{step} {h:.1f} {gas}", 1, 0),
        ("", "sensor={sensor} gas_index={step} temp={t:.1f} gas_resistance={gas}", 3, 1),
        ("", "{sensor},{step},{gas}", 2, 0),
    ],
)
def test_each_heater_step_of_each_sensor_is_a_channel(header, shape, sensors, condition_count):
    lines = [header, *scans(shape, 3, sensors)]
    settings = proposed(lines)
    assert propose(lines).is_settled
    assert (len(gas_sensors(settings.sensors)), len(conditions(settings.sensors))) == (10 * sensors, condition_count)
    expected = [9000 * (1 + step) + 500_000 * sensor for sensor in range(sensors) for step in range(10)]
    frames = [list(frame.values())[: len(expected)] for frame in frames_of(lines, settings)]
    np.testing.assert_allclose(frames, 3 * [expected], atol=50)


@pytest.mark.parametrize("heard", [4, 9, 13])
def test_a_scan_that_was_not_heard_twice_is_asked_about(heard):
    proposal = propose(scans(BOSCH, 2)[:heard])
    assert (proposal.is_settled, "heater step" in proposal.questions[0]) == (False, True)


def test_a_step_that_the_sensor_skipped_is_missing_and_moves_no_other():
    lines = scans(BOSCH, 4)
    frames = frames_of(lines[7:13] + lines[14:20] + lines[21:], proposed(lines))
    assert [[name for name, value in frame.items() if np.isnan(value)] for frame in frames] == [
        ["gas[3]"],
        ["gas[0]"],
        [],
    ]
    assert [frame["gas[4]"] // 1000 for frame in frames] == [45] * 3


def test_a_status_that_was_all_digits_while_the_doctor_listened_may_have_letters_later():
    lines = scans(BOSCH, 3)
    assert len(frames_of(lines, proposed([BOSCH_HEADER, *(line.replace("B0", "80") for line in lines)]))) == 3


def test_a_counter_that_goes_round_and_a_phase_are_no_heater_steps():
    lines = [f"seq={n % 8} phase={n // 10 % 3} MQ3={300 + 100 * (n // 10 % 3) + n % 3}" for n in range(240)]
    assert [sensor.name for sensor in proposed(lines).sensors] == ["MQ3"]


@pytest.mark.parametrize(
    ("table", "line"),
    [
        ({"columns": ("[G Ohms]", "[T degC]"), "ignore": ("[T degC]",)}, "[IAQ (0)]: 25.0,[T degC]: 20.5,[G Ohms]: 7"),
        ({"columns": ("A1 gas",)}, "id=A1 gas=7"),
        ({"columns": ("t", "ms gas"), "clock": "t"}, "t: 5 ms gas: 7"),
        ({"columns": ("mbar  gas",)}, "p: 990 mbar  gas: 7"),
        ({"columns": ("time", "gas"), "ignore": ("time",)}, '{"time":"12:00:01","gas":7}'),
        ({"columns": ("s1",), "prefix": "Reading"}, "Reading 7"),
    ],
)
def test_settings_that_name_a_value_by_all_the_text_before_it_still_read_it(table, line):
    assert FrameReader(LineSettings(**table)).read(line) == [7]


def test_a_bare_number_is_not_taken_for_a_boards_only_named_value():
    assert frames_of(2 * ["LPG:12ppm  CO:31ppm", "0.00"], LineSettings(("LPG",))) == 2 * [{"LPG": 12}]
