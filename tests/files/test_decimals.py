import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enose_daemon.files.text.decimals import parse_decimals
from enose_daemon.files.text.delimited import from_text
from enose_daemon.files.text.grid import Lines

plain = st.from_regex(r"(-?([0-9]{1,7}(\.[0-9]{0,7})?|[0-9]{0,3}\.[0-9]{7,11}|[0-9]{8,15}))?", fullmatch=True)
odd = st.text("0123456789.-+e x", max_size=4) | st.text("0123456789.", min_size=7, max_size=22)


def tables(cells):
    return st.lists(st.lists(cells, min_size=3, max_size=3), min_size=1, max_size=4)


def parsed(rows, separator=",", decimal="."):
    text = "\n".join(separator.join([a, "a-1.b", b, c]) for a, b, c in rows).replace(".", decimal)
    return parse_decimals(text.encode(), separator, decimal, 4, [0, 2, 3])


def floats(rows):
    return [[float(cell.strip() or "nan") for cell in row] for row in rows]


@given(tables(plain).filter(lambda rows: any(map(any, rows))), st.sampled_from([(",", "."), (";", ","), ("\t", ".")]))
def test_plain_decimals_get_the_values_that_float_gives(rows, signs):
    np.testing.assert_array_equal(parsed(rows, *signs), floats(rows))


@settings(max_examples=400)
@given(tables(st.just("1.5") | odd))
def test_anything_else_is_read_right_or_left_alone(rows):
    if (values := parsed(rows)) is not None:
        np.testing.assert_array_equal(values, floats(rows))


@given(tables(st.floats(-1e300, 1e300)), st.sampled_from(["%r", "%.18e"]), st.sampled_from([(",", "."), (";", ",")]))
def test_numbers_with_all_their_digits_read_back_exactly(rows, form, signs):
    np.testing.assert_array_equal(parsed([[form % value for value in row] for row in rows], *signs), rows)


@pytest.mark.parametrize("cell", ["true", "false", "null", "NaN", "-Infinity", '"1"', "[1]", "{}", "1e999", "9" * 400])
def test_what_only_json_takes_for_a_value_is_left_alone(cell):
    assert parsed([["1e3", cell, "2"]]) is None


def test_lines_of_other_widths_are_left_alone():
    assert parse_decimals(b"1,2,3\n4", ",", ".", 2, [0, 1]) is None


@given(tables(st.sampled_from(["7", '"8"', '""', '"a b"', '"a,b"', '"a""b"', 'a"b', '"a"b'])))
def test_quoted_cells_are_split_as_the_csv_module_splits_them(rows):
    lines = [",".join(['"1"', "2", "3", "4", *row]) for row in rows]
    grid = from_text("run.csv", "\n".join(lines).encode(), None)
    assert [line.split(grid.separator) for line in grid.lines] == list(csv.reader(lines))


@given(tables(st.text("aé1", max_size=20)), st.integers(0, 4))
def test_a_column_has_the_same_cells_whether_or_not_the_heads_of_its_lines_hold_it(rows, column):
    rows = [[*row, "x" * 40] for row in rows] * 50
    assert Lines.of(map(",".join, rows)).cells(column, ",") == ["".join(row[column : column + 1]) for row in rows]
