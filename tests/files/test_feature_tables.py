from datetime import datetime

import numpy as np
import pytest
from support.saved_files import names, read_text, said, save

from enose_daemon.files import FileError, preview, read

VALUES = np.round(np.random.default_rng(1).normal(size=(12, 4)), 4)
LABELS = ["green tea", "beer", "average"] * 4


def rows(header, row, labels=LABELS):
    lines = [
        row.format(*values, label=label, n=n + 1) for n, (label, values) in enumerate(zip(labels, VALUES, strict=True))
    ]
    return "\n".join([header] * bool(header) + lines) + "\n"


CLEAN = rows("label,a,b,c,d", "{label},{0},{1},{2},{3}")
SAME = {
    "clean": CLEAN,
    "label last": rows("a;b;c;d;Class", "{0};{1};{2};{3};{label}"),
    "no header": rows("", "{0}\t{1}\t{2}\t{3}\t{label}"),
    "a label by another name": rows("drink,a,b,c,d", "{label},{0},{1},{2},{3}"),
    "ids and conditions": rows("No,id,a,b,c,d,humidity,gas", "{n},S{n},{0},{1},{2},{3},40,{label}"),
    "an export": rows("id,purpose,state,label,array_id,a,b,c,d", "{n},training,done,{label},1,{0},{1},{2},{3}"),
    "a label as a tag": rows("", "{label}: {0}, {1}, {2}, {3}"),
    "dated": rows("timestamp,label,a,b,c,d", "2024-01-{n:02} 10:00:00,{label},{0},{1},{2},{3}"),
    "units and totals": rows("label,a,b,c,d\n,-,-,-,-", "{label},{0},{1},{2},{3}") + "Total,1,2,3,4\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "letter case": CLEAN.replace("beer", "Beer.", 1),
    "a note over two lines": rows("label,a,b,c,d,note", '{label},{0},{1},{2},{3},"one, two\nthree"'),
}


@pytest.mark.parametrize("kind", SAME)
def test_each_row_of_a_feature_table_is_a_run(tmp_path, kind):
    runs = read_text(tmp_path, SAME[kind])
    np.testing.assert_array_equal([run.features for run in runs], VALUES)
    assert [run.label for run in runs] == LABELS


def test_a_table_previews_as_one_entry(tmp_path):
    (entry,) = preview(read_text(tmp_path, CLEAN))["runs"]
    assert (entry["source"], entry["rows"], entry["count"], entry["channels"]) == ("run.csv", 12, 12, [*"abcd"])


def test_numbered_classes_in_blocks_are_labels(tmp_path):
    runs = read_text(tmp_path, rows("a,b,c,d,target", "{0},{1},{2},{3},{label}", ["1"] * 6 + ["2.0"] * 6))
    assert [run.label for run in runs] == ["1"] * 6 + ["2"] * 6


def test_a_table_of_numbers_alone_needs_its_columns_named(tmp_path):
    text = rows("", "{0},{1},{2},{3},{label}", [1, 2] * 6)
    runs = read_text(tmp_path, text, label_column="5")
    assert [run.label for run in runs] == ["1", "2"] * 6 and len(runs[0].features) == 4


def test_the_other_details_of_a_run_are_kept(tmp_path):
    header = "measured_at,purpose,label,batch,excluded,note,a,b,c,d"
    run = read_text(tmp_path, rows(header, "2024-03-01 10:{n:02}:00,reference,'=tea,B7,true,spilt,{0},{1},{2},"))[0]
    assert (run.label, run.group, run.purpose, run.excluded, run.note) == ("=tea", "B7", "reference", True, "spilt")
    assert run.measured_at == datetime(2024, 3, 1, 10, 1) and np.isnan(run.features[3])


def test_dates_over_several_days_must_have_a_clear_order(tmp_path):
    text = rows("date,label,a,b,c,d", "{n:02}/03/2024,{label},{0},{1},{2},{3}")
    with pytest.raises(FileError, match=r"line 2.*'01/03/2024'.*--date-order"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, date_order="dmy")[1].measured_at == datetime(2024, 3, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tea,1,about 2,3,4", "line 14: 'about 2' in b"),
        ("tea,1,2,3", "line 14.*4 cells"),
        ("tea,1", "line 14.*2 cells"),
    ],
)
def test_a_faulty_row_is_never_dropped(tmp_path, line, message):
    with pytest.raises(FileError, match=message):
        read_text(tmp_path, f"{CLEAN}{line}\n")


@pytest.mark.parametrize(
    ("header", "sensors"),
    [
        ("MQ3_max,MQ3_area,MQ5_max,MQ5_area", ["MQ3", "MQ5"]),
        ("max_MQ3,area_MQ3,max_MQ5,area_MQ5", ["MQ3", "MQ5"]),
        ("left_MQ3,left_MQ5,right_MQ3,right_MQ5", ["left_MQ3", "left_MQ5", "right_MQ3", "right_MQ5"]),
        ("MQ_3,MQ_5,TGS_1,TGS_2", ["MQ_3", "MQ_5", "TGS_1", "TGS_2"]),
    ],
)
def test_names_show_which_features_share_a_sensor(tmp_path, header, sensors):
    run = read_text(tmp_path, rows(f"label,{header}", "{label},{0},{1},{2},{3}"))[0]
    assert names(run) == sensors and run.features_per_sensor == 4 // len(sensors)


def libsvm(values, head="1"):
    return "".join(f"{head} " + " ".join(f"{n}:{value}" for n, value in enumerate(row, 1)) + "\n" for row in values)


def test_libsvm_batches_are_groups_in_natural_order(tmp_path):
    runs = read([save(tmp_path, {f"batch{n}.dat": libsvm(VALUES[:2] * n, f"{n};50.0") for n in (10, 2, 1)})])
    assert [(run.group, run.label) for run in runs[::2]] == [("batch1", "1"), ("batch2", "2"), ("batch10", "10")]
    np.testing.assert_array_equal(runs[1].features, VALUES[1])
    assert runs[0].amount == 50


def test_a_shape_alone_does_not_make_eight_features_a_sensor(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, (5, 128))
    assert read_text(tmp_path, libsvm(values))[0].features_per_sensor == 1
    assert len(read_text(tmp_path, libsvm(values), features_per_sensor=8)[0].sensors) == 16
    repeating = read_text(tmp_path, libsvm(values * np.tile([5000, 1, 3, -2], 32)))[0]
    assert repeating.features_per_sensor == 4 and said(repeating, "sets of 4")
    with pytest.raises(FileError, match="128 features, 7 for each"):
        read_text(tmp_path, libsvm(values), features_per_sensor=7)


def test_features_left_out_of_libsvm_are_zero(tmp_path):
    runs = read_text(tmp_path, "# made up\n1 qid:3 1:0.5 3:2 # first\n2 2:7\n")
    assert [run.features.tolist() for run in runs] == [[0.5, 0, 2], [0, 7, 0]]


@pytest.mark.parametrize("line", ["2 1:1 2:x 3:3 4:4", "2 1:1 2:2", "2 1:1 1:2 3:3 4:4", "2"])
def test_a_faulty_libsvm_line_is_refused(tmp_path, line):
    with pytest.raises(FileError, match="line 13"):
        read_text(tmp_path, libsvm(VALUES) + line)


def test_a_first_column_that_rises_is_a_feature_or_is_said_to_be_left_out(tmp_path):
    lines = [
        f"{label},{start + n / 200:g},{n * n % 5}.5" for label, start in (("a", 0.4), ("b", 0.1)) for n in range(8)
    ]
    assert names(read_text(tmp_path, "\n".join(["label,w,x", *lines]), layout="features")[0]) == ["w", "x"]
    assert said(read_text(tmp_path, "\n".join(["label,tick,x", *lines]), layout="features")[0], "tick (evenly rising)")
