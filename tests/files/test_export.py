import csv
import io
import re
import subprocess
import sys
import zipfile
from dataclasses import fields
from datetime import UTC, datetime

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from enose_daemon.features import Recording
from enose_daemon.files import ImportedRun, csv_lines, export, read, sources, write_folder
from firmware_protocol import Sensor

AWKWARD = [
    "=1+1",
    "a;=1",
    "a\t'=1",
    "a\0b",
    "+1",
    "-tea",
    "@x",
    "'=1",
    "'",
    " tea ",
    "Tea",
    "tea",
    "a,b",
    'a"b',
    "a\r\nb",
    "-1",
    "nan",
    "# a",
    "t_s",
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=8)
scales, sides = st.none() | st.floats(1e-3, 1e9), st.sampled_from(["supply", "ground"])
sensors = st.builds(Sensor, texts, st.sampled_from(["resistive", "signal"]), texts | st.just(""), scales, scales, sides)


@st.composite
def runs(draw):
    array = tuple(draw(st.lists(sensors, min_size=1, max_size=3)))
    about = {
        "label": draw(st.none() | texts),
        "group": draw(st.none() | texts),
        "purpose": draw(st.sampled_from([None, "sample", "training", "reference"])),
        "measured_at": draw(st.none() | st.datetimes(timezones=st.sampled_from([None, UTC]))),
        "note": draw(st.just("") | texts),
        "excluded": draw(st.booleans()),
        "operator": draw(st.just("") | texts),
        "amount": draw(st.none() | st.floats(-1e9, 1e9)),
        **{name: draw(st.none() | texts) for name in ("assay", "sample_id", "lot", "expected")},
    }
    gases, ambient = len(array), draw(st.integers(0, 2))
    array += tuple(Sensor(draw(texts), "condition") for _ in range(ambient))
    if each := draw(st.integers(0, 2)):
        about["conditions"] = draw(arrays(float, ambient)) if ambient else None
        return ImportedRun("x", array, None, draw(arrays(float, each * gases)), each, **about)
    rows = draw(st.integers(1, 5))
    seconds = np.sort(draw(arrays(float, rows, elements=st.floats(0, 1e6))))
    phases = np.sort(draw(arrays(np.uint8, rows, elements=st.integers(0, 2))))
    return ImportedRun("x", array, Recording(array, seconds, phases, draw(arrays(float, (rows, len(array))))), **about)


def assert_safe(text):
    for cell in (cell for row in csv.reader(io.StringIO(text, newline="")) for cell in row):
        assert not re.match(r"\s*[-=+@]|[\t\r]", cell) or re.fullmatch(r"-[0-9.]+(e[-+]?[0-9]+)?", cell)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.lists(runs(), min_size=1, max_size=3))
def test_an_exported_folder_reads_again_without_loss_and_is_safe_in_a_spreadsheet(tmp_path, exported):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        write_folder(iter(exported), archive)
    for before, after in zip(exported, read([tmp_path / "export.zip"]), strict=True):
        for field in {field.name for field in fields(before)} - {"recording", "features", "conditions", "remarks"}:
            assert getattr(after, field) == getattr(before, field)
        if before.recording is None:
            np.testing.assert_array_equal(after.features, before.features)
            np.testing.assert_array_equal(after.conditions, before.conditions)
        else:
            for field in "seconds", "phases", "readings":
                np.testing.assert_array_equal(getattr(after.recording, field), getattr(before.recording, field))
    with zipfile.ZipFile(tmp_path / "export.zip") as archive:
        for name in archive.namelist():
            assert_safe(archive.read(name).decode())


def test_runs_of_features_share_files_and_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "TABLE_VALUES", 10)
    array = [(Sensor("a"),), (Sensor("b"),)]
    exported = [ImportedRun(f"t#{n}", array[n % 2], features=np.array([n / 7])) for n in range(50)]
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        write_folder(exported, archive)
        assert sum(name.startswith("features/") for name in archive.namelist()) == 6
    found = read([tmp_path / "export.zip"])
    assert [(run.source, run.sensors, *run.features) for run in found] == [
        (run.source, run.sensors, *run.features) for run in exported
    ]


def test_an_exported_run_may_be_larger_than_other_files(tmp_path, monkeypatch):
    array, readings = tuple(Sensor(f"s{n}") for n in range(128)), np.random.default_rng(0).normal(size=(400, 128))
    recording = Recording(array, np.arange(400) / 100, np.repeat(np.uint8([0, 1]), 200), readings)
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        write_folder([ImportedRun("x", array, recording)], archive)
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", readings.nbytes)
    monkeypatch.setattr(sources, "MAX_EXPANSION", 2)
    np.testing.assert_array_equal(read([tmp_path / "export.zip"])[0].recording.readings, readings)


def test_text_cannot_run_and_numbers_stay_numbers():
    row = [
        "=cmd()",
        "-2+3",
        "\t@a",
        -1.5,
        np.float64(-2e-9),
        -3,
        None,
        float("nan"),
        True,
        datetime(2024, 1, 31),
        "a,b",
    ]
    assert list(csv_lines(["+x"], [row])) == [
        "'+x\r\n",
        "'=cmd(),'-2+3,\"'\t'@a\",-1.5,-2e-09,-3,,,true,2024-01-31T00:00:00,\"a,b\"\r\n",
    ]


def test_text_cannot_run_where_spreadsheets_split_at_semicolons():
    assert list(csv_lines(["a;=1+1; @x"], [])) == ["\"a;'=1+1;' @x\"\r\n"]


def test_lines_come_before_the_rows_have_ended():
    lines = csv_lines(["a"], iter(lambda: [1], None))
    assert [next(lines), next(lines)] == ["a\r\n", "1\r\n"]


def test_the_options_load_without_numpy():
    code = "import sys; from enose_daemon.files import ReadOptions, FileError; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
