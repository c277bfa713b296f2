"""The short forms of the commands in docs/reliability.md. Each raises if what it guards does not hold."""

import shutil
import subprocess
import sys

import pytest

from benchmarks import api_fuzz, full_disk, kills, pi, year


def faulty(monkeypatch, fault):
    """The daemons of this test run `fault` first."""
    script = f"import sys\nfrom enose_daemon.cli import main\n{fault}\nsys.exit(main())"
    monkeypatch.setattr(pi.Pi, "launcher", [sys.executable, "-c", script])


def test_kills_lose_nothing_that_was_acknowledged(tmp_path):
    figures = kills.kills(tmp_path, 5)
    assert min(figures[f"{kind} kept"] for kind in ("runs", "labels", "models", "answers")) > 1


def test_the_kills_catch_a_daemon_that_loses_a_label(tmp_path, monkeypatch):
    forget = "UPDATE runs SET label = NULL WHERE purpose = 'sample'"
    faulty(
        monkeypatch,
        "import os, sqlite3\n"
        f"if os.path.exists(path := {str(tmp_path / 'data/enose.db')!r}):\n"
        f"    sqlite3.connect(path, isolation_level=None).execute({forget!r})",
    )
    with pytest.raises(AssertionError, match="the label of run"):
        kills.kills(tmp_path, 1)


def test_a_short_year_loses_no_run_and_leaks_nothing(tmp_path, need):
    need(shutil.which("cc"), "stepping a process's clock needs a C compiler")
    figures = year.year(tmp_path, 240)
    assert figures["runs, none lost"] == 240
    assert all(figures[f"times {fault}"] for fault in year.FAULTS)
    assert figures["disk over raw"] < 1.5


@pytest.mark.parametrize("really", [True, False], ids=["tmpfs", "file-size limit"])
def test_a_full_disk_stores_no_false_run_and_the_daemon_resumes_by_itself(tmp_path, need, really):
    if really:
        probe = ["unshare", "--mount", "mount", "-t", "tmpfs", "enose-test", tmp_path]
        need(shutil.which("unshare") and not subprocess.run(probe, check=False).returncode, "cannot mount a tmpfs")
    assert full_disk.full_disk(tmp_path, 2, really)["times filled, freed and resumed with no restart"] == 2


@pytest.mark.parametrize(("equipped", "phases"), [(True, "coverage,fuzzing"), (False, "fuzzing")])
def test_schemathesis_gets_no_5xx(tmp_path, equipped, phases):
    answers = api_fuzz.fuzz(tmp_path, model=equipped, board=equipped, examples=3, phases=phases)
    assert answers["answers of 2xx"] > 10


def test_schemathesis_catches_a_route_that_crashes(tmp_path, monkeypatch):
    faulty(monkeypatch, "from enose_daemon.lab import health\nhealth.history = None")
    with pytest.raises(AssertionError, match="logged a fault"):
        api_fuzz.fuzz(tmp_path, model=False, board=False, examples=1, phases="fuzzing")
