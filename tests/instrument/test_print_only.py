import tomllib
from random import Random

import numpy as np
import pytest
from support.rig import Rig, attached

from enose_daemon.features import Flag, extract
from enose_daemon.instrument import CANCELLED, LineSettings, NotConnected
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.print_only_driver import PrintOnlyDriver
from enose_daemon.instrument.proposal import as_toml, propose
from enose_daemon.instrument.shapes import Splitter, row
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations, Phase

CHATTER = ["E-Nose v2.1, 9 sensors", "Warming up 3", "Warming up 2", "Warming up 1", "Countdown: 20", "# 10, 20", "42"]
NAN = float("nan")
PLAIN = LineSettings(("a", "b", "c"))
CLOCKED = LineSettings(("ms", "a"), clock="ms")


@pytest.mark.parametrize(
    ("header", "line", "sensors"),
    [
        ("", "1811,902,2240,415", {"s1": 1811, "s2": 902, "s3": 2240, "s4": 415}),
        ("", "OSM,1811,902,2240", {"s1": 1811, "s2": 902, "s3": 2240}),
        ("ms,t,rh,g1,g2", "#000,21.4,51,300,400", {"g1": 300, "g2": 400}),
        ("", "312.00  188.00  95.00", {"s1": 312, "s2": 188, "s3": 95}),
        ("", "count=#,var1=10432.5,var2=9876.1", {"var1": 10432.5, "var2": 9876.1}),
        ("", '{"time":24000#,"Temp":21.4,"MQ3":1220}', {"MQ3": 1220}),
        ("", "[DATA] gas=412 t=23C rh=51%", {"gas": 412}),
        ("", "Board -> NO2: 0.31 | VOC: -1.00", {"NO2": 0.31, "VOC": -1}),
        ("", "DATA: 1811,902,", {"s1": 1811, "s2": 902}),
        ("", "#000\t5\t1e3", {"s2": 5, "s3": 1000}),
        ("", "2024-05-01T12:00:0#,5,6", {"s2": 5, "s3": 6}),
        ("", "1,5;2,25", {"s1": 1.5, "s2": 2.25}),
        ("", "Gas 1: 412, MQ-3 [raw]: 7, Temp (C): 21", {"Gas 1": 412, "MQ-3 [raw]": 7}),
        ("", "Temp: 21.4 \ufffdC Humidity: 50 % CO: 3 ppm V: 2 V2: 1 V", {"CO": 3, "V": 2, "V2": 1}),
        ("", "5,nan,inf,ovf", {"s1": 5, "s2": NAN, "s3": NAN, "s4": NAN}),
        ("", '{"a": "7", "b": null, "c": NaN}', {"a": 7, "b": NAN, "c": NAN}),
    ],
)
def test_the_proposed_settings_read_a_boards_lines_and_none_of_its_chatter(header, line, sensors):
    lines = [line.replace("#", str(count)) for count in range(1, 6)]
    proposed = tomllib.loads(as_toml(propose([*CHATTER, header, *lines[:2], header, *lines[2:]])))["lines"]
    settings = LineSettings(**proposed)
    values = dict(zip(settings.columns, row(lines[0], settings), strict=True))
    np.testing.assert_equal({sensor.name: values[sensor.name] for sensor in settings.sensors}, sensors)
    assert [other for other in [*CHATTER, header] if row(other, settings)] == []


def test_nothing_is_proposed_for_chatter_alone():
    assert propose(CHATTER[:1] + CHATTER[4:]) is None


@pytest.mark.parametrize(
    "line",
    [
        "1,2",
        "1,2,3,4",
        "1,,3",
        "1,2,x",
        "x 1,2,3",
        "1,2\x003,4",
        "1,2.2.2,3",
        "a=1 b=2",
        "a=1 b=2 c=3 a=4",
        "a=1 b=2 c=0,31",
    ],
)
def test_a_line_that_is_not_whole_is_not_read(line):
    assert row(line, PLAIN) is None


def test_the_first_line_and_an_endless_one_are_dropped():
    splitter = Splitter()
    assert splitter.feed(b"11,902,2240\r\n1,2,3\r\n" + b"7" * (1 << 20)) + splitter.feed(b"1,2,3\n4,5,6\r") == [
        "1,2,3",
        "4,5,6",
    ]
    assert splitter.dropped == 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"columns": ("a", "a")},
        {"columns": ("a",), "ignore": ("a",)},
        {"columns": ("a",), "signals": ("b",)},
        {"columns": ("a",), "clock": "ms"},
        {"columns": ("a",), "full_scale": NAN},
        {"columns": tuple(map(str, range(129)))},
    ],
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=r"lines\."):
        LineSettings(**settings)


class Clocked:
    """A driver, with a cycle just begun, whose time is the test's to give."""

    def __init__(self, durations, settings=PLAIN, line=b"1,2,3\n"):
        self.driver, self.line, self.now, self.cycle = PrintOnlyDriver(settings), line, 0.0, None
        self.play(1)
        self.cycle = ActiveCycle(settings.sensors, durations)
        self.wait(0)

    def wait(self, seconds, data=b""):
        self.now += seconds
        assert self.driver.step(data, self.now, self.cycle) == b""

    def play(self, seconds):
        for _ in range(round(10 * seconds)):
            self.wait(0.1, self.line)


def test_the_host_times_the_phases():
    board, phases = Clocked(Durations(2.95, 3.95, 4.95)), []
    for seconds in (3, 4, 5):
        phases.append(board.driver.phase)
        board.play(seconds)
    assert (phases, board.driver.phase) == (list(Phase), None)
    assert (board.cycle.whole, board.cycle.over, board.cycle.failure) == (True, True, None)
    assert np.bincount(board.cycle.recording.phases).tolist() == [30, 40, 50]


def test_lines_that_come_late_or_in_bursts_are_no_gap():
    board, random, late = Clocked(Durations(10, 10, 0)), Random(0), 0
    while not board.cycle.over:
        count, was_late, late = random.choice((1, 1, 1, 20)), late, random.uniform(0, 0.09)
        board.wait(0.1 * count + late - was_late, count * board.line)
    assert Flag("gaps") not in extract(board.cycle.recording).flags
    assert board.driver.lost_frames == 0


def test_a_pause_in_the_lines_is_a_gap():
    board = Clocked(Durations(10, 10, 0))
    board.play(5)
    board.wait(2)
    board.play(14)
    assert Flag("gaps") in extract(board.cycle.recording).flags
    assert board.driver.lost_frames == 20


def test_a_test_phase_whose_end_is_missing_fails():
    board = Clocked(Durations(2, 10, 0))
    board.play(8)
    board.wait(4.5)
    assert "were lost" in board.cycle.failure


def test_a_board_that_stops_printing_is_lost():
    with pytest.raises(NotConnected, match="stopped printing"):
        Clocked(Durations()).wait(6)


def test_a_clock_that_starts_again_is_a_reboot_and_one_torn_line_is_not():
    board = Clocked(Durations(), CLOCKED, b"5000,1\n")
    board.wait(0.1, b"100,9\n5200,1\n")
    assert board.cycle.recording.readings.tolist() == [[1]]
    with pytest.raises(NotConnected, match="rebooted"):
        board.wait(0.1, b"0,1\n100,1\n")


def test_a_cancelled_exposure_still_asks_for_the_sample_to_be_removed():
    board = Clocked(Durations(1, 100, 2))
    board.play(2)
    board.cycle.fail(CANCELLED)
    board.play(1)
    assert (board.driver.phase, board.cycle.over) == (Phase.CLEAN, False)
    board.play(2)
    assert (board.cycle.over, board.cycle.whole) == (True, False)


def test_a_phase_can_be_ended_early():
    board = Clocked(Durations())
    board.cycle.ending.add(Phase.BASELINE)
    board.play(0.1)
    assert board.driver.phase is Phase.TEST


def test_settings_that_fit_no_line_are_named_as_the_trouble():
    driver = PrintOnlyDriver(PLAIN)
    for second in range(10):
        driver.step(b"1,2\n", second, None)
    assert (driver.board, "[lines]" in str(driver.trouble)) == (None, True)


def test_an_operator_who_follows_the_prompts_measures_the_sample(tmp_path):
    class Operator(Rig):
        def progressed(self, recording):
            simulator.expose(self.status().action == "present")

    source = Synthetic(sensors=4)
    settings = LineSettings(tuple(sensor.name for sensor in source.board.sensors), full_scale=65535)
    with Simulator(tmp_path / "b", source, 200) as simulator:
        simulator.print_only("units")
        with attached(simulator.link, Operator, lines=settings) as rig:
            assert rig.run(Durations(0.5, 2, 0.2))[1] is None
    expected = extract(Synthetic(sensors=4).record()).values
    np.testing.assert_allclose(extract(rig.tests[0]).values, expected, rtol=0.1)
