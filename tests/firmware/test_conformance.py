"""docs/protocol.md, rule by rule, held against both the simulator and the Arduino sketch."""

import time
from random import Random

import pytest
from support.rig import attached, wait_until

from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import (
    HOST_TIMEOUT_S,
    Abort,
    Boot,
    Channel,
    Durations,
    End,
    Frame,
    Hello,
    Identity,
    Phase,
    Ping,
    Start,
    State,
    seal,
)

SPEED = 6
BASELINE, TEST, CLEAN = Phase


@pytest.fixture(params=["simulator", "arduino"])
def board(request, tmp_path):
    if request.param == "arduino":
        running = request.getfixturevalue("mega")(SPEED)
    else:
        running = Simulator(tmp_path / "board", Synthetic(), SPEED, host_timeout=HOST_TIMEOUT_S / SPEED)
    with running as board:
        yield board


@pytest.fixture
def host(board, connect):
    host = connect(board)
    host.greet()
    return host


def reach(host, phase, durations):
    host.send(Start(7, durations))
    host.expect(Frame, phase=phase)


def test_a_greeting_is_answered_with_the_description_and_the_state(host):
    identity, *channels, state = (message for message in host.heard if message != Boot())
    assert isinstance(identity, Identity)
    assert (identity.count, identity.rate_hz) == (32, 1)
    assert all(isinstance(channel, Channel) and channel.sensor.full_scale for channel in channels)
    assert [(channel.index, channel.sensor.name, channel.sensor.kind) for channel in channels] == [
        (index, sensor.name, sensor.kind) for index, sensor in enumerate(Synthetic().board.sensors)
    ]
    assert (state.run, state.phase, state.fault) == (0, None, "")


def test_a_board_that_was_not_greeted_answers_boot_and_starts_nothing(board, connect):
    host = connect(board)
    host.send(Start(7, Durations()))
    host.expect(Boot)
    assert (host.greet().run, board.phase) == (0, None)


def test_a_host_that_talks_from_the_start_holds_the_board_in_its_bootloader(board, connect):
    host = connect(board, wait=False)
    for _ in range(100):
        host.send(Hello())
        time.sleep(0.02)
    assert host.port.read(4096) == b""
    host.expect(Boot)
    assert host.greet().run == 0


def test_the_instrument_connects_and_comes_back_from_a_reset_within_a_run(board):
    with attached(board.link) as rig:
        rig.begin(Durations(100, 1, 1))
        wait_until(lambda: rig.progress)
        board.reboot()
        assert "rebooted" in rig.end()[1]
        assert rig.run(Durations(0, 0, 0))[1] is None


def test_a_cycle_steps_through_its_phases_on_the_boards_own_clock(host):
    assert host.ask(Start(7, Durations(2, 2.5, 1))).phase is BASELINE
    assert host.expect(State, phase=TEST).seconds == 2
    assert host.expect(State, phase=CLEAN).phase_ends == 6
    assert host.expect(State, phase=None).fault == ""
    assert [frame.phase for frame in host.frames] == [BASELINE] * 2 + [TEST] * 3 + [CLEAN]
    assert [(frame.run, frame.seconds, len(frame.readings)) for frame in host.frames] == [(7, t, 32) for t in range(6)]
    assert host.sequences == list(range(len(host.heard)))
    assert host.decoder.dropped == 0


def test_the_baseline_and_the_test_have_a_frame_however_short(host):
    host.send(Start(7, Durations(0, 0, 0)))
    host.expect(State, phase=None)
    assert [frame.phase for frame in host.frames] == [BASELINE, TEST]


def test_a_repeated_start_does_not_run_twice(host):
    for _ in range(2):
        host.send(Start(7, Durations(1, 1, 0)))
    host.expect(State, phase=None)
    assert host.ask(Start(7, Durations(1, 1, 0))).phase is None
    assert len(host.frames) == 2
    assert host.ask(Start(8, Durations())).phase is BASELINE


def test_a_busy_board_starts_no_other_run(host):
    reach(host, BASELINE, Durations())
    assert host.ask(Start(8, Durations())).run == 7


def test_each_phase_can_be_ended_early_and_leaves_no_gap(board, host):
    host.send(Start(7, Durations()))
    for phase in Phase:
        host.expect(Frame, phase=phase)
        wait_until(lambda phase=phase: board.phase is phase)
        host.send(End(phase))
    assert host.expect(State, phase=None).fault == ""
    assert [frame.seconds for frame in host.frames] == list(range(len(host.frames)))
    wait_until(lambda: board.phase is None)


def test_ending_another_phase_has_no_effect(host):
    reach(host, TEST, Durations(1, 100, 100))
    for other in (BASELINE, CLEAN):
        state = host.ask(End(other))
        assert (state.phase, state.phase_ends) == (TEST, 101)


def test_an_abort_in_the_baseline_needs_no_cleaning(host):
    reach(host, BASELINE, Durations())
    state = host.ask(Abort())
    assert (state.phase, state.fault) == (None, "aborted")


def test_an_abort_in_the_test_is_followed_by_the_whole_cleaning(host):
    reach(host, TEST, Durations(1, 100, 2))
    state = host.ask(Abort())
    assert (state.phase, state.fault) == (CLEAN, "aborted")
    assert host.expect(State, phase=None).fault == "aborted"
    assert [frame.phase for frame in host.frames].count(CLEAN) == 2


@pytest.mark.parametrize("command", [Abort(), Hello()])
def test_nothing_but_end_cuts_the_cleaning_short(host, command):
    reach(host, CLEAN, Durations(0, 0, 100))
    state = host.ask(command)
    assert (state.phase, state.fault) == (CLEAN, "")


def test_a_new_host_ends_the_exposure_of_the_last(host):
    reach(host, TEST, Durations(1, 100, 100))
    state = host.greet()
    assert (state.phase, state.fault) == (CLEAN, "host lost")


def test_a_board_that_loses_its_host_ends_in_clean_air(board, host):
    reach(host, TEST, Durations(1, 1000, 1000))
    state = host.expect(State, phase=CLEAN)
    assert state.fault == "host lost"
    assert state.seconds >= HOST_TIMEOUT_S - 1
    wait_until(lambda: board.phase is CLEAN)


def test_pings_keep_a_cycle_alive(host):
    host.send(Start(7, Durations(100, 1, 1)))
    while host.expect(Frame).seconds < HOST_TIMEOUT_S + 2:
        assert host.ask(Ping()).phase is BASELINE


def test_a_reboot_forgets_the_run_and_the_host(board, host):
    reach(host, TEST, Durations(1, 100, 100))
    board.reboot()
    host.expect(Boot)
    host.send(Ping())
    host.expect(Boot)
    state = host.greet()
    assert (state.run, state.phase, state.phase_ends) == (0, CLEAN, 100)


def test_whatever_is_no_intact_command_is_ignored(host):
    good = b"1 0 START 9 1000 1000 1000"
    wrong = [b"START 0 1 1 1", b"START 65536 1 1 1", b"START 9 1 1", b"START 9 1 1 1 1", b"START 9 1 -1 1"]
    wrong += [b"START 9 1 86400001 1", b"START 9 1 4294967297 1", b"START 9 1 x 1", b"END I", b"END BT", b"BOOT", b""]
    noise = [b"AT\r", b"AT+GCAP\r\n", Random(0).randbytes(300), b"@" + b"7" * 5000, seal(b"2" + good[1:])]
    noise += [seal(good).replace(b"9", b"8", 1), seal(good)[:-3], *(seal(b"1 0 " + words) for words in wrong)]
    before = len(host.heard)
    host.port.write(b"".join(noise) + b"AT")
    host.send(Start(5, Durations()))
    assert host.expect(State).run == 5
    assert host.heard[before].run == 5
