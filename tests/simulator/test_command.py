import signal
import subprocess
from contextlib import contextmanager

import pytest
from support.daemon import ENOSE
from support.rig import PATIENCE_S, attached, wait_until

from enose_daemon.cli.simulate import HELP, obey
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations

SHORT = Durations(5, 5, 5)


@contextmanager
def simulating(link, stdin=subprocess.DEVNULL):
    command = [*ENOSE, "simulate", "--link", link, "--speed", "max"]
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert str(link) in process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_runs_with_no_input_says_what_it_smelled_and_removes_its_link_when_stopped(tmp_path, stop):
    with simulating(tmp_path / "board") as process, attached(tmp_path / "board") as rig:
        assert rig.run(SHORT)[1] is None
        assert process.stdout.readline() == "Run: beer at 14%\n"
        process.send_signal(stop)
        assert (process.wait(PATIENCE_S), list(tmp_path.iterdir())) == (0, [])


def test_typed_commands_take_effect_and_a_closed_output_stops_nothing(tmp_path):
    with simulating(tmp_path / "board", subprocess.PIPE) as process, attached(tmp_path / "board") as rig:
        print("present green tea 0.5", file=process.stdin, flush=True)
        assert process.stdout.readline() == "Done\n"
        rig.run(SHORT)
        assert process.stdout.readline() == "Run: green tea at 50%\n"
        process.stdout.close()
        assert rig.run(SHORT)[1] is None


def test_the_link_of_a_killed_simulator_is_replaced(tmp_path):
    with simulating(tmp_path / "board"):
        wait_until((tmp_path / "board").is_symlink)
    with Simulator(tmp_path / "board", Synthetic(), None) as simulator, attached(simulator.link) as rig:
        assert rig.run(SHORT)[1] is None


@pytest.mark.parametrize("name", ["notes", "link"])
def test_a_file_or_a_link_to_one_is_never_replaced(tmp_path, name):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "notes")
    with pytest.raises(FileExistsError), Simulator(tmp_path / name, Synthetic(), None):
        pass
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    "line", ["present mead", "present", "age x", "kill 32", "drop -1", "noise 2", "print csv", "expose"]
)
def test_a_mistaken_command_says_why(tmp_path, line):
    assert obey(Simulator(tmp_path / "board", Synthetic(), None), line).startswith("Not done: ")


def test_an_unknown_command_gets_the_list(tmp_path):
    assert obey(Simulator(tmp_path / "board", Synthetic(), None), "dance") == HELP
