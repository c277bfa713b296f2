import json
import os
import subprocess
import tomllib
from argparse import Namespace
from contextlib import suppress

import pytest
from support.daemon import ENOSE, as_process, enose
from support.rig import attached, wait_until

from enose_daemon.cli import doctor
from enose_daemon.instrument import LineSettings, diagnosis, port
from enose_daemon.simulator import SHAPES, Simulator, Synthetic
from firmware_protocol import Durations, gas_sensors


@pytest.fixture
def consult(capsys):
    def run(serial, seconds=1, as_json=False):
        code = doctor.run(Namespace(serial=str(serial), baud=115200, seconds=seconds, json=as_json))
        return code, capsys.readouterr().out

    return run


def test_a_board_that_speaks_the_protocol_is_described(simulator, consult):
    code, printed = consult(simulator.link, seconds=30, as_json=True)
    [found] = json.loads(printed)["ports"]
    assert (code, found["board"]["model"], len(found["board"]["sensors"]), found["toml"]) == (0, "SIM-32", 32, None)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_settings_printed_for_each_shape_of_line_connect_the_board(tmp_path, consult, shape):
    with Simulator(tmp_path / "board", Synthetic(sensors=4), 1000) as simulator:
        simulator.print_only(shape)
        code, printed = consult(simulator.link, seconds=30)
        settings = LineSettings(**tomllib.loads(printed[printed.index("[lines]") :])["lines"])
        with attached(simulator.link, lines=settings) as rig:
            assert (code, len(gas_sensors(wait_until(lambda: rig.status().board).sensors))) == (0, 4)


def test_a_port_in_use_is_reported_and_its_run_is_not_disturbed(simulator, rig, hold, consult):
    hold(200)
    rig.begin(Durations())
    wait_until(lambda: simulator.speed)
    code, printed = consult(simulator.link)
    simulator.speed = None
    recording, failure = rig.end()
    assert (code, "is busy" in printed, failure, len(recording)) == (1, True, None, 960)


def test_a_silent_board_and_a_missing_one_are_told_apart(simulator, tmp_path, consult):
    simulator.mute()
    assert "is silent" in consult(simulator.link, seconds=0.2)[1]
    assert "is missing" in consult(tmp_path / "none")[1]


def test_garbled_lines_point_to_the_baud_rate_and_cannot_drive_the_terminal(simulator, consult, monkeypatch):
    simulator.mute()
    monkeypatch.setattr(port.Port, "read", lambda *_: b"\xf8\x80\x1b[2J\xfe\n")
    code, printed = consult(simulator.link, seconds=30)
    assert (code, "--baud" in printed, "\x1b" in printed) == (1, True, False)


def test_with_no_usb_port_it_says_so(consult, monkeypatch):
    monkeypatch.setattr(port, "comports", list)
    assert consult("auto") == (1, port.NO_PORT + "\n")


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_an_impossible_time_to_listen_is_refused(consult, tmp_path, seconds):
    with pytest.raises(ValueError, match="--seconds"):
        consult(tmp_path / "none", seconds)


def test_the_daemon_runs_a_print_only_board_on_what_the_doctor_proposed(tmp_path):
    with Simulator(tmp_path / "board", Synthetic(sensors=3), 300) as simulator:
        simulator.print_only("header")
        [found] = json.loads(enose("doctor", "--serial", simulator.link, "--json").stdout)["ports"]
        (config := tmp_path / "enose.toml").write_text(found["toml"] + "\n[cycle]\nbaseline_s = 0.3\ntest_s = 2\n")
        with as_process(tmp_path / "data", simulator.link, "--config", config) as daemon:
            started = daemon.ready().client.start("sample")
            wait_until(lambda: "Present" in (daemon.get("/status")["prompt"] or ""))
            simulator.expose()
            run = daemon.get(f"/runs/{started['id']}", wait=30)
    assert (run["state"], run["sensors"]) == ("done", ["TGS800", "TGS813", "TGS816"])
    # With no full scale the counts are taken as signals, and they rise by thousands. No ratio is made up.
    assert min(run["features"]) > 1000
    assert "full_scale" in found["questions"][0]


def test_at_a_terminal_it_asks_for_the_wiring_and_proposes_the_dividers(tmp_path):
    ours, theirs = os.openpty()
    with Simulator(tmp_path / "board", Synthetic(sensors=3), 1000) as simulator:
        simulator.print_only("pairs")
        os.write(ours, b"d\nmany\n4095\n3,3 V\n5\ng\n")
        subprocess.run(
            [*ENOSE, "doctor", "--serial", simulator.link], stdin=theirs, stdout=theirs, check=True, timeout=60
        )
    os.close(theirs)
    printed = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            printed += piece
    tables = tomllib.loads(printed[printed.index(b"[lines]") :].decode())
    assert (tables["lines"]["full_scale"], "raw" in tables["lines"]) == (4095, False)
    assert tables["dividers"] == {"supply": pytest.approx(4095 * 5 / 3.3, abs=0.01), "side": "ground"}


def test_a_board_that_does_not_reset_is_greeted_once_no_bootloader_can_be_listening(tmp_path, consult):
    with Simulator(tmp_path / "board", Synthetic(), 1, resets_on_open=False) as simulator:
        wait_until(lambda: simulator._cable and not simulator._cable.delivered())
        code, printed = consult(simulator.link, seconds=0.1)
    assert (code, "32 sensors" in printed, printed.count("Question:")) == (0, True, 2)


@pytest.mark.parametrize(
    ("by_id", "kind"), [("usb-Arduino_0042_8573-if00", "by-id"), ("usb-1a86_USB_Serial-if00", "by-path")]
)
def test_a_chip_with_no_serial_number_is_named_by_its_socket(tmp_path, monkeypatch, by_id, kind):
    monkeypatch.setattr(diagnosis, "SERIAL_LINKS", tmp_path)
    for link in (tmp_path / "by-id" / by_id, tmp_path / "by-path" / "usb-0:1.2"):
        link.parent.mkdir()
        link.symlink_to(tmp_path / "ttyUSB0")
    assert diagnosis.steady_name(str(tmp_path / "ttyUSB0")).startswith(str(tmp_path / kind))
