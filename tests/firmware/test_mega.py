"""What only the Arduino sketch has: multiplexers, valves and a watchdog."""

import numpy as np
from support.daemon import as_process
from support.rig import attached, wait_until

from firmware_protocol import Boot, Durations, Frame, Phase, Start

# What mega.c puts on the multiplexers' inputs.
CLEAN_MV = 1000 + 50 * np.arange(32)
EXPOSED_MV = CLEAN_MV + 10 * np.arange(1, 33)


def test_each_sensor_is_read_from_its_own_input_with_the_valves_set_for_the_phase(mega):
    with mega(2) as board, attached(board.link) as rig:
        recording, failure = rig.run(Durations(1, 1, 1))
        wait_until(lambda: board.flows == [None, *Phase, None])
    assert failure is None
    millivolts = 5000 * recording.readings / recording.sensors[0].full_scale
    np.testing.assert_allclose(millivolts, [CLEAN_MV, EXPOSED_MV, CLEAN_MV], atol=5)


def test_the_watchdog_takes_a_hung_board_back_to_clean_air(mega, connect):
    with mega(4) as board:
        host = connect(board)
        host.greet()
        host.send(Start(1, Durations(0, 1000, 1000)))
        host.expect(Frame, phase=Phase.TEST)
        board.hang()
        host.expect(Boot)
        wait_until(lambda: board.phase is Phase.CLEAN)


def test_a_reset_does_not_cut_the_cleaning_short(mega):
    with mega(2) as board, attached(board.link) as rig:
        rig.begin(Durations(0, 1000, 4))
        wait_until(lambda: board.phase is Phase.TEST)
        board.reboot()
        assert "rebooted" in rig.end()[1]
        rig.ready()
        wait_until(lambda: board.flows[-2:] == [Phase.CLEAN, None])
        assert rig.run(Durations(0, 0, 0))[1] is None


def test_the_daemon_measures_with_the_sketch_and_leaves_it_on_clean_air(mega, tmp_path):
    (config := tmp_path / "enose.toml").write_text("[cycle]\nbaseline_s = 2\ntest_s = 4\nclean_s = 1\n")
    with mega(2) as board:
        with as_process(tmp_path / "data", board.link, "--config", config) as daemon:
            run = daemon.ready().client.measure("training", "tea")
            daemon.ready().client.start("sample")
            wait_until(lambda: board.flows.count(Phase.TEST) == 2)
        wait_until(lambda: board.phase is None)
    resistances = 5000 / EXPOSED_MV - 1, 5000 / CLEAN_MV - 1
    expected = np.where(np.arange(32) < 28, np.divide(*resistances) - 1, (EXPOSED_MV - CLEAN_MV) / 5000)
    assert (run["state"], run["flags"], run["sensors"][0]) == ("done", [], "TGS800")
    # One step of the converter is 5 mV.
    np.testing.assert_allclose(run["features"], expected, atol=0.006)
    assert board.flows[-3:] == [Phase.TEST, Phase.CLEAN, None]
