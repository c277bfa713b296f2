"""What only the Arduino sketch has: multiplexers, valves, a watchdog, and the stock bootloader before it."""

import json
import subprocess

import numpy as np
import pytest
from support.daemon import as_process, enose
from support.rig import attached, wait_until

from enose_daemon.features import extract
from enose_daemon.instrument import protocol_driver
from firmware_protocol import Boot, Durations, Frame, Phase, Start


@pytest.fixture
def no_ping_at_the_reset(monkeypatch):
    """One that crossed the reset would hold the bootloader, and the run would fail as silent instead."""
    monkeypatch.setattr(protocol_driver, "PING_S", 60)


def test_each_sensor_is_read_from_its_own_input_with_the_valves_set_for_the_phase(mega):
    with mega(2) as board, attached(board.link) as rig:
        recording, failure = rig.run(Durations(1, 1, 1))
        wait_until(lambda: board.flows == [None, *Phase, None])
    assert failure is None
    millivolts = 5000 * recording.readings / recording.sensors[0].full_scale
    np.testing.assert_allclose(millivolts, [board.clean_mv, board.sample_mv, board.clean_mv], atol=5)


def test_the_watchdog_takes_a_hung_board_back_to_clean_air(mega, connect):
    with mega(4) as board:
        host = connect(board)
        host.greet()
        host.send(Start(1, Durations(0, 1000, 1000)))
        host.expect(Frame, phase=Phase.TEST)
        board.hang()
        host.expect(Boot)
        wait_until(lambda: board.phase is Phase.CLEAN)


def test_a_reset_does_not_cut_the_cleaning_short(mega, no_ping_at_the_reset):
    with mega(2) as board, attached(board.link) as rig:
        rig.begin(Durations(0, 1000, 4))
        wait_until(lambda: board.phase is Phase.TEST)
        board.reboot()
        assert "rebooted" in rig.end()[1]
        rig.ready()
        wait_until(lambda: board.flows[-2:] == [Phase.CLEAN, None])
        assert rig.run(Durations(0, 0, 0))[1] is None


def test_after_a_power_cut_the_host_has_the_sensors_cleaned_with_the_sample_valve_shut(mega, no_ping_at_the_reset):
    with mega(4) as board, attached(board.link) as rig:
        rig.begin(Durations(0, 1000, 4))
        wait_until(lambda: rig.status().phase is Phase.TEST and board.phase is Phase.TEST)
        board.cut_power()
        assert "rebooted" in rig.end()[1]
        rig.ready()
        wait_until(lambda: board.phase is None)
    assert board.flows[-5:] == [Phase.TEST, None, Phase.BASELINE, Phase.CLEAN, None]


def test_a_sketch_states_its_dividers_and_each_gives_the_true_change(mega):
    edits = [("REFERENCE_MV = 5000", "REFERENCE_MV = 3300"), ("= DEFAULT;", "= EXTERNAL;")]
    with mega(4, *edits, ('{"TGS813"}', '{"TGS813", false, true}')) as board, attached(board.link) as rig:
        # Each resistance halves: from 4 to 2 load resistors on the supply side, and from 1 to 0.5 on the ground side.
        board.set_sensors([1000, 2500] * 16, [5000 / 3] * 32)
        recording, _ = rig.run(Durations(1, 1, 0))
    assert [(sensor.supply, sensor.side) for sensor in recording.sensors[:2]] == [(24800, "supply"), (24800, "ground")]
    np.testing.assert_allclose(extract(recording).values[:2], -0.5, atol=0.005)


def test_the_documented_flashing_puts_the_sketch_on_a_new_board(mega, sketch):
    with mega(1, blank=True) as board:
        subprocess.run(["make", "upload", f"MONITOR_PORT={board.link}"], cwd=sketch(), check=True, timeout=120)
        [found] = json.loads(enose("doctor", "--serial", board.link, "--json").stdout)["ports"]
    assert (found["board"]["model"], len(found["board"]["sensors"])) == ("enose-mega", 32)


def test_the_daemon_measures_with_the_sketch_and_leaves_it_on_clean_air(mega, tmp_path):
    (config := tmp_path / "enose.toml").write_text("[cycle]\nbaseline_s = 2\ntest_s = 4\nclean_s = 1\n")
    with mega(2) as board:
        with as_process(tmp_path / "data", board.link, "--config", config) as daemon:
            run = daemon.ready().client.measure("training", "tea")
            daemon.ready().client.start("sample")
            wait_until(lambda: board.flows.count(Phase.TEST) == 2)
        wait_until(lambda: board.phase is None)
    resistances = 5000 / board.sample_mv - 1, 5000 / board.clean_mv - 1
    expected = np.where(np.arange(32) < 28, np.divide(*resistances) - 1, (board.sample_mv - board.clean_mv) / 5000)
    assert (run["state"], run["flags"], run["sensors"][0]) == ("done", [], "TGS800")
    # One step of the converter is 5 mV.
    np.testing.assert_allclose(run["features"], expected, atol=0.006)
    assert board.flows[-3:] == [Phase.TEST, Phase.CLEAN, None]
