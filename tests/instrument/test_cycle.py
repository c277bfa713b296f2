import threading

import numpy as np
import pytest
from support.rig import PATIENCE_S, Rig, attached, wait_until

from enose_daemon.instrument import CANCELLED, Busy, Instrument, NotConnected, cycle
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations, Phase

SHORT = Durations(10, 10, 10)


@pytest.mark.parametrize("sensors", [1, 32, 128])
def test_a_cycle_delivers_every_frame_exactly(tmp_path, sensors):
    with Simulator(tmp_path / "b", Synthetic(3, sensors), None) as simulator, attached(simulator.link) as rig:
        recording, failure = rig.run(Durations())
    expected = Synthetic(3, sensors).record()
    assert (failure, rig.boards) == (None, [simulator.source.board])
    for field in ("seconds", "phases", "readings"):
        assert np.array_equal(getattr(recording, field), getattr(expected, field))
    [tested] = rig.tests
    assert np.array_equal(tested.readings, expected.readings[:360])
    assert len(rig.progress) == 960


def test_no_frame_is_lost_at_100_hz_behind_a_slow_listener(tmp_path):
    class Slow(Rig):
        def tested(self, recording):
            threading.Event().wait(1)

    with Simulator(tmp_path / "b", Synthetic(rate_hz=100), 1) as simulator, attached(simulator.link, Slow) as rig:
        recording, failure = rig.run(Durations(0.3, 0.3, 1.4))
        assert (failure, len(recording), rig.status().lost_frames) == (None, 200, 0)


def test_more_frames_than_sequence_numbers_are_no_gap(tmp_path):
    with Simulator(tmp_path / "b", Synthetic(0, 1, 100), None) as simulator, attached(simulator.link) as rig:
        recording, failure = rig.run(Durations())
        assert (failure, len(recording), rig.status().lost_frames) == (None, 96_000, 0)


def test_a_cycle_with_no_cleaning_ends_normally(rig):
    recording, failure = rig.run(Durations(5, 5, 0))
    assert (failure, len(recording), len(rig.tests)) == (None, 10, 1)


def test_the_status_follows_the_board_and_a_second_run_is_refused(rig, hold):
    hold(200)
    rig.begin(Durations())
    wait_until(lambda: rig.progress and len(rig.progress) >= 200)
    status = rig.status()
    assert (status.busy, status.phase, status.prompt) == (True, Phase.TEST, None)
    assert 100 < status.seconds_left <= 161
    with pytest.raises(Busy):
        rig.instrument.begin(SHORT)


def test_with_no_board_a_run_is_refused(tmp_path):
    with pytest.raises(NotConnected):
        Instrument(str(tmp_path / "none"), None).begin(SHORT)


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf"), 86401])
def test_an_impossible_duration_is_refused(rig, seconds):
    with pytest.raises(ValueError, match="each phase"):
        rig.instrument.begin(Durations(1, seconds, 1))
    assert not rig.status().busy


def test_the_listener_can_end_each_phase_early(simulator):
    class Hasty(Rig):
        def progressed(self, recording):
            self.instrument.end_phase(Phase(recording.phases[-1]))

    simulator.speed = 50
    with attached(simulator.link, Hasty) as rig:
        recording, failure = rig.run(Durations(5000, 5000, 5000))
    assert (failure, set(recording.phases), len(rig.tests)) == (None, {0, 1, 2}, 1)
    assert np.array_equal(recording.seconds, np.arange(len(recording)))


def test_the_listener_can_begin_again_as_a_cycle_ends(simulator):
    class Eager(Rig):
        def ended(self, recording, failure):
            if len(self.tests) < 20:
                self.instrument.begin(SHORT)
            super().ended(recording, failure)

    with attached(simulator.link, Eager) as rig:
        rig.begin(SHORT)
        assert [(len(recording), failure) for recording, failure in (rig.end() for _ in range(20))] == [(30, None)] * 20


def test_a_listener_that_raises_is_logged_and_stops_nothing(simulator, caplog):
    class Broken(Rig):
        def connected(self, _):
            raise RuntimeError("oops")

        progressed = tested = connected

    with attached(simulator.link, Broken) as rig:
        assert [rig.run(SHORT)[1] for _ in range(2)] == [None, None]
    assert "oops" in caplog.text


@pytest.mark.parametrize(("seconds", "tests"), [(200, 0), (400, 1)])
def test_a_cancelled_run_stays_busy_until_exposed_sensors_are_clean(simulator, rig, hold, seconds, tests):
    hold(seconds)
    rig.begin(Durations())
    wait_until(lambda: simulator.speed == 1 and rig.progress and len(rig.progress) >= seconds)
    rig.instrument.abort()
    wait_until(lambda: rig.status().phase is Phase.CLEAN)
    assert rig.ends.empty()
    simulator.speed = None
    recording, failure = rig.end()
    assert (failure, len(rig.tests), len(recording.during(Phase.CLEAN))) == (CANCELLED, tests, 600)
    assert rig.run(SHORT)[1] is None


def test_a_run_cancelled_at_once_never_exposes_the_sensors(simulator, rig):
    simulator.speed = 1
    rig.begin(Durations())
    rig.instrument.abort()
    recording, failure = rig.end()
    assert (failure, set(recording.phases) - {Phase.BASELINE}, simulator.phase) == (CANCELLED, set(), None)


def test_closing_leaves_clean_air_and_the_next_host_waits_for_the_cleaning(simulator, rig, hold):
    hold(200)
    rig.begin(Durations())
    wait_until(lambda: rig.status().phase is Phase.TEST and simulator.speed == 1)
    rig.instrument.close()
    assert "stopped" in rig.end()[1]
    assert (rig.tests, rig.ends.empty()) == ([], True)
    wait_until(lambda: simulator.phase is Phase.CLEAN)
    with attached(simulator.link) as successor:
        wait_until(lambda: successor.status().board)
        assert (simulator.phase, successor.status().busy) == (Phase.CLEAN, True)
        with pytest.raises(Busy):
            successor.instrument.begin(SHORT)
        simulator.speed = None
        assert len(successor.run(SHORT)[0]) == 30


def test_closing_reaches_the_valves_even_past_a_stuck_listener(tmp_path):
    stuck, release = threading.Event(), threading.Event()

    class Stuck(Rig):
        def progressed(self, recording):
            if recording.phases[-1] == Phase.TEST:
                stuck.set()
                release.wait()

    with (
        Simulator(tmp_path / "b", Synthetic(), 10, host_timeout=1e6) as simulator,
        attached(simulator.link, Stuck) as rig,
    ):
        rig.begin(Durations(1, 5000, 5000))
        assert stuck.wait(PATIENCE_S)
        rig.instrument.close()
        wait_until(lambda: simulator.phase is Phase.CLEAN)
        release.set()


@pytest.mark.parametrize(("limit", "fails"), [(100, True), (400, False)])
def test_the_frames_of_a_cycle_are_bounded_and_only_the_cleaning_may_be_cut(rig, monkeypatch, limit, fails):
    monkeypatch.setattr(cycle, "MAX_FRAMES", limit)
    recording, failure = rig.run(Durations())
    assert (len(recording), "limit" in (failure or ""), not rig.tests) == (limit, fails, fails)
