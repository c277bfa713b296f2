import numpy as np
import pytest
from support.saved_files import CLEAN, READINGS, ROWS, TEST, proposal, read_text, said, save_distinct

from enose_daemon.files import FileError, ReadOptions, read


def sorted_into(folder, *files, **options):
    """The label and the group of each file, in the order given."""
    runs = read([save_distinct(folder, *files)], ReadOptions(**options))
    found = {run.source.partition("/")[2]: (run.label, run.group) for run in runs}
    return [found[file] for file in files]


def labels(folder, *files, **options):
    return [label for label, _ in sorted_into(folder, *files, **options)]


@pytest.mark.parametrize(
    "layout",
    [
        {"tea/1.csv": ("tea", None), "beer/1.csv": ("beer", None), "new.csv": (None, None)},
        {"2024-01-31/tea/1.csv": ("tea", "2024-01-31"), "2024-02-01/beer/1.csv": ("beer", "2024-02-01")},
        {"tea/bottle 2/1.csv": ("tea", "bottle 2"), "beer/bottle 1/1.csv": ("beer", "bottle 1")},
        {"nose 1/tea/1.csv": ("tea", "nose 1"), "nose 2/beer/1.csv": ("beer", "nose 2")},
        {"Monday/tea/1.csv": ("tea", "Monday"), "beer/1.csv": ("beer", None)},
        {"wine 1/a.csv": ("wine 1", None), "wine 2/a.csv": ("wine 2", None)},
        {"0/a.csv": ("0", None), "1/a.csv": ("1", None)},
        {"day 1/a.csv": (None, "day 1"), "day 2/a.csv": (None, "day 2")},
        {"nuts/pecan/pecan_1.csv": ("pecan", "nuts"), "fruit/pear/pear_1.csv": ("pear", "fruit")},
        {
            "tea/a.csv": ("tea", None),
            "ale/beer 1/a.csv": ("ale", "beer 1"),
            "beer/beer 1/a.csv": ("beer", "beer 1"),
            "beer/beer 2/a.csv": ("beer", "beer 2"),
            "gin/gin/a.csv": ("gin", "gin"),
            "wine/Malbec/a.csv": ("wine", "Malbec"),
        },
        {
            "train/tea.1.csv": ("tea", "train"),
            "train/beer.2.csv": ("beer", "train"),
            "test/tea.3.csv": ("tea", "test"),
            "test/beer.4.csv": ("beer", "test"),
        },
    ],
)
def test_labels_and_groups_come_from_folders_of_any_depth(tmp_path, layout):
    assert sorted_into(tmp_path, *layout) == list(layout.values())


@pytest.mark.parametrize(
    "form",
    [
        "{label}.17000{n}",
        "{label}.x{n}kq.ingestion-{n}b",
        "{label}{n}",
        "2024-01-0{n}_{label}_rep{n}",
        "Lab B {label} ({n})",
    ],
)
@pytest.mark.parametrize("smells", [("tea", "beer"), ("绿茶", "茶")])
def test_labels_come_from_the_names_of_files(tmp_path, form, smells):
    files = [form.format(label=label, n=n) + ".csv" for n, label in enumerate(smells * 2, 1)]
    assert labels(tmp_path, *files) == list(smells * 2)
    assert labels(tmp_path, *files, label_from="none") == [None] * 4


def test_the_digits_of_a_formula_belong_to_its_label(tmp_path):
    smells = ["CO", "CO2", "H2S"] * 2
    assert labels(tmp_path, *(f"{gas}_50ppm_{n}.csv" for n, gas in enumerate(smells))) == smells


def test_names_that_only_count_give_no_labels(tmp_path):
    assert set(labels(tmp_path, "run1.csv", "run2.csv", "sample_1.csv", "sample_2.csv", "a.csv", "b.csv")) == {None}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (["tea.csv", "beer.csv"], ["tea", "beer"]),
        (["Ann/tea/1.csv", "Ann/beer/1.csv", "Bob/tea/1.csv"], ["tea", "beer", "tea"]),
        (["Ann/tea_1.csv", "Ann/beer_1.csv", "Bob/tea_1.csv", "Bob/beer_1.csv"], ["tea", "beer"] * 2),
    ],
)
def test_labels_that_could_be_either_are_asked_about(tmp_path, files, found):
    with pytest.raises(FileError, match="--label-from") as question:
        labels(tmp_path, *files)
    assert labels(tmp_path, *files, **proposal(question)) == found


def test_one_folder_is_a_label_only_if_its_files_are_named_after_it(tmp_path):
    assert labels(tmp_path / "old runs", "1.csv") == labels(tmp_path / "data", "data1.csv") == [None]
    assert labels(tmp_path / "tea", "tea1.csv") == labels(tmp_path / "a/tea", "1.csv", label_from="1") == ["tea"]


def test_the_odd_file_out_gets_no_label(tmp_path):
    found = labels(tmp_path, *(f"tea/tea{n}.csv" for n in range(5)), "tea/trial.csv", "beer/1.csv")
    assert found == ["tea"] * 5 + [None, "beer"]


def test_a_flag_goes_before_folders(tmp_path):
    assert sorted_into(tmp_path, "tea/1.csv", "beer/1.csv", label="air", group="May") == [("air", "May")] * 2


def annotated(name, rows):
    """Two responses in one stream, with a label in these rows of each."""
    lines = [
        f"{n + ROWS * cycle};{';'.join(map(str, values + cycle))};{label if n in rows else ''};"
        for cycle, label in enumerate(["Tea[T]", "Beer[B]"])
        for n, values in enumerate(READINGS)
    ]
    return "\n".join([f"#header:time;a;b;c;{name};predicted class", *lines])


@pytest.mark.parametrize("name", ["class set by user", "operator's label", "Bemerkung"])
def test_spans_in_a_sparse_column_are_labelled_tests(tmp_path, name):
    runs = read_text(tmp_path, annotated(name, range(TEST, CLEAN)))
    assert [(run.label, np.count_nonzero(run.recording.phases == 1)) for run in runs] == [
        ("Tea[T]", 25),
        ("Beer[B]", 25),
    ]


def test_a_label_written_once_starts_a_test_that_the_curves_end(tmp_path):
    with pytest.raises(FileError, match="in Bemerkung labels") as question:
        read_text(tmp_path, annotated("Bemerkung", [TEST]))
    for runs in (
        read_text(tmp_path, annotated("label", [TEST])),
        read_text(tmp_path, annotated("Bemerkung", [TEST]), **proposal(question)),
    ):
        assert [run.label for run in runs] == ["Tea[T]", "Beer[B]"] and said(runs[0], "until the curves recover")
        assert [np.count_nonzero(run.recording.phases == 1) for run in runs] == [25, 25]


def test_one_odd_label_within_a_span_is_refused(tmp_path):
    with pytest.raises(FileError, match=r"line 18: the label changes from 'Tee\[T\]' to 'Tea\[T\]'"):
        read_text(tmp_path, annotated("label", range(TEST, CLEAN)).replace("Tea", "Tee", 1))


def test_a_span_at_the_start_of_a_stream_ends_where_its_label_does(tmp_path):
    rows = [
        f"{n},{level + n % 3},{label}"
        for n, (level, label) in enumerate([(500, "tea")] * 10 + [(100, "")] * 30 + [(900, "beer")] * 10)
    ]
    runs = read_text(tmp_path, "\n".join(["time,MQ3,label", *rows]))
    assert [(run.label, run.features[0]) for run in runs] == [("tea", 501), (None, 101), ("beer", 901)]
