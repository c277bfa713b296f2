import json
import zipfile

import numpy as np
import pytest
from support.daemon import TEA, bench, enose
from support.smells import smells

from enose_daemon import files
from enose_daemon.cli import main
from enose_daemon.cli.evaluate import stored_runs
from enose_daemon.client import Client
from enose_daemon.evaluation import labelled
from enose_daemon.features import extract
from enose_daemon.simulator.chemistry import EMPTY
from firmware_protocol import Phase


def evaluated(capsys, *arguments):
    assert main(["evaluate", "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def download(tmp_path):
    """Simulated runs, packed as the UCI gas drift set is."""
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for batch in (1, 10, 2):
            lines = [
                f"{1 + n % 3} " + " ".join(f"{column}:{value}" for column, value in enumerate(row, 1))
                for n, row in enumerate(smells(8, batch, batch / 10)[0])
            ]
            archive.writestr(f"Dataset/batch{batch}.dat", "\n".join(lines) + "\n")
    return tmp_path / "download.zip"


def test_a_zip_of_batches_is_replayed_with_batch_10_last(download, capsys):
    found = evaluated(capsys, download, "--methods", "ODCM, fuzzy:no-select", "--change-array", "1-6:8,3-6")
    assert found["parts"] == ["batch2", "batch10"]
    assert [method["method"] for method in found["methods"]] == ["odcm", "fuzzy:no-select"]
    assert "Trained on sensors 1,2,3,4,5,6, then served on sensors 8,3,4,5,6." in found["notes"]


@pytest.mark.parametrize(
    ("study", "shown"),
    [
        ("replay", "Wilcoxon signed-rank test"),
        ("stream", "Test, then train"),
        ("left-out", "Confusion of"),
        ("references", "calibrate with"),
        ("paper", "TUNED ON THE TEST SET"),
    ],
)
def test_tables_go_to_stdout_and_progress_to_stderr(download, capsys, study, shown):
    assert main(["evaluate", str(download), "--study", study]) == 0
    output = capsys.readouterr()
    assert shown in output.out
    assert output.err.startswith("  0% ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--references", "0"], "from 1 to 1000"),
        (["--change-array", "1-4"], "two lists of distinct sensors"),
        (["--change-array", "1,1:2"], "two lists of distinct sensors"),
        (["--change-array", "4-1:2"], "two lists of distinct sensors"),
        (["--reference", "tea"], "Choose from '1', '2', '3'"),
    ],
)
def test_a_wrong_flag_is_explained_without_a_traceback(download, flags, message):
    result = enose("evaluate", download, *flags)
    assert result.returncode
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_without_a_path_the_labs_own_history_is_replayed(tmp_path, capsys):
    with bench(tmp_path) as lab:
        lab.train(["beer", TEA], repeats=1)
        for smell, purpose in [(TEA, "reference"), (TEA, "reference"), ("beer", "sample"), (TEA, "sample")]:
            lab.measure(smell, purpose, label=smell)
        found = evaluated(capsys, "--url", lab.url, "--repeats", 1)
    assert (found["reference"], found["parts"], found["runs"]) == (TEA, ["calibration 1"], 10)
    assert found["methods"][0]["answers"] == 2
    assert found["fingerprint"]


def test_stored_runs_give_the_fingerprints_that_their_files_give(tmp_path):
    with bench(tmp_path) as lab:
        lab.train(["beer", TEA], repeats=1)
        lab.measure(EMPTY, "training", label="beer")
        client = Client(lab.url)
        client.download("/exports/recordings.zip", tmp_path / "runs.zip")
        stored, notes = labelled(stored_runs(client))
        halved = client.call("GET", "/runs/1/fingerprint", exposure_s=client.run(1)["exposure_s"] / 2)["columns"]
    assert "Runs not used (no response): 1." in notes
    exported = files.read([tmp_path / "runs.zip"])
    np.testing.assert_array_equal(stored.x, labelled(exported)[0].x)
    first = exported[0].recording
    assert halved[0]["values"] == extract(first.cut(first.during(Phase.TEST).duration / 2)).values.tolist()


def test_the_four_drinks_are_left_out_one_run_at_a_time(real_data, capsys):
    default = evaluated(capsys, real_data / "four-drinks")["methods"][0]
    assert default["answers"] == 37
    assert default["balanced_accuracy"] >= 88


def test_the_wines_are_left_out_a_bottle_at_a_time_and_the_beverages_replayed_by_day(real_data, capsys):
    wine, beverages = (evaluated(capsys, real_data / name) for name in ("wine", "beverages"))
    assert (wine["study"], len(wine["parts"]), wine["runs"]) == ("left-out", 22, 235)
    assert wine["methods"][0]["balanced_accuracy"] >= 95
    assert (beverages["study"], beverages["parts"]) == ("replay", ["2016-07-28", "2016-08-06"])


def test_a_twin_board_is_served_after_a_calibration(real_data, capsys):
    found = evaluated(capsys, real_data / "twin", "--methods", "tracking", "--repeats", 1)
    assert found["methods"][0]["balanced_accuracy"] >= 97.5
