import json
import subprocess
import sys

import pytest
from support.daemon import TEA, enose
from support.labs import hold

from enose_daemon.cli import main
from enose_daemon.simulator import BEVERAGES


def test_a_day_at_the_bench(trained, command):
    assert "balanced accuracy" in command("train", "--reference", TEA)
    trained.simulator.source.present(TEA, 0.25)
    assert "calibrated on 2 runs of pu'erh tea" in command("calibrate", "--collect", 2)
    trained.simulator.source.present("wine", 0.25)
    run = command("run", "--json")
    assert (run["state"], run["answer"]["label"]) == ("done", "wine")
    assert command("predict").startswith("wine, confidence")
    assert command("predict", f"--features={','.join(map(str, run['features']))}", "--json")["label"] == "wine"
    assert command("label", run["id"], "wine", "--note", "red", "--json")["note"] == "red"
    assert "wine" in command("runs", "--search", "red")
    assert "11 of 12 questions left" in command("questions")
    assert "connected" in command("status")
    assert [each["in_force"] for each in command("models", "--activate", 1, "--json")["items"]] == [False, False, True]
    assert "(new)" in command("array", "--replaced", run["sensors"][0])
    assert command("array", "--origin", ",".join(run["sensors"][::-1]), "--json")["origin"] == list(range(31, -1, -1))


def test_a_run_shows_each_phase_as_it_comes(trained, capsys):
    trained.simulator.speed = 150
    assert main(["run", "--label", "beer", "--url", trained.url]) == 0
    assert capsys.readouterr().err.splitlines()[:2] == ["Run 64: baseline", "Run 64: test"]


def test_refusals_and_failures_are_one_line_and_exit_1(trained, command):
    assert command("train", "--reference", "cola", code=1).startswith("enose: No training run is labelled 'cola'")
    trained.simulator.source.present("liquor", 1.0)
    assert "--force" in command("calibrate", "--collect", 2, code=1)
    assert "Overruled" in command("calibrate", "--force")
    trained.simulator.at(100, trained.simulator.reboot)
    assert command("run", "--json", code=1)["state"] == "failed"
    hold(trained.ready(), 10)
    assert "has started" in command("run", "--no-wait")
    assert "cancelled" in command("cancel")


def test_files_and_models_go_out_and_come_in_with_no_daemon(trained_folder, command):
    command("export", "recordings", trained_folder / "out")
    command("export", "model", trained_folder / "model.json")
    assert "in the way" in command("export", "recordings", trained_folder / "out", code=1)
    assert "own database" in command("export", "runs", trained_folder / "data" / "enose.db", code=1)
    (trained_folder / "data").rename(trained_folder / "old")
    assert "holds no runs" in command("status", code=1)
    assert len(command("import", trained_folder / "out", "--dry-run", "--json")["runs"]) == 63
    assert not (trained_folder / "data").exists()
    assert [command("import", trained_folder / "out", "--json")["added"] for _ in range(2)] == [63, 0]
    assert command("train", "--json")["classes"] == sorted(BEVERAGES)
    assert command("predict", "--run", 1, "--json")["label"] == "beer"
    assert command("models", "--import", trained_folder / "model.json", "--json")["items"][0]["kind"] == "import"
    assert "No daemon is running" in command("run", code=1)


def test_an_import_reaches_the_running_daemon(boardless, command, tmp_path):
    (table := tmp_path / "table.csv").write_text("label,a,b\n\x1b[2Jx,1,2\ny,3,4\n")
    assert "\x1b" not in command("import", table)
    assert [run["source"].partition("#")[0] for run in boardless.client.runs()] == ["table.csv"] * 2


def test_four_drinks_import_with_one_command_and_are_told_apart(real_data, command):
    command("import", real_data / "four-drinks")
    default = command("evaluate", "--leave-out", "runs", "--json")["methods"][0]
    assert default["answers"] == 37
    assert default["right"] >= 29


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("http-port = 9", "unknown key http-port (is it http_port?)"),
        ("[cycle]\ntest = 9", "unknown key cycle.test (is it cycle.test_s?)"),
        ("[lines]\ncolumns = ['a']\ncolums = 1", "unknown key lines.colums"),
        ("[cycle]\ntest_s = nan", "cycle.test_s"),
        ("method = 'magic'", "method: choose from"),
        ("token = 'hunter2'", "16 or more"),
        ("serial = ", "line 1"),
    ],
)
def test_a_wrong_configuration_is_named_and_starts_nothing(tmp_path, text, cause):
    (config := tmp_path / "enose.toml").write_text(text + "\n")
    done = enose("serve", "--config", config, "--data", tmp_path / "data", "--serial", "none", timeout=60)
    assert done.returncode != 0
    assert cause in done.stderr
    assert "hunter2" not in done.stderr
    assert not (tmp_path / "data").exists()


def test_a_configuration_saved_by_notepad_reads_and_its_data_folder_is_beside_it(trained_folder, capsys):
    (config := trained_folder / "enose.toml").write_bytes(b'\xef\xbb\xbfdata = "data"\r\nhttp_port = 0\r\n')
    assert main(["status", "--config", str(config), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["model"]["model_id"] == 1


def test_the_light_commands_load_no_heavy_library(trained):
    script = "import sys; from enose_daemon.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "status", "--url", trained.url], capture_output=True, check=True
    )
    assert b"connected" in done.stdout
    assert not {b"numpy", b"pydantic", b"fastapi", b"sqlalchemy"} & set(done.stdout.split())


def test_a_configured_folder_is_never_mistaken_for_the_daemon_on_its_port(boardless, tmp_path):
    (config := tmp_path / "b.toml").write_text(f"data = 'other'\nhttp_port = {boardless.url.rpartition(':')[2]}\n")
    (table := tmp_path / "table.csv").write_text("label,a,b\nx,1,2\ny,3,4\n")
    assert main(["import", str(table), "--config", str(config)]) == 0
    assert (boardless.get("/runs")["items"], (tmp_path / "other" / "enose.db").exists()) == ([], True)
