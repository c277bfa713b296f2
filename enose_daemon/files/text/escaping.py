"""Keeps a spreadsheet from running the text in a CSV file as a formula."""

import re

# A spreadsheet runs a cell that starts with = + - or @, and many also start a cell after a semicolon or a tab.
# Text that already has an apostrophe there is marked too, so that taking the marks off always gives it back;
# and so is text that reading would otherwise tidy: with spaces at an end, or with control codes.
_NEEDS_MARK = re.compile(r"[-=+@'\s＝＋－＠]|.*(?:\s\Z|[\x00\x1a\x1b\x1f\ufeff])", re.DOTALL)
_INNER_START = r"""(?=[ "]*[-=+@'＝＋－＠])"""
_UNMARKED_INSIDE, _MARKED_INSIDE = (re.compile(rf"(?<=[;\t]){mark}{_INNER_START}") for mark in ("", "'"))
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")


def escaped(text: str) -> str:
    text = _UNMARKED_INSIDE.sub("'", text)
    return f"'{text}" if _NEEDS_MARK.match(text) and not _NEGATIVE.fullmatch(text) else text


def unescaped(cell: str) -> str:
    """The text that `escaped` was given."""
    if "'" not in cell:
        return cell
    return _MARKED_INSIDE.sub("", cell[1:] if cell.startswith("'") and _NEEDS_MARK.match(cell[1:]) else cell)
