"""Rows of plain decimals to an array, several times as fast as numpy.loadtxt and with the same values.

Parsing floats is what takes loadtxt its time. A whole number of up to 15 digits and a power of ten are both exact
as floats, so their quotient is the correctly rounded value. The whole numbers are parsed eight characters at a time,
as the bytes of one 64-bit word (SWAR). A word is little-endian, so a cell's last character is its highest byte.
Longer numbers, and those with an exponent, go to a JSON parser, which also rounds correctly.
"""

import struct

import numpy as np
import orjson
from numpy.typing import NDArray

from enose_daemon.features import Floats
from enose_daemon.files.text.grid import Indices

Words = NDArray[np.uint64]

DIGITS = 15
WORD = 8
# By the number of characters from the decimal sign on.
_DIVISORS = 10.0 ** np.append(0, np.arange(2 * WORD))
_BREAK, _COMMA, _MINUS, _SPACE, _ZERO = b"\n,- 0"
_ZEROS = np.uint64(int.from_bytes(b"0" * WORD))
# By the number of characters, the bits that they take at the end of a word.
_LAST = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(WORD + 1)], np.uint64)


def parse_decimals(text: bytes, separator: str, decimal: str, width: int, columns: list[int]) -> Floats | None:
    """None unless every line has `width` cells, and each in `columns` is empty (NaN) or a plain number."""
    if b" " in text:
        text = text.replace(f"{separator} ".encode(), separator.encode())
    # With room for two words before the first cell's end, and a line break on each side.
    text = b"".join([bytes(2 * WORD), b"\n", text, b"\n"])
    codes = np.frombuffer(text, np.uint8)
    breaks = codes == _BREAK
    edges = np.flatnonzero(breaks | (codes == ord(separator)))
    if len(edges) - 1 != width * (np.count_nonzero(breaks) - 1) or not breaks[edges[::width]].all():
        return None
    ends, sizes = edges[1:].reshape(-1, width), np.diff(edges).reshape(-1, width)
    sizes -= 1
    own_ends, own_sizes = (each.take(columns, axis=1) if len(columns) < width else each for each in (ends, sizes))
    values = _short_numbers(text, own_ends.ravel(), own_sizes.ravel(), decimal)
    if values is None:
        values = _long_numbers(text, ends, sizes, columns, decimal)
    return None if values is None else values.reshape(-1, len(columns))


def _long_numbers(text: bytes, ends: Indices, sizes: Indices, columns: list[int], decimal: str) -> Floats | None:
    """None unless each cell of `columns` is a finite number as JSON writes it. `ends` and `sizes` are of all cells."""
    cells = bytearray(text.translate(bytes.maketrans(b",.", b".x")) if decimal == "," else text)
    cells[: 2 * WORD] = b"[".ljust(2 * WORD)
    cells += b"0]"
    # Every other cell is blanked, with its separator.
    other_ends, lengths = np.delete(ends, columns, axis=1).ravel(), np.delete(sizes, columns, axis=1).ravel() + 1
    codes = np.frombuffer(cells, np.uint8)
    codes[ends] = _COMMA
    codes[np.repeat(other_ends + 1 - np.cumsum(lengths), lengths) + np.arange(lengths.sum())] = _SPACE
    # JSON's true and false would pass for numbers, and no number has an "r" or an "f".
    if b"r" in cells or b"f" in cells:
        return None
    try:
        numbers = orjson.loads(cells)
        values = np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))[:-1]
    except (ValueError, struct.error):
        return None
    return values if len(values) == len(ends) * len(columns) else None


def _short_numbers(text: bytes, ends: Indices, sizes: Indices, decimal: str) -> Floats | None:
    """None unless each cell is empty, or has no exponent and 15 characters at most after its sign."""
    negative = np.frombuffer(text, np.uint8).take(ends - sizes) == _MINUS if b"-" in text else None
    lengths = sizes if negative is None else sizes - negative
    if lengths.max() > DIGITS or (values := _magnitudes(text, ends, lengths, decimal)) is None:
        return None
    if not lengths.all():
        # A minus alone is no empty cell.
        if sizes[lengths == 0].any():
            return None
        values[lengths == 0] = np.nan
    if negative is not None:
        values *= 1 - 2 * negative.view(np.int8)
    return values


def _magnitudes(text: bytes, ends: Indices, lengths: Indices, decimal: str) -> Floats | None:
    """Of the cells with these ends and lengths. None unless each is digits, with one decimal sign at most."""
    word_at = np.ndarray(len(text) - WORD + 1, "<u8", text, strides=1)
    whole: Floats | None = None
    # For a cell that has a decimal sign, the characters from it on.
    tails = np.zeros(len(ends), np.uint8)
    for behind in (WORD, 0) if lengths.max() > WORD else (0,):
        # Each character becomes its digit, and what stands before the cell becomes zeros.
        words = word_at[ends - (behind + WORD)]
        words ^= _ZEROS
        words &= _LAST.take(lengths - behind if behind else lengths, mode="clip")
        marks = (words.view(np.uint8) == ord(decimal) ^ _ZERO).view(np.uint64)
        marked = _covering(has_mark := marks != 0)
        found = np.bitwise_count(marks[marked])
        if found.max(initial=0) > 1 or (found * tails[marked]).any():
            return None
        words[marked], after = _without_marked(words[marked], marks[marked], found)
        tails[marked] += found * (1 + after + behind)
        if words.view(np.uint8).max() > 9:
            return None
        part = _whole_numbers(words)
        whole = part if whole is None else part + whole * np.where(has_mark, 1e7, 1e8)
    marked = _covering(tails != 0)
    # A decimal sign alone is no number.
    if whole is None or tails[marked][lengths[marked] == 1].any():
        return None
    whole[marked] /= _DIVISORS.take(tails[marked])
    return whole


def _covering(chosen: NDArray[np.bool_]) -> Indices | slice:
    """Their places if they are few, as a time's decimals are among counts. Otherwise all, which is quicker."""
    return np.flatnonzero(chosen) if 4 * np.count_nonzero(chosen) < len(chosen) else slice(None)


def _without_marked(words: Words, marks: Words, found: NDArray[np.uint8]) -> tuple[Words, NDArray[np.uint8]]:
    """With the digits before each marked byte moved into its place; and how many characters followed the mark."""
    before = marks - found
    after = WORD - 1 - (np.bitwise_count(before) >> 3)
    before &= words
    words &= ~(marks * 255)
    words += before * 255
    return words, after


def _whole_numbers(words: Words) -> Floats:
    """Joins the digits into pairs, the pairs into fours, and those into one number. `words` is used up."""
    for digits in (1, 2, 4):
        groups, bits = words.view(f"<u{2 * digits}"), 8 * digits
        groups *= (10**digits << bits) + 1
        groups >>= bits
    return words.view(np.int64).astype(float)
