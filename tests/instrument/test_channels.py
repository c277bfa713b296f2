"""Dividers, conditions and error codes, between a board and its recording."""

from dataclasses import replace

import numpy as np
import pytest
from support.rig import attached, wait_until

from enose_daemon.features import extract
from enose_daemon.instrument import DividerSettings, NotConnected
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.dividers import Divider
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Board, Channel, Decoder, Durations, Encoder, Frame, Phase, Sensor, seal

VOLTS = Board("b", (Sensor("a", "resistive", "V", 3.3), Sensor("b", "resistive", "V", 3.3), Sensor("c", "signal")))


@pytest.mark.parametrize(
    ("words", "sensor"),
    [
        (b"a resistive V 3.3", Sensor("a", "resistive", "V", 3.3)),
        (b"a resistive V 3.3 5 supply", Sensor("a", "resistive", "V", 3.3, 5)),
        (b"a resistive V 3.3 - ground", Sensor("a", "resistive", "V", 3.3, None, "ground")),
        (b"rh condition %25RH -", Sensor("rh", "condition", "%RH")),
    ],
)
def test_a_board_states_its_channels_and_leaves_out_the_usual_divider(words, sensor):
    line = seal(b"1 0 SENSOR 0 " + words)
    assert Decoder().feed(line) == [(0, Channel(0, sensor))]
    assert Encoder().encode(Channel(0, sensor)).count(b" ") == line.count(b" ")


@pytest.mark.parametrize("divider", [b"5", b"0 supply", b"5 top", b"5 ground 1"])
def test_a_divider_that_is_stated_wrongly_is_not_read(divider):
    assert Decoder().feed(seal(b"1 0 SENSOR 0 a resistive V 3.3 " + divider)) == []


def test_the_settings_stand_above_the_board_and_a_sensors_own_above_the_rest():
    a, b, c = DividerSettings(5, sensors={"b": Divider(side="ground")}).describe(VOLTS).sensors
    assert (a.supply, a.side, b.supply, b.side, c) == (5, "supply", 5, "ground", VOLTS.sensors[2])
    assert DividerSettings(3.3, "supply").describe(VOLTS) == VOLTS


def test_dividers_that_cannot_be_meant_for_the_board_are_not_passed_over():
    with pytest.raises(NotConnected, match="sensor c, which"):
        DividerSettings(sensors={"c": Divider(5)}).describe(VOLTS)
    with pytest.raises(NotConnected, match="what supplies it"):
        DividerSettings(side="ground").describe(replace(VOLTS, sensors=(Sensor("a"),)))


def test_conditions_are_recorded_beside_the_sensors_and_humidity_moves_those(tmp_path):
    source = Synthetic(sensors=4, conditions=True)
    source.set_room(humidity=80)
    with Simulator(tmp_path / "board", source) as simulator, attached(simulator.link) as rig:
        recording, _ = rig.run(Durations())
        assert [sensor.kind for sensor in wait_until(lambda: rig.status().board).sensors[4:]] == ["condition"] * 3
    np.testing.assert_allclose(recording.readings[:, 4:].mean(axis=0), [22, 80, 1013], atol=0.1)
    dry = Synthetic(sensors=4).record()
    assert np.array_equal(Synthetic(sensors=4, conditions=True).record().readings[:, :4], dry.readings)
    assert (extract(recording).values > extract(dry).values + 0.01).all()
    assert (extract(recording).baseline < extract(dry).baseline).all()


def test_an_error_code_is_a_missing_value_but_a_stated_full_scale_is_a_reading():
    cycle = ActiveCycle((Sensor("a"), Sensor("b", full_scale=65535), Sensor("c", full_scale=1023)), Durations())
    rows = [[-1, 28000, 500], [31000, 28010, 501], [65535, 65535, -200], [31020, 27990, 499]]
    for second, readings in enumerate(rows):
        cycle.add([Frame(1, Phase(second > 0), second, readings)])
    so_far = cycle.recording
    cycle.finish_test(0)
    np.testing.assert_equal(so_far.readings[[0, 2]], [rows[0], [np.nan, 65535, np.nan]])
    np.testing.assert_equal(cycle.recording.readings[0], [np.nan, 28000, 500])
