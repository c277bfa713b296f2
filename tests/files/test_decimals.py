import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from enose_daemon.files.text.decimals import parse_decimals

plain = st.from_regex(r"(-?[0-9]{1,7}(\.[0-9]{0,6})?)?", fullmatch=True)
odd = st.text("0123456789.-+e x", max_size=4) | st.text("0123456789", min_size=14, max_size=22)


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


def test_lines_of_other_widths_are_left_alone():
    assert parse_decimals(b"1,2,3\n4", ",", ".", 2, [0, 1]) is None
