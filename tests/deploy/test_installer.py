"""The installer and the bundle, for real, under a prefix. They fetch packages with pip."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.labs import hold
from support.migrations import add_migration
from support.rig import wait_until

from enose_daemon.client import Client
from enose_daemon.simulator import Simulator, Synthetic

CHECKOUT = Path(__file__).parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"
THIS_MACHINE = ("/etc/passwd", "/etc/group", "/etc/enose", "/etc/systemd/system", "/opt/enose", "/var/lib/enose")

downloads = pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads every dependency: set CI=true to run it")


def copy_of_the_checkout(into):
    for folder in ("deploy", "enose_daemon", "firmware_protocol", "migrations"):
        shutil.copytree(CHECKOUT / folder, into / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in filter(Path.is_file, CHECKOUT.glob("[!.]*")):
        shutil.copy(file, into)
    return into


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def bundle(source, folder, *target):
    command, environment = [source / "deploy/bundle.sh", folder, *target], os.environ | {"PYTHON": sys.executable}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def stamps():
    return [path.exists() and path.stat().st_ctime_ns for path in map(Path, THIS_MACHINE)]


class Machine:
    def __init__(self, prefix, simulator):
        self.prefix, self.simulator, self.config = prefix, simulator, prefix / "etc/enose/enose.toml"
        (stand_in := prefix / "systemctl").write_text(
            f'#!/bin/sh\nexec {sys.executable} {Path(__file__).with_name("systemctl.py")} "$@"'
        )
        stand_in.chmod(0o755)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.environment |= {"SYSTEMCTL": str(stand_in), "PREFIX": str(prefix), "BOARD": str(simulator.link)}
        # Compiling scipy's modules would be most of this test's time.
        self.environment["PIP_NO_COMPILE"] = "false"

    def begin(self, folder):
        command = [folder / "install.sh", "--prefix", self.prefix]
        return subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def install(self, folder, status=0):
        with self.begin(folder) as installer:
            output = installer.stdout.read()
        assert installer.returncode == status, output
        return output

    def daemon(self):
        client = Client((self.prefix / "var/lib/enose/enose.lock").read_text())
        wait_until(lambda: client.health()["instrument"] == "connected")
        return client

    def state(self):
        releases = [path.name for path in (self.prefix / "opt/enose/releases").iterdir()]
        unit = (self.prefix / "etc/systemd/system/enose.service").read_text()
        return releases, unit, self.config.read_text(), self.daemon().health(), list(self.daemon().runs())


@pytest.fixture
def machine(need):
    need(os.geteuid() == 0 and shutil.which("systemd-sysusers"), "the installer needs root and systemd's tools")
    usable = [SYSTEM_PYTHON, "-c", "import ensurepip, tomllib"]
    need(Path(SYSTEM_PYTHON).exists() and not subprocess.run(usable, check=False).returncode, "needs python3-venv")
    before = stamps()
    # pytest's own folders are closed to the daemon's user.
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), Synthetic()) as simulator:
        Path(folder).chmod(0o755)
        simulator.link.chmod(0o666)
        machine = Machine(Path(folder), simulator)
        try:
            yield machine
        finally:
            subprocess.run([machine.environment["SYSTEMCTL"], "stop"], env=machine.environment, check=True)
    assert stamps() == before


@downloads
@pytest.mark.timeout(1200)
def test_installing_twice_failing_to_upgrade_and_upgrading_keep_the_settings_and_the_runs(machine, tmp_path):
    source, prefix = copy_of_the_checkout(tmp_path / "source"), machine.prefix
    machine.install(source / "deploy")
    assert (prefix / "etc/systemd/system/multi-user.target.wants/enose.service").is_symlink()
    assert (prefix / "etc/udev/rules.d/70-enose.rules").exists()
    owner = (prefix / "var/lib/enose/enose.db").stat()
    assert owner.st_uid != 0
    assert (machine.config.stat().st_gid, machine.config.stat().st_mode & 0o777) == (owner.st_gid, 0o640)
    change(machine.config, "#questions = 12", "questions = 5")

    # Again, while a run is going on.
    hold(machine, 200)
    run = machine.daemon().start()
    with machine.begin(source / "deploy") as installer:
        assert any("Waiting for the run" in line for line in installer.stdout)
        machine.simulator.speed = None
        assert "is installed" in installer.stdout.read()
    assert machine.daemon().run(run["id"])["state"] == "done"
    assert machine.daemon().call("GET", "/questions")["budget"] == 5
    before = machine.state()
    assert len(before[0]) == 1

    # A later version, brought as a bundle to a Pi with no network.
    change(source / "pyproject.toml", f'version = "{before[3]["version"]}"', 'version = "99.0"')
    change(source / "deploy/enose.service", "RestartSec=10", "RestartSec=11")
    add_migration(source / "migrations", "    op.add_column('runs', sa.Column('humidity', sa.Float))")
    change(serve := source / "enose_daemon/cli/serve.py", 'log.info("Serving', 'os.abort(); log.info("Serving')
    python = subprocess.check_output([SYSTEM_PYTHON, "-V"], text=True).split()[1]
    crashing, sound = tmp_path / "crashing", tmp_path / "sound"
    bundle(source, crashing, python, platform.machine()).check_returncode()
    change(serve, "os.abort(); ", "")
    bundle(source, sound, python, platform.machine()).check_returncode()

    assert "the previous one is running again" in machine.install(crashing, status=1)
    assert machine.state() == before
    (crashing / "enose-99.0-py3-none-any.whl").write_text("a copy that was broken off")
    assert "Nothing was changed" in machine.install(crashing, status=1)
    assert machine.state() == before
    change(machine.config, "questions = 5", "question = 5")
    assert "unknown key question" in machine.install(sound, status=1)
    change(machine.config, "question = 5", "questions = 5")
    assert machine.state() == before

    machine.install(sound)
    releases, unit, settings, health, runs = machine.state()
    assert (len(releases), health["version"], settings, runs) == (1, "99.0", before[2], before[4])
    assert "RestartSec=11" in unit
    assert subprocess.check_output([prefix / "usr/local/bin/enose", "--version"], text=True) == "enose 99.0\n"


@downloads
@pytest.mark.parametrize(("architecture", "complete"), [("aarch64", True), ("armv7l", False)])
def test_every_dependency_has_a_wheel_for_a_64_bit_pi_and_a_missing_one_would_show(tmp_path, architecture, complete):
    done = bundle(CHECKOUT, folder := tmp_path / "bundle", "3.11", architecture)
    assert (done.returncode == 0, folder.exists()) == (complete, complete), done.stderr
    assert complete or re.search("No matching distribution|ResolutionImpossible", done.stderr)
    assert all(wheel.name.endswith(("any.whl", "aarch64.whl")) for wheel in folder.glob("*.whl"))
    assert bool(list(folder.glob("pydantic_core-*"))) == complete


def test_shellcheck_passes_the_scripts(need):
    need(shutil.which("shellcheck"), "shellcheck is not installed")
    subprocess.run(["shellcheck", *CHECKOUT.glob("deploy/*.sh")], check=True)
