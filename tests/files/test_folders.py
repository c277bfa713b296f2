import shutil
import zipfile

import numpy as np
import pytest
from support.saved_files import NAMES, PHASES, READINGS, SECONDS, names, said, save, save_distinct, table

from enose_daemon.files import MAX_COLUMNS, MAX_FILE_BYTES, FileError, ReadOptions, read, read_folder, reading, sources
from firmware_protocol import Sensor

RUN = table("t_s,phase,MQ3,MQ135,TGS2600", "{t},{phase},{0},{1},{2}")
SENSORS = "name,kind,unit,full_scale\nMQ3,resistive,count,4095\nMQ135,resistive,kohm,\nTGS2600,signal,,\n"
FOLDER = {"runs.csv": "file,label,group\nruns/a.csv,tea,May\n", "sensors.csv": SENSORS, "runs/a.csv": RUN}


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


def test_stray_files_are_passed_over_and_named(tmp_path):
    strays = {
        "LICENSE": "1 2\n3 4\n",
        "notes.txt": "Ask Kim.\nThe pump ran at 3 litres a minute.",
        "setup.txt": "Pump 3\nValve 5\n",
        "plot.png": b"\x89",
    }
    (run,) = read([save(tmp_path, {"a.csv": RUN, ".DS_Store": b"\xff", "~$a.xlsx": b"\xff", **strays})])
    assert all(said(run, name) for name in strays)


@pytest.mark.parametrize("bad", ["time,MQ3\n", table() + "20,1,2,3\n20.5,1,2,3\n", b"\xff\xfe", ""])
def test_a_bad_file_stops_the_import_and_can_be_skipped(tmp_path, bad):
    save(save_distinct(tmp_path, "tea/a.csv", "beer/a.csv"), {"beer/b.csv": bad, "beer/c.csv": bad})
    with pytest.raises(FileError, match=r"(?s)beer/b\.csv.*beer/c\.csv.*--bad-files skip") as refusal:
        read([tmp_path])
    assert "a.csv" not in str(refusal.value)
    runs = read([tmp_path], ReadOptions(bad_files="skip"))
    assert [run.label for run in runs] == ["beer", "tea"] and said(runs[0], "beer/b.csv")


def test_a_run_file_with_only_a_header_is_no_run(tmp_path):
    listed = {"runs.csv": "file,label\nruns/a.csv,tea\nruns/b.csv,beer\n", "runs/b.csv": RUN.splitlines()[0] + "\n"}
    with pytest.raises(FileError, match=r"(?s)b\.csv holds only a header.*--bad-files skip"):
        read([save(tmp_path, FOLDER | listed)])
    assert [run.label for run in read([tmp_path], ReadOptions(bad_files="skip"))] == ["tea"]


def test_the_same_readings_in_two_files_are_one_run(tmp_path):
    copy = table("Count\tA\tB\tC", "{n}\t{0}\t{1}\t{2}")
    save(save_distinct(tmp_path, "beer/1.csv"), {"tea/1.csv": table(), "tea/1.txt": copy, "all.csv": table()})
    runs = read([tmp_path])
    assert [run.label for run in runs] == ["beer", "tea"] and said(runs[0], "1.txt: the same readings as")


def test_rows_that_another_table_has_too_are_one_run(tmp_path):
    rows = [f"{label},{n * 7 % 10}.5,{n * n}.25\n" for n, label in enumerate(["tea", "beer"] * 5)]
    tables = {"all.csv": rows, "training.csv": [*rows[:6], "tea,9.1,9.2\n"]}
    assert len(read([save(tmp_path, {name: "label,a,b\n" + "".join(held) for name, held in tables.items()})])) == 11


def test_the_same_readings_under_two_labels_are_refused(tmp_path):
    save(save_distinct(tmp_path, "wine/1.csv"), {"tea/1.csv": table(), "beer/1.csv": table()})
    with pytest.raises(FileError, match=r"tea/1\.csv has the same readings as .*beer/1\.csv"):
        read([tmp_path])
    assert [run.label for run in read([tmp_path], ReadOptions(bad_files="skip"))] == ["wine"]


def test_a_table_about_the_runs_is_passed_over(tmp_path):
    about = "batch,line,concentration\n" + "".join(f"1,{n},{n % 3}0\n" for n in range(20))
    (run,) = read([save(tmp_path, {"a.csv": RUN, "doses.csv": about})])
    assert said(run, "doses.csv")


def test_a_divider_is_stated_in_sensors_csv_or_by_options(tmp_path):
    stated = "name,full_scale,supply,side\n" + "".join(f"{name},4095,6200,Ground\n" for name in NAMES)
    (listed,) = read([save(tmp_path / "lab", FOLDER | {"sensors.csv": stated})])
    (loose,) = read([tmp_path / "lab/runs/a.csv"], ReadOptions(full_scale=4095, supply=6200, side="ground"))
    assert (
        listed.sensors == loose.sensors == tuple(Sensor(name, "resistive", "", 4095, 6200, "ground") for name in NAMES)
    )
    with pytest.raises(FileError, match="--supply"):
        ReadOptions(side="ground")


def test_columns_in_another_order_are_the_same_array(tmp_path):
    first, second = read(
        [
            save(
                tmp_path,
                {"a.csv": table(), "b.csv": table("time,tgs2600,mq135,mq3", "{t},{2},{1},{0}") + "30,2400,820,1500"},
            )
        ]
    )
    assert first.sensors == second.sensors == second.recording.sensors
    np.testing.assert_array_equal(second.recording.readings[:-1], READINGS)


def test_a_zip_reads_like_its_folder(tmp_path):
    folder = save(
        save_distinct(tmp_path / "lab", "tea/1.csv", "beer/1.csv"), {f"old/{n}": t for n, t in FOLDER.items()}
    )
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
