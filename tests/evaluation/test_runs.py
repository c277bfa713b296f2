from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from support.studies import SENSORS, imported, months

from enose_daemon.evaluation import in_batches, labelled
from enose_daemon.evaluation.runs import reference_classes


def names(runs, by=None):
    batches, way = in_batches(labelled(runs)[0], by)
    return way, [batch.name for batch in batches]


def test_runs_that_cannot_be_scored_are_counted_by_their_reason():
    good = imported(2)
    odd = [
        replace(good[0], label=None),
        replace(good[0], excluded=True),
        replace(good[0], purpose="check"),
        replace(good[0], features=np.full(8, np.nan)),
        replace(good[0], sensors=SENSORS[:3], features=np.ones(3)),
    ]
    runs, notes = labelled(odd + good)
    np.testing.assert_array_equal(runs.x, [run.features for run in good])
    assert [note.endswith(": 1.") for note in notes] == [True] * 5


def test_sensors_in_another_order_or_letter_case_are_lined_up_by_name():
    runs, order = imported(1), [3, 0, 7, 1, 2, 6, 5, 4]
    sensors = tuple(replace(SENSORS[n], name=SENSORS[n].name.upper()) for n in order)
    found, _ = labelled([*runs, replace(runs[0], sensors=sensors, features=runs[0].features[order])])
    np.testing.assert_array_equal(found.x[-1], found.x[0])


def test_times_with_and_without_a_zone_put_the_groups_in_order():
    late, early = datetime(2026, 5, 1), datetime(2026, 2, 1, tzinfo=UTC)
    runs = imported(group="a", measured_at=late) + imported(group="b", measured_at=early)
    assert names(runs) == ("group", ["b", "a"])


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (datetime(2026, 4, 2), ("month", ["2026-03", "2026-04"])),
        (datetime(2026, 3, 20), ("week", ["2026-W10", "2026-W12"])),
        (datetime(2026, 3, 3), ("day", ["2026-03-02", "2026-03-03"])),
        (datetime(2026, 3, 2, 15), ("", [])),
    ],
)
def test_without_groups_the_longest_unit_of_the_calendar_that_divides_the_runs_is_used(later, expected):
    assert names(imported(measured_at=datetime(2026, 3, 2)) + imported(measured_at=later)) == expected


def test_a_labs_history_is_divided_where_it_measured_references_and_their_class_is_preferred():
    references = imported(3, purpose="reference", label="wine")
    runs = imported(purpose="training") + (references + imported(2, purpose="sample")) * 2
    assert names(runs) == ("calibration", ["training", "calibration 1", "calibration 2"])
    assert reference_classes(in_batches(labelled(runs)[0])[0])[0] == "wine"


def test_bottles_of_one_class_are_no_batches_in_time():
    runs = [replace(run, group=f"{run.label} {n % 2}") for n, run in enumerate(imported())]
    assert names(runs) == ("", [])
    with pytest.raises(ValueError, match="beer 0, has only one class"):
        names(runs, "group")


def test_batches_by_a_time_that_runs_lack_are_refused():
    with pytest.raises(ValueError, match="108 of the runs have no time"):
        names(months(), "month")


@pytest.mark.parametrize(
    ("runs", "message"),
    [([], "no labelled runs"), (imported(1, label=None), r"\(no label\): 3"), (imported(label="tea"), "two classes")],
)
def test_too_little_to_evaluate_says_what_is_missing(runs, message):
    with pytest.raises(ValueError, match=message):
        labelled(runs)
