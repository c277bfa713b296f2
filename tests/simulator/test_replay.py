import csv

import numpy as np
import pytest
from support.rig import attached

from enose_daemon.simulator import Replay, Simulator
from firmware_protocol import Durations, Phase, Sensor

RUN = "t_s,phase,MQ 3,µ@*\n0.1,baseline,1e-7,{0}\n0.30000000000000004,baseline,151.449,2\n7,test,-3,0.1\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sensors.csv").write_text("name,kind,unit,full_scale\nMQ 3,resistive,kΩ,\nµ@*,signal,V,3.3\n")
    (tmp_path / "runs.csv").write_text("file,label,group\n0.csv,tea,\n1.csv,beer,\n2.csv,,\n")
    for row in range(3):
        (tmp_path / f"{row}.csv").write_text(RUN.format(row))
    return tmp_path


def test_names_times_and_readings_arrive_exactly_whatever_durations_are_asked(folder):
    with Simulator(folder / "board", Replay(folder), None) as simulator, attached(simulator.link) as rig:
        recording, failure = rig.run(Durations(1, 1000, 1000))
    assert (failure, recording.sensors) == (
        None,
        (Sensor("MQ 3", "resistive", "kΩ"), Sensor("µ@*", "signal", "V", 3.3)),
    )
    assert recording.seconds.tolist() == [0.1, 0.30000000000000004, 7]
    assert recording.phases.tolist() == [0, 0, 1]
    assert recording.readings.tolist() == [[1e-7, 0], [151.449, 2], [-3, 0.1]]


def test_the_position_survives_new_hosts_and_a_run_past_the_last_row_fails_clearly(folder):
    with Simulator(folder / "board", Replay(folder), None) as simulator:
        for row in range(3):
            with attached(simulator.link) as rig:
                assert rig.run(Durations())[0].readings[0, 1] == row
        with attached(simulator.link) as rig:
            assert "all 3 rows of runs.csv have been played" in rig.run(Durations())[1]
            assert rig.tests == []


def test_a_damaged_file_fails_its_own_run_only(folder):
    (folder / "1.csv").write_text("t_s,phase\nrubbish\n")
    with Simulator(folder / "board", Replay(folder), None) as simulator, attached(simulator.link) as rig:
        assert [rig.run(Durations())[1] is None for _ in range(3)] == [True, False, True]


@pytest.mark.parametrize("name", ["wine", "beverages"])
def test_real_recordings_arrive_as_their_files_have_them(real_data, tmp_path, name):
    replay = Replay(real_data / name)
    assert len(replay.entries) >= 10
    with Simulator(tmp_path / "board", replay, None) as simulator, attached(simulator.link) as rig:
        for entry in replay.entries[:10]:
            recording, failure = rig.run(Durations())
            _, *rows = csv.reader((real_data / name / entry.file).read_text().splitlines())
            expected = [[float(t), Phase[phase.upper()], *map(float, values)] for t, phase, *values in rows]
            assert failure is None
            assert np.array_equal(np.column_stack([recording.seconds, recording.phases, recording.readings]), expected)
