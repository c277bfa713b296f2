"""What happens to boards and cables in the field."""

import errno
import os
import re
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import serial
from support.rig import attached, wait_until

from enose_daemon.features import Flag, extract
from enose_daemon.instrument import CONNECTED, port, protocol_driver
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations

SHORT = Durations(10, 10, 10)


def assert_undamaged(recording, source):
    assert np.array_equal(recording.readings, source.record().readings[recording.seconds.astype(int)])


def test_a_board_that_is_deaf_while_it_boots_is_greeted_until_it_answers(simulator):
    simulator.reboot(delay=3)
    simulator.stray_bytes()
    with attached(simulator.link) as rig:
        assert (rig.run(SHORT)[1], rig.reasons) == (None, [])


@pytest.mark.parametrize(("seconds", "tests"), [(50, 0), (200, 0), (500, 1)])
@pytest.mark.parametrize(("fault", "reason"), [("reboot", "rebooted"), ("replug", "unplugged")])
def test_a_board_lost_within_a_run_fails_that_run_only(simulator, rig, fault, reason, seconds, tests):
    simulator.at(seconds, getattr(simulator, fault))
    recording, failure = rig.run(Durations())
    assert reason in failure
    assert (len(recording), len(rig.tests)) == (seconds, tests)
    assert rig.run(SHORT)[1] is None
    assert (len(rig.boards), rig.reasons, rig.ends.empty()) == (2, [failure], True)


def test_a_bootloader_that_caught_a_byte_is_left_to_time_out_where_opening_cannot_reset_it(tmp_path):
    with Simulator(tmp_path / "board", Synthetic(), 1, resets_on_open=False) as simulator:
        with serial.Serial(str(simulator.link)) as modem_manager:
            simulator.reboot()
            modem_manager.write(b"AT\r")
        with attached(simulator.link) as rig:
            wait_until(lambda: "is silent" in rig.status().connection)
            rig.ready()


def test_a_reboot_whose_announcement_is_lost_is_still_noticed(simulator, rig):
    simulator.at(200, lambda: (simulator.drop_lines(), simulator.reboot()))
    assert "rebooted" in rig.run(Durations())[1]


@pytest.mark.parametrize(
    ("fault", "lost"), [("stray_bytes", 0), ("flood", 0), ("modem_chatter", 0), ("tear_lines", 1), ("corrupt_lines", 1)]
)
def test_noise_is_counted_and_dropped(simulator, rig, fault, lost):
    before = rig.status().dropped_lines
    simulator.at(200, getattr(simulator, fault))
    recording, failure = rig.run(Durations())
    assert (failure, len(recording), rig.status().lost_frames) == (None, 960 - lost, lost)
    assert rig.status().dropped_lines > before
    assert_undamaged(recording, Synthetic())


def test_lost_frames_are_flagged_as_a_gap(simulator, rig):
    simulator.at(200, partial(simulator.drop_lines, 5))
    rig.run(Durations())
    assert (extract(rig.tests[0]).flags, rig.status().lost_frames) == ((Flag("gaps"),), 5)


@pytest.mark.parametrize(("seconds", "lines", "reason"), [(300, 65, "were lost"), (0, 182, "no frame of the baseline")])
def test_a_run_that_lost_what_its_features_need_fails(simulator, rig, seconds, lines, reason):
    simulator.at(seconds, partial(simulator.drop_lines, lines))
    assert reason in rig.run(Durations())[1]
    assert rig.tests == []


def test_runs_over_a_cable_that_damages_a_tenth_of_all_lines_finish_undamaged(simulator, monkeypatch):
    monkeypatch.setattr(protocol_driver, "BOOT_S", 0.05)
    simulator.noisy_cable(0.1)
    expected = Synthetic()
    with attached(simulator.link) as rig:
        for _ in range(20):
            recording, failure = rig.run(Durations())
            assert failure is None
            assert_undamaged(recording, expected)
        assert rig.status().lost_frames > 1000


def test_a_board_that_falls_silent_fails_the_run_and_is_greeted_again(simulator, rig):
    simulator.at(200, simulator.mute)
    assert "silent" in rig.run(Durations())[1]
    simulator.mute(False)
    assert rig.run(SHORT)[1] is None


def test_a_port_that_is_missing_at_first_is_found_later(tmp_path):
    with attached(tmp_path / "board") as rig:
        wait_until(lambda: "is missing" in rig.status().connection)
        with Simulator(tmp_path / "board", Synthetic(), None):
            assert rig.run(SHORT)[1] is None


def test_auto_follows_the_one_usb_port_to_its_new_name(simulator, tmp_path, monkeypatch):
    def comports():
        names = [link for link in tmp_path.iterdir() if link.name != "board"]
        return [SimpleNamespace(device=str(link), description="", vid=0x2341) for link in names]

    monkeypatch.setattr(port, "comports", comports)
    with attached("auto") as rig:
        wait_until(lambda: "no USB serial port" in rig.status().connection)
        for greetings, name in enumerate(("ttyACM0", "ttyACM1"), 1):
            simulator.replug(tmp_path / name)
            wait_until(lambda greetings=greetings: len(rig.boards) == greetings)
        assert rig.run(SHORT)[1] is None
        (tmp_path / "ttyUSB0").touch()
        simulator.replug()
        wait_until(lambda: "several USB serial ports" in rig.status().connection)


def test_a_swapped_board_is_described_anew(simulator, rig):
    other = Synthetic(sensors=24, model="B")
    simulator.swap(other)
    wait_until(lambda: rig.status().board == other.board)
    assert rig.run(SHORT)[0].readings.shape == (30, 24)


def test_a_second_daemon_is_told_that_the_port_is_busy_and_takes_over_later(simulator, rig):
    with attached(simulator.link) as second:
        wait_until(lambda: "is busy" in second.status().connection)
        assert "ModemManager" in second.status().hint
        assert len(rig.run(Durations())[0]) == 960
        rig.instrument.close()
        wait_until(lambda: second.status().connection == CONNECTED)


def test_bytes_stolen_by_a_plain_open_show_as_lost_frames(simulator, rig):
    def steal():
        # The host is between two reads, as when a thief wins the race.
        thief = os.open(simulator.link, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        wait_until(lambda: b"FRAME" in os.read(thief, 1000))
        os.close(thief)

    def progressed(recording):
        if not rig.progress:
            rig.progress = recording
            steal()

    rig.progressed = progressed
    simulator.speed = 500
    recording, _ = rig.run(Durations(500, 500, 0))
    assert rig.status().lost_frames >= 1000 - len(recording) > 0


@pytest.mark.parametrize(
    ("code", "hint"),
    [(errno.ENOENT, "missing"), (errno.EBUSY, "busy"), (errno.EACCES, "usermod"), (errno.EPERM, "DeviceAllow")],
)
def test_each_reason_for_a_port_not_to_open_has_its_own_hint(tmp_path, monkeypatch, code, hint):
    def refuse(*_, **__):
        raise serial.SerialException(code, "could not open port")

    monkeypatch.setattr(serial, "Serial", refuse)
    with attached(tmp_path / "board") as rig:
        wait_until(lambda: hint in rig.status().connection_with_hint)
        assert not re.search("=|sudo|udev|systemd", rig.status().connection)


def test_a_file_that_is_no_port_is_left_as_it_is(tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    with attached(notes) as rig:
        wait_until(lambda: "does not open as a serial port" in rig.status().connection)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("fault", "raw", "flag"),
    [("zero_sensor", 0, "rail"), ("saturate_sensor", 65535, "rail"), ("nan_sensor", np.nan, "dead")],
)
def test_a_sensor_that_fails_within_a_run_is_kept_raw_and_flagged_alone(simulator, rig, fault, raw, flag):
    simulator.at(200, partial(getattr(simulator, fault), 3))
    recording, failure = rig.run(Durations())
    features, healthy = extract(recording), extract(Synthetic().record())
    assert (failure, features.flags) == (None, (Flag(flag, 3),))
    assert np.array_equal(recording.readings[200:, 3], np.full(760, raw), equal_nan=True)
    assert np.array_equal(np.delete(features.values, 3), np.delete(healthy.values, 3))


@pytest.mark.parametrize("seconds", [0, 100, 200])
def test_a_sensor_that_freezes_is_flagged_dead(simulator, rig, seconds):
    simulator.at(seconds, partial(simulator.kill_sensor, 3))
    assert extract(rig.run(Durations())[0]).flags == (Flag("dead", 3),)
