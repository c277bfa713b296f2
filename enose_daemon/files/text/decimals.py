"""Rows of plain decimals to an array, five times as fast as numpy.loadtxt and with the same values.

Parsing floats is what takes loadtxt its time. A whole number of up to 15 digits and a power of ten are both exact
as floats, so their quotient is the correctly rounded value, and whole numbers are quick to parse.
"""

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.text.grid import Indices

DIGITS = 15
_POWERS = 10.0 ** np.arange(DIGITS + 1)
_BREAK, _POINT, _ZERO = b"\n.0"
# Anything but digits and signs becomes an x, since numpy would skip white space.
_ONLY_DIGITS = bytes(code if code in b"-0123456789" else ord("x") for code in range(256))


def parse_decimals(text: bytes, separator: str, decimal: str, width: int, columns: list[int]) -> Floats | None:
    """None unless every line has `width` cells, and each in `columns` is empty (NaN) or as plain as -12.5."""
    text += b"\n"
    if b" " in text:
        text = text.replace(f"{separator} ".encode(), separator.encode())
    if decimal == ",":
        text = text.translate(bytes.maketrans(b",.", b".x"))
    codes = np.frombuffer(text, np.uint8)
    breaks = codes == _BREAK
    ends = np.flatnonzero(breaks | (codes == ord(separator)))
    if len(ends) != width * np.count_nonzero(breaks) or not breaks[ends[width - 1 :: width]].all():
        return None
    # Each with the separator that ends it.
    sizes = ends + 1
    sizes[1:] -= sizes[:-1]
    wanted = (sizes > 1).reshape(-1, width)
    wanted[:, sorted({*range(width)} - {*columns})] = False
    if not wanted.all():
        others = np.flatnonzero(~wanted)
        dropped = np.repeat(ends[others] - np.cumsum(sizes[others]) + 1, sizes[others])
        kept = np.ones(len(codes), bool)
        kept[dropped + np.arange(len(dropped))] = False
        text, sizes = codes[kept].tobytes(), sizes[wanted.ravel()]
        ends = np.cumsum(sizes) - 1
    if not len(ends) or sizes.max() > DIGITS + 1 or (values := _values(text, ends, separator)) is None:
        return None
    if len(values) == len(wanted) * len(columns):
        return values.reshape(len(wanted), -1)
    table = np.full((len(wanted), len(columns)), np.nan)
    table[wanted[:, columns]] = values
    return table


def _values(text: bytes, ends: Indices, separator: str) -> Floats | None:
    table = bytearray(_ONLY_DIGITS)
    table[_BREAK] = table[ord(separator)] = ord(",")
    digits = text.translate(table, b".")
    if b"x" in digits:
        return None
    try:
        # Before numpy 2.3, text that is no number only ended the reading: one more number shows that it did not.
        whole = np.fromstring(digits + b"0", np.int64, sep=",")[:-1]
    except ValueError:
        return None
    codes = np.frombuffer(text, np.uint8)
    points = np.flatnonzero(codes == _POINT)
    cells = slice(None) if len(points) == len(ends) else np.searchsorted(ends, points)
    cell_ends = ends[cells]
    places = cell_ends - points - 1
    one_each = np.all(places >= 0) and np.all(points[1:] > cell_ends[:-1])
    if len(whole) != len(ends) or not one_each or np.any(codes.take(points - 1) < _ZERO):
        return None
    values = whole.astype(float)
    values[cells] /= _POWERS.take(places)
    # numpy reads a minus alone as zero.
    return None if b"-" in digits and b"-," in digits else values
