import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from support.saved_files import NAMES, READINGS, SECONDS, names, read_text

from enose_daemon.files import FileError, ReadOptions, read

ROWS = [[second, *values] for second, values in zip(SECONDS.tolist(), READINGS.tolist(), strict=True)]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return [folder / "book.xlsx"]


def test_notes_beside_and_around_the_readings_are_passed_over(tmp_path):
    rows = [["lid", 7, None, *row] if n < 4 else [None] * 3 + row for n, row in enumerate(ROWS)]
    (run,) = read(workbook(tmp_path, notes=[["Made on", 2024], ["Pump", 3]], data=rows))
    np.testing.assert_array_equal(run.recording.readings, READINGS)
    assert run.source == "book.xlsx"


def test_dates_in_cells_are_times(tmp_path):
    start = datetime(2024, 1, 31, 23, 59, 50)
    rows = [[start + timedelta(seconds=second), *values] for second, *values in ROWS]
    (run,) = read(workbook(tmp_path, data=[["Title"], [], ["When", *NAMES], *rows]))
    np.testing.assert_allclose(run.recording.seconds, SECONDS)
    assert run.measured_at == start and names(run) == NAMES


def test_a_true_number_is_not_taken_for_thousands_beside_typed_commas(tmp_path):
    (run,) = read(workbook(tmp_path, data=[["a", "b", "c"]] + [[1.234, "2,5", "0,25"]] * 5))
    assert run.features.tolist() == [1.234, 2.5, 0.25]


def test_every_sheet_with_readings_is_read_unless_one_is_named(tmp_path):
    paths = workbook(tmp_path, first=ROWS, second=ROWS[:50])
    assert [run.source for run in read(paths)] == ["book.xlsx/first", "book.xlsx/second"]
    assert [len(run.recording) for run in read(paths, ReadOptions(sheet="Second"))] == [50]
    with pytest.raises(FileError, match=r"no --sheet 'third'.*'first', 'second'"):
        read(paths, ReadOptions(sheet="third"))


@pytest.mark.parametrize("name", ["book.xlsx", "book.xls"])
def test_a_workbook_that_cannot_be_read_says_how_to_save_it(tmp_path, name):
    with pytest.raises(FileError, match=f"{name}.*Save it"):
        read_text(tmp_path, b"PK\x03\x04 no more", name)


def test_a_formula_without_a_stored_value_is_refused(tmp_path):
    rows = [["time", *NAMES], *([*row[:3], f"=C{n}*2"] for n, row in enumerate(ROWS, 2))]
    with pytest.raises(FileError, match="the formula in D2 has no stored value"):
        read(workbook(tmp_path, data=rows))


def test_a_formula_with_a_stored_value_reads_as_that(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for n, row in enumerate(ROWS):
            sheet.write_row(n, 0, row[:3])
            sheet.write_formula(n, 3, "=C1*2", None, row[3])
    np.testing.assert_array_equal(read([tmp_path / "book.xlsx"])[0].recording.readings, READINGS)


def test_one_long_text_in_many_cells_is_refused_before_it_fills_the_memory(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet, text = book.add_worksheet(), "x" * 32_000
        for n in range(1000):
            sheet.write_row(n, 0, [text] * 10)
    tracemalloc.start()
    with pytest.raises(FileError, match="over 64 MiB of text"):
        read([tmp_path / "book.xlsx"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25
