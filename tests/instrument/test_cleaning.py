"""Sensors that an interrupted cycle left exposed are cleaned before the next run."""

import numpy as np
import pytest
from support.rig import attached, wait_until

from enose_daemon.features import extract
from enose_daemon.instrument import Busy, LineSettings
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations, Phase

SHORT = Durations(10, 10, 10)


@pytest.mark.parametrize(("seconds", "due"), [(200, 600), (560, 401)])
def test_after_a_replug_the_instrument_is_busy_cleaning_and_uses_up_no_sample(simulator, rig, seconds, due):
    simulator.at(seconds, simulator.unplug)
    assert "unplugged" in rig.run(Durations())[1]
    simulator.speed = 1
    simulator.replug()
    status = wait_until(lambda: (status := rig.status()).board and status)
    assert (status.busy, status.phase, status.seconds_left) == (True, Phase.CLEAN, pytest.approx(due, abs=30))
    with pytest.raises(Busy):
        rig.instrument.begin(SHORT)
    simulator.speed = None
    recording, failure = rig.run(Durations())
    assert (failure, rig.ends.empty(), len(simulator.smelled)) == (None, True, 2)
    undisturbed = Synthetic()
    undisturbed.record()
    np.testing.assert_allclose(extract(recording).values, extract(undisturbed.record()).values, atol=0.002)


@pytest.mark.parametrize("fault", ["replug", "reboot"])
def test_the_listener_hears_when_a_cleaning_that_belongs_to_no_run_is_over(simulator, rig, fault):
    simulator.at(200, simulator.unplug if fault == "replug" else simulator.reboot)
    assert rig.run(Durations())[1]
    if fault == "replug":
        simulator.replug()
    wait_until(lambda: len(rig.statuses) >= 3)
    assert [(bool(status.board), status.busy) for status in rig.statuses] == [
        (True, False),
        (True, True),
        (True, False),
    ]


def test_a_replug_in_the_baseline_needs_no_cleaning(simulator, rig):
    simulator.at(50, simulator.unplug)
    rig.run(Durations())
    simulator.speed = 1
    simulator.replug()
    assert not wait_until(lambda: (status := rig.status()).board and status).busy


@pytest.mark.parametrize("damaged", [False, True])
def test_the_need_to_clean_outlasts_a_power_cut_of_both_ends(simulator, hold, tmp_path, damaged):
    note = tmp_path / "cleaning-due"
    with attached(simulator.link, cleaning_file=note) as rig:
        hold(200)
        rig.begin(Durations())
        wait_until(note.exists)
    if damaged:
        note.write_text("")
    simulator.speed = 1
    simulator.replug()
    with attached(simulator.link, cleaning_file=note) as rig:
        wait_until(lambda: simulator.phase is Phase.CLEAN)
        assert rig.status().busy
        simulator.speed = None
        rig.ready()
        assert (note.exists(), rig.ends.empty()) == (False, True)


def test_a_board_that_cleans_by_itself_is_not_made_to_clean_twice(simulator, rig):
    simulator.at(200, lambda: (setattr(simulator, "speed", 10), simulator.reboot()))
    assert "rebooted" in rig.run(Durations())[1]
    wait_until(lambda: rig.status().board)
    simulator.speed = None
    rig.ready()
    simulator.speed = 1
    simulator.replug()
    wait_until(lambda: len(rig.boards) == 3)
    assert not wait_until(lambda: (status := rig.status()).board and status).busy


def test_the_operator_of_a_print_only_board_is_told_to_remove_the_sample_after_an_interruption(tmp_path):
    with Simulator(tmp_path / "board", Synthetic(sensors=2), 50) as simulator:
        simulator.print_only()
        with attached(simulator.link, lines=LineSettings(("a", "b"))) as rig:
            rig.begin(Durations(0.1, 100, 1))
            wait_until(lambda: rig.status().action == "present")
            simulator.unplug()
            rig.end()
            assert (rig.status().action, rig.status().prompt.split()[0]) == ("remove", "Remove")
            simulator.replug()
            status = wait_until(lambda: (status := rig.status()).board and status)
            assert (status.busy, status.action) == (True, "remove")
            rig.ready()
            assert (rig.status().action, rig.ends.empty()) == (None, True)
