"""The unit, the udev rule and the example configuration, and what the daemon tells systemd."""

import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from support.daemon import in_process
from support.rig import wait_until

from benchmarks.pi import pi_in
from enose_daemon.api import server
from enose_daemon.instrument import LineSettings
from enose_daemon.lab.acquisition import engine
from enose_daemon.lab.settings import CycleSettings, Mqtt, Settings, settings_from

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = (DEPLOY / "enose.service").read_text()
KEYS = dict(re.findall(r"^(\w+)=(.*)$", UNIT, re.MULTILINE))
EXAMPLE = (DEPLOY / "enose.toml").read_text()


@pytest.fixture
def analyze(need, tmp_path):
    need(shutil.which("systemd-analyze"), "systemd-analyze is not installed")

    def run(*command, more=""):
        unit = UNIT.replace(KEYS["ExecStart"].split()[0], sys.executable).replace("[Install]", f"{more}\n[Install]")
        (path := tmp_path / "enose.service").write_text(unit)
        return subprocess.run(["systemd-analyze", *command, path], capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def pi(tmp_path):
    with pi_in(tmp_path) as pi:
        yield pi


def system_calls(group):
    listing = subprocess.run(["systemd-analyze", "syscall-filter", group], capture_output=True, text=True, check=True)
    names = re.findall(r"^ +([@\w-]+)$", listing.stdout, re.MULTILINE)
    return {call for name in names for call in (system_calls(name) if name.startswith("@") else [name])}


@pytest.mark.parametrize(("mistake", "passes"), [("", True), ("WatchdogSecs=60", False), ("Restart=often", False)])
def test_systemd_accepts_the_unit_and_would_notice_a_mistake(analyze, mistake, passes):
    verdict = analyze("verify", "--recursive-errors=no", "--man=no", more=mistake)
    assert (verdict.returncode == 0) == passes, verdict.stderr


@pytest.mark.parametrize(("mistake", "passes"), [("", True), ("User=root\nSystemCallFilter=", False)])
def test_the_unit_is_hardened(analyze, mistake, passes):
    assert (analyze("security", "--offline=true", "--threshold=25", more=mistake).returncode == 0) == passes


@pytest.mark.parametrize("mistake", ["", "PrivateDevices=yes", "DevicePolicy=closed", "ProtectClock=yes"])
def test_the_hardening_leaves_the_serial_port_within_reach(analyze, mistake):
    findings = json.loads(analyze("security", "--offline=true", "--json=short", more=mistake).stdout)
    barriers = ("PrivateDevices=", "DeviceAllow=", "ProtectClock=", "PrivateUsers=")
    assert any(each["set"] for each in findings if each["name"] in barriers) == bool(mistake)
    assert KEYS["SupplementaryGroups"] == re.search(r'GROUP="(\w+)"', (DEPLOY / "70-enose.rules").read_text())[1]


def test_a_days_work_stays_within_the_units_system_calls_sockets_and_folders(pi, need, tmp_path):
    need(shutil.which("strace") and shutil.which("systemd-analyze"), "strace or systemd-analyze is not installed")
    pi.launcher = ["strace", "--follow-forks", "--daemonize", "--output", tmp_path / "trace", *pi.launcher]
    pi.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    pi.start()
    pi.ready()
    pi.train(["beer", "pu'erh tea"])
    pi.measure("pu'erh tea", "reference")
    pi.client.calibrate(force=True)
    for route in ("/backup", "/metrics", "/exports/recordings.zip"):
        pi.client.download(route, tmp_path / "download")
    pi.client.upload("/imports", tmp_path / "download", name="recordings.zip")
    pi.stop()
    trace = (tmp_path / "trace").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.MULTILINE))
    assert {"ioctl", "flock"} < calls
    assert calls - system_calls(KEYS["SystemCallFilter"]) == set()
    assert set(re.findall(r"\bsocket(?:pair)?\((AF_\w+)", trace)) <= set(KEYS["RestrictAddressFamilies"].split())
    written = set(re.findall(r'openat\(AT_FDCWD, "([^"]+)", O_(?:WRONLY|RDWR)', trace))
    assert str(pi.data / "enose.db") in written
    assert {path for path in written if not path.startswith((str(pi.data), str(pi.simulator.link), "/dev/"))} == set()


def test_the_daemon_says_when_it_is_ready_alive_and_stopping(pi):
    pi.start()
    assert pi.client.health()["storage"] == "ok"
    for _ in range(2):
        pi.notified("WATCHDOG=1")
    pi.process.terminate()
    pi.notified("STOPPING=1")
    assert (KEYS["Type"], pi.process.wait(60)) == ("notify", 0)
    assert int(KEYS["WatchdogSec"]) >= 10 * server.WATCHDOG_EVERY_S


def test_a_hung_recorder_stops_the_watchdogs_food(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "WATCHDOG_EVERY_S", 1)
    monkeypatch.setattr(engine, "HUNG_S", 0.01)
    told, gate = [], threading.Event()
    monkeypatch.setattr(server, "notify_systemd", told.append)
    with in_process(tmp_path / "data") as served:
        served.station.engine._recorder.submit(gate.wait)
        responsive, asked = served.station.engine.responsive, []
        wait_until(lambda: not responsive())
        monkeypatch.setattr(served.station.engine, "responsive", lambda: asked.append(len(told)) or responsive())
        wait_until(lambda: len(asked) > 1)
        assert asked[0] == asked[1]
        gate.set()
        wait_until(lambda: len(told) > asked[0])


@pytest.mark.parametrize("fault", ["wrong key", "no configuration", "damaged database", "folder is a file"])
def test_what_only_a_person_can_mend_is_not_restarted_and_shows_in_the_status(pi, fault):
    if fault == "wrong key":
        pi.config.write_text("serail = 'auto'")
    elif fault == "no configuration":
        pi.config.unlink()
    elif fault == "folder is a file":
        pi.data.touch()
    else:
        pi.data.mkdir()
        (pi.data / "enose.db").write_text("not what it was" * 100)
    pi.launch()
    assert pi.notified("STATUS=").removeprefix("STATUS=") in pi.log.read_text()
    assert pi.process.wait(60) == int(KEYS["RestartPreventExitStatus"])
    pi.require_no_crash()


def test_a_busy_http_port_is_worth_a_restart(pi):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        pi.launch("--http-port", str(taken.getsockname()[1]))
        assert "Cannot listen" in pi.notified("STATUS=")
        assert pi.process.wait(60) not in (0, int(KEYS["RestartPreventExitStatus"]))


def test_the_journal_gets_a_priority_on_each_line_and_nothing_for_polling(pi):
    pi.log.touch()
    pi.environment["JOURNAL_STREAM"] = f"{pi.log.stat().st_dev}:{pi.log.stat().st_ino}"
    pi.start()
    pi.ready()
    pi.simulator.unplug()
    wait_until(lambda: "is missing" in pi.client.health()["instrument"])
    pi.stop()
    lines = pi.log.read_text().splitlines()
    assert {line[:3] for line in lines} == {"<6>", "<4>"}
    assert len(lines) < 8


def test_the_udev_rule_is_well_formed_and_its_jumps_land():
    rules = [line for line in (DEPLOY / "70-enose.rules").read_text().splitlines() if line and line[0] != "#"]
    test = r'(ACTION|SUBSYSTEM|ATTRS\{id(Vendor|Product)\})[=!]="[^"]+"'
    action = r'((ENV\{\w+\}|GROUP|MODE|GOTO|LABEL)=|SYMLINK\+=)"[^"]+"'
    for number, rule in enumerate(rules):
        assert re.fullmatch(f"({test}, )*{action}(, {action})*", rule)
        for label in re.findall(r'GOTO=("\w+")', rule):
            assert f"LABEL={label}" in rules[number:]


def test_the_example_configuration_shows_every_key_and_the_true_defaults():
    shown = tomllib.loads(re.sub(r"^#(?=\S)", "", EXAMPLE, flags=re.MULTILINE))
    for table, section in {"": Settings, "cycle": CycleSettings, "mqtt": Mqtt, "lines": LineSettings}.items():
        assert shown.get(table, shown).keys() == section.__annotations__.keys()
    with pytest.raises(ValueError, match="a token needs"):
        settings_from(shown)
    examples = settings_from(shown | {"token": None})
    as_shipped = settings_from(tomllib.loads(EXAMPLE))
    assert examples.model_copy(update={"mqtt": None, "lines": None, "dividers": None}) == as_shipped
    assert as_shipped == Settings(data=f"/var/lib/{KEYS['StateDirectory']}")
