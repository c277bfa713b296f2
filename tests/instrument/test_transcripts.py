"""The host against a board that says exactly what the test gives it."""

import pytest

from enose_daemon.instrument import NotConnected
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.protocol_driver import ProtocolDriver
from firmware_protocol import (
    Abort,
    Boot,
    Channel,
    Decoder,
    Durations,
    Encoder,
    End,
    Frame,
    Hello,
    Identity,
    Phase,
    Ping,
    Sensor,
    Start,
    State,
    seal,
)

BASELINE, TEST, CLEAN = Phase
SENSORS = (Sensor("a"), Sensor("b"))
IDENTITY, IDLE = Identity(2, 1, "m", ""), State(41, None, 0, 0)
MEASURED = (Frame(42, BASELINE, 0, [1, 2]), Frame(42, TEST, 1, [3, 4]))


class Script:
    def __init__(self):
        self.host, self.encoder, self.now, self.cycle = ProtocolDriver(announced=True), Encoder(), 0, None

    def say(self, *messages):
        """A second later, the board says this. Returns the host's commands."""
        return self.send(b"".join(map(self.encoder.encode, messages)))

    def send(self, data):
        self.now += 1
        return [command for _, command in Decoder().feed(self.host.step(data, self.now, self.cycle))]


@pytest.fixture
def script():
    script = Script()
    script.say(IDENTITY, *map(Channel, range(2), SENSORS), IDLE)
    script.cycle = ActiveCycle(SENSORS, Durations())
    return script


def test_a_description_is_gathered_over_several_greetings():
    script = Script()
    script.say(IDENTITY, Channel(0, SENSORS[0]), IDLE)
    assert (script.say(), script.host.board) == ([Hello()], None)
    script.say(IDENTITY, Channel(1, SENSORS[1]), IDLE)
    assert script.host.board.sensors == SENSORS


def sent_by(host, arrivals, seconds):
    """The times at which the host says anything. `arrivals` has what the board says, by the twentieth of a second."""
    encoder, times = Encoder(), []
    for tick in range(20 * seconds):
        if host.step(b"".join(map(encoder.encode, arrivals.get(tick, ()))), tick / 20, None):
            times.append(tick / 20)
    return times


def test_a_silent_board_is_greeted_after_its_boot_in_bursts_that_let_a_bootloader_time_out():
    assert sent_by(ProtocolDriver(), {}, 15) == [3, 3.25, 3.5, 3.75, 10.75, 11, 11.25, 11.5]


def test_a_board_that_announces_itself_is_greeted_at_once_but_a_leftover_frame_is_no_announcement():
    assert sent_by(ProtocolDriver(), {0: [MEASURED[0]], 18: [Boot()]}, 1) == [0.9]


def test_pings_follow_the_boards_frames_and_stop_with_them():
    greeting = [IDENTITY, *map(Channel, range(2), SENSORS), IDLE]
    arrivals = {0: greeting} | {20 * second: [MEASURED[0]] for second in range(1, 4)}
    assert sent_by(ProtocolDriver(), arrivals, 7) == [0, 1, 2, 3, 6, 6.25, 6.5, 6.75]


def test_each_command_is_repeated_until_it_has_had_its_effect(script):
    assert script.say() == script.say(IDLE) == [Start(42, Durations())]
    assert script.say(MEASURED[0]) == [Ping()]
    script.cycle.ending.add(BASELINE)
    assert script.say() == script.say() == [End(BASELINE)]
    assert script.say(MEASURED[1]) == [Ping()]
    script.cycle.fail("cancelled")
    assert script.say() == script.say() == [Abort()]
    assert script.say(State(42, CLEAN, 2, 602, "aborted")) == [Ping()]


def test_clean_frames_do_not_vouch_for_a_test_phase_that_the_board_cut_short(script):
    script.say(*MEASURED, Frame(42, CLEAN, 2, [1, 2]))
    assert not script.cycle.whole
    script.say(State(42, CLEAN, 3, 602, "host lost"))
    assert (script.cycle.whole, script.cycle.failure) == (False, "the board stopped the run: host lost")


def test_a_run_whose_announcements_were_all_lost_ends_with_the_next_ping(script):
    assert script.say(*MEASURED) == [Ping()]
    script.say(State(42, None, 2, 2))
    assert (script.cycle.whole, script.cycle.over, script.cycle.failure) == (True, True, None)


def test_frames_that_do_not_belong_are_not_kept(script):
    script.say(*MEASURED)
    script.say(Frame(41, TEST, 2, [9, 9]), Frame(42, TEST, 2, [9]), Frame(42, BASELINE, 2, [9, 9]))
    script.say(Frame(42, TEST, 0.5, [9, 9]))
    script.send(2 * script.encoder.encode(Frame(42, TEST, 2, [5, 6])))
    assert script.cycle.recording.readings.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_board_that_answers_but_never_starts_does_not_hang_the_run(script):
    with pytest.raises(NotConnected, match="does not start"):
        for _ in range(100):
            script.say(IDLE)


def test_a_board_that_turns_to_another_run_is_noticed(script):
    with pytest.raises(NotConnected, match="another run"):
        script.say(*MEASURED, State(43, BASELINE, 0, 180))


def test_a_host_that_was_held_up_does_not_blame_the_board(script):
    script.say(*MEASURED)
    script.now += 3600
    assert script.say() == [Ping()]


@pytest.mark.parametrize(
    ("heard", "hint"), [(b"", "is silent"), (b"1811,902\r\n", "does not answer"), (seal(b"2 0 BOOT"), "version 2")]
)
def test_a_failed_greeting_says_what_was_heard(heard, hint):
    script = Script()
    with pytest.raises(NotConnected, match=hint):
        for _ in range(100):
            script.send(heard)
