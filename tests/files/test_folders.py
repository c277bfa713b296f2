import shutil
import zipfile

import numpy as np
import pytest
from support.saved_files import NAMES, PHASES, READINGS, SECONDS, names, said, save, table

from enose_daemon.files import MAX_COLUMNS, MAX_FILE_BYTES, FileError, ReadOptions, read, read_folder, reading, sources
from firmware_protocol import Sensor

RUN = table("t_s,phase,MQ3,MQ135,TGS2600", "{t},{phase},{0},{1},{2}")
SENSORS = "name,kind,unit,full_scale\nMQ3,resistive,count,4095\nMQ135,resistive,kohm,\nTGS2600,signal,,\n"
FOLDER = {"runs.csv": "file,label,group\nruns/a.csv,tea,May\n", "sensors.csv": SENSORS, "runs/a.csv": RUN}


def sorted_into(folder, *files):
    return {
        run.source.partition("/")[2]: (run.label, run.group) for run in read([save(folder, dict.fromkeys(files, RUN))])
    }


@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"runs.csv": "Our runs\r\n\r\nGroup; Label ;FILE\r\nMay;tea;runs\\A.csv\r\n;;\r\n"},
        {
            "sensors.csv": "\ufeff"
            + SENSORS.replace(",", "\t").replace("full_scale", "Full scale").replace("sig", "Sig")
        },
        {"runs/a.csv": RUN.replace(",", ";").replace(".", ",")},
        {"runs/a.csv": table("tgs2600,MQ135,MQ3,humidity,Phase,t_s", "{2},{1},{0},40,{phase},{t}")},
        {"runs/a.csv": table("")},
    ],
)
def test_a_recording_folder_gives_exact_values_however_it_was_saved(tmp_path, changed):
    folder = read_folder(save(tmp_path, FOLDER | changed))
    (entry,) = folder.entries
    recording = folder.read(entry)
    assert (entry.label, entry.group) == ("tea", "May")
    assert folder.sensors == recording.sensors
    assert folder.sensors == (
        Sensor("MQ3", "resistive", "count", 4095),
        Sensor("MQ135", unit="kohm"),
        Sensor("TGS2600", "signal"),
    )
    for found, expected in (recording.readings, READINGS), (recording.seconds, SECONDS), (recording.phases, PHASES):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"runs.csv": "file,label\nruns/b.csv,tea\n"}, "runs.csv, line 2: 'runs/b.csv' is not in this folder"),
        ({"runs.csv": "file,label\nruns/a.csv,tea, green\n"}, "line 2 has more cells"),
        ({"runs.csv": "file,format\nruns/a.csv,2\n"}, "newer enose"),
        ({"runs.csv": "file,purpose\nruns/a.csv,fun\n"}, "line 2: the purpose 'fun'"),
        ({"runs.csv": "file,label\n"}, "lists no runs"),
        ({"sensors.csv": SENSORS.replace("signal", "optical")}, "line 4: the kind 'optical'"),
        ({"sensors.csv": SENSORS.replace(",", ";").replace("4095", "4.095")}, "line 2: '4.095'.*--decimal"),
        ({"sensors.csv": SENSORS + "MQ9\n"}, "a.csv has no column for the sensor 'MQ9'"),
        ({"runs/a.csv": RUN * 2}, "a.csv holds 2 runs"),
    ],
)
def test_a_faulty_recording_folder_is_refused_with_the_cause(tmp_path, changed, message):
    with pytest.raises(FileError, match=message):
        read([save(tmp_path, FOLDER | changed)])


def test_sensors_csv_decides_which_columns_are_sensors(tmp_path):
    changed = {name: FOLDER[name].replace("TGS2600", "humidity").replace(",", ";") for name in FOLDER}
    np.testing.assert_array_equal(read([save(tmp_path, changed)])[0].recording.readings, READINGS)


def test_a_list_of_files_needs_no_list_of_sensors(tmp_path):
    (run,) = read([save(tmp_path, {"runs.csv": "file,label\na.txt,tea\n", "a.txt": table(), "old/b.txt": table()})])
    assert names(run) == NAMES and run.label == "tea" and said(run, "old/b.txt")


def test_runs_csv_cannot_reach_outside_its_folder(tmp_path):
    save(tmp_path, {"other.csv": RUN})
    folder = save(tmp_path / "lab", FOLDER)
    (folder / "link.csv").symlink_to(tmp_path / "other.csv")
    for name in "../other.csv", tmp_path / "other.csv", "runs/../../other.csv", "link.csv":
        save(folder, {"runs.csv": f"file\n{name}\n"})
        with pytest.raises(FileError, match=r"not in this folder|outside its folder"):
            read([folder])


def test_labels_and_groups_come_from_folders(tmp_path):
    assert sorted_into(tmp_path / "a", "tea/1.csv", "beer/1.csv", "new.csv") == {
        "beer/1.csv": ("beer", None),
        "new.csv": (None, None),
        "tea/1.csv": ("tea", None),
    }
    by_day = sorted_into(tmp_path / "b", "2024-01-31/tea/1.csv", "2024-02-01/beer/1.csv")
    assert [*by_day.values()] == [("tea", "2024-01-31"), ("beer", "2024-02-01")]
    by_bottle = sorted_into(tmp_path / "c", "beer/bottle 1/1.csv", "tea/bottle 2/1.csv")
    assert [*by_bottle.values()] == [("beer", "bottle 1"), ("tea", "bottle 2")]


def test_one_folder_is_a_label_only_if_its_files_are_named_after_it(tmp_path):
    assert sorted_into(tmp_path / "Monday", "1.csv") == {"1.csv": (None, None)}
    assert sorted_into(tmp_path / "data", "data1.csv") == {"data1.csv": (None, None)}
    assert sorted_into(tmp_path / "tea", "tea1.csv") == {"tea1.csv": ("tea", None)}


def test_the_odd_file_out_gets_no_label(tmp_path):
    found = sorted_into(tmp_path, *(f"tea/tea{n}.csv" for n in range(5)), "tea/trial.csv", "beer/1.csv")
    assert [name for name, (label, _) in found.items() if label is None] == ["tea/trial.csv"]


def test_a_flag_goes_before_folders(tmp_path):
    runs = read([save(tmp_path, {"tea/1.csv": RUN, "beer/1.csv": RUN})], ReadOptions(label="air", group="May"))
    assert {(run.label, run.group) for run in runs} == {("air", "May")}


def test_stray_files_are_passed_over_and_named(tmp_path):
    strays = {
        "LICENSE": "1 2\n3 4\n",
        "notes.txt": "Ask Kim.\nThe pump ran at 3 litres a minute.",
        "setup.txt": "Pump 3\nValve 5\n",
        "plot.png": b"\x89",
    }
    (run,) = read([save(tmp_path, {"a.csv": RUN, ".DS_Store": b"\xff", "~$a.xlsx": b"\xff", **strays})])
    assert all(said(run, name) for name in strays)


def test_one_bad_file_stops_the_whole_import(tmp_path):
    with pytest.raises(FileError, match=r"b\.csv holds no rows"):
        read([save(tmp_path, {"a.csv": RUN, "b.csv": "time,MQ3\n"})])


def test_columns_in_another_order_are_the_same_array(tmp_path):
    first, second = read(
        [save(tmp_path, {"a.csv": table(), "b.csv": table("time,tgs2600,mq135,mq3", "{t},{2},{1},{0}")})]
    )
    assert first.sensors == second.sensors == second.recording.sensors
    np.testing.assert_array_equal(second.recording.readings, READINGS)


def test_a_zip_reads_like_its_folder(tmp_path):
    folder = save(tmp_path / "lab", {"tea/1.csv": RUN, "beer/1.csv": RUN} | {f"old/{n}": t for n, t in FOLDER.items()})
    packed = shutil.make_archive(str(tmp_path / "upload"), "zip", tmp_path, "lab")
    assert [(run.source, run.label) for run in read([packed])] == [(run.source, run.label) for run in read([folder])]
    assert len(read([packed])) == 3


@pytest.mark.parametrize("name", ["../a.csv", "/a.csv", "x\\..\\..\\a.csv"])
def test_a_zip_entry_cannot_lie_outside_it(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), RUN)
    with pytest.raises(FileError, match="outside the archive"):
        read([tmp_path / "a.zip"])


def test_a_damaged_zip_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", RUN)
    data = (tmp_path / "a.zip").read_bytes()
    for damaged in data[:-30], data.replace(b"baseline", b"baselime", 1):
        with pytest.raises(FileError, match="cannot be"):
            read([save(tmp_path, {"a.zip": damaged}) / "a.zip"])


def test_a_file_past_the_limit_is_refused_before_any_is_read(tmp_path):
    save(tmp_path, {"a.csv": b"\xff would fail first, if it were read"})
    with (tmp_path / "b.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(FileError, match=r"b\.csv.*limit of 64 MiB"):
        read([tmp_path])


def test_a_zip_that_swells_is_refused_unopened(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "a.csv", "b.csv":
            archive.writestr(name, bytes(MAX_FILE_BYTES // 2 + 1))
    with pytest.raises(FileError, match="unpacks to over 200 times"):
        read([tmp_path / "a.zip"])


@pytest.mark.parametrize("text", ["1," * MAX_COLUMNS + "1\n", "1 1:1 999999999:1\n"])
def test_too_many_columns_are_refused(tmp_path, text):
    with pytest.raises(FileError, match="columns are past the limit"):
        read([save(tmp_path, {"a.txt": text})])


@pytest.mark.parametrize(
    ("module", "limit", "value", "message"),
    [(sources, "MAX_FILES", 2, "2 files at most"), (reading, "MAX_TOTAL_BYTES", 2 * len(RUN), "The import:")],
)
def test_too_much_in_all_is_refused(tmp_path, monkeypatch, module, limit, value, message):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(FileError, match=message):
        read([save(tmp_path, dict.fromkeys(("a.csv", "b.csv", "c.csv"), RUN))])


@pytest.mark.parametrize(
    "options", [{"rate": 0.0}, {"rate": float("nan")}, {"layout": "wide"}, {"features_per_sensor": -1}]
)
def test_a_wrong_option_is_refused_by_its_flag(options):
    with pytest.raises(FileError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)
