from random import Random

import numpy as np
import pytest
from support.rig import Rig, attached

from enose_daemon.features import Flag, extract
from enose_daemon.instrument import CANCELLED, LineSettings, NotConnected
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.frame_reader import FrameReader
from enose_daemon.instrument.print_only_driver import PrintOnlyDriver
from enose_daemon.instrument.splitter import Splitter
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations, Phase

NAN = float("nan")
PLAIN = LineSettings(("a", "b", "c"))
CLOCKED = LineSettings(("ms", "a"), clock="ms")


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
    assert FrameReader(PLAIN).read(line) is None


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
        {"columns": ("a", "t"), "conditions": ("t",), "ignore": ("t",)},
        {"columns": ("t",), "conditions": ("t",)},
        {"columns": ("a", "n"), "steps": {"n": ()}},
        {"columns": ("a", "n"), "steps": {"n": tuple(range(129))}},
        {"columns": ("a",), "units": {"b": "V"}},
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


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (b"1,2\n", "they have 2 values, not 3"),
        (b"a: 1\nc: 3\n---\n", "they lack b"),
        (b"\xf8\x80\n", "they are garbled"),
        (b"Sensor not found\n", 'the last was "Sensor not found"'),
    ],
)
def test_lines_that_do_not_fit_are_named_as_the_cause_before_a_run_and_within_one(lines, cause):
    driver, board = PrintOnlyDriver(PLAIN), Clocked(Durations())
    for second in range(10):
        driver.step(lines, second, None)
    assert (driver.board, str(driver.trouble)) == (None, f"the board's lines do not fit the settings: {cause}")
    board.line = lines
    with pytest.raises(NotConnected, match=f"no longer fit the settings: {cause}"):
        board.play(6)


def test_a_board_with_slow_heater_steps_connects_and_gives_a_frame_for_each_scan():
    settings = LineSettings(("step", "gas"), steps={"step": tuple(range(10))})
    driver, cycle = PrintOnlyDriver(settings), None
    for second in range(150):
        driver.step(b"%d,%d\n" % (second % 10, 1000 + second), second, cycle)
        assert driver.trouble is None
        if driver.board and not cycle:
            cycle = ActiveCycle(settings.sensors, Durations(40, 40, 0))
    assert (driver.board.rate_hz, cycle.whole, driver.lost_frames) == (pytest.approx(0.1, abs=0.015), True, 0)
    assert cycle.recording.readings[:2].tolist() == np.arange(1030, 1050).reshape(2, 10).tolist()


def test_an_error_code_from_a_print_only_board_is_a_missing_value():
    board = Clocked(Durations(), LineSettings(("a", "b")), b"a=31000,b=28000\n")
    board.play(0.2)
    board.wait(0.1, b"a=31010,b=65535\n")
    np.testing.assert_equal(board.cycle.recording.readings, [[31000, 28000], [31000, 28000], [31010, NAN]])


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
