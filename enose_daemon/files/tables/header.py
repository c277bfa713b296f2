"""The lines above a table: its columns' names and units, and a title."""

import re
from dataclasses import dataclass

from enose_daemon.files.text.grid import SEPARATORS, Grid
from enose_daemon.files.text.numbers import UNIT, is_number, plain

# How far above the first row a header may stand, with banners or rules between.
REACH = 8
TITLE_LINES = 200

_UNIT_CELL = re.compile(rf"[(\[][^()\[\]]*[)\]]|{UNIT}|units?|[-–—/]?|[hmsdy:/. -]{{5,}}")
_UNIT_IN_NAME = re.compile(rf"(.*?\S)(?: ?[(\[]({UNIT})[)\]]| ?/ ?({UNIT}))")


@dataclass(frozen=True)
class Header:
    """Names and units are empty where the file has none. `line` is the line with the names, `place` its place."""

    names: list[str]
    units: list[str]
    title: list[str]
    line: str | None = None
    place: int | None = None


def is_header(grid: Grid, at: int, width: int, numeric: list[int]) -> bool:
    return _names(grid, at, width, numeric) is not None


def find_header(grid: Grid, start: int, width: int, numeric: list[int]) -> Header:
    found = [
        (at, row) for at in range(start - 1, max(start - REACH, 0) - 1, -1) if (row := _names(grid, at, width, numeric))
    ]
    units = [""] * width
    if len(found) > 1:
        # A garbled first row of counts could pass for sensors that go by their numbers, but for the names above it.
        lower, upper = ([row[column] for column in numeric] for _, row in found[:2])
        if 2 * sum(map(is_number, lower)) >= len(lower) and all(name and not is_number(name) for name in upper):
            found.pop(0)
    if len(found) > 1 and _are_units([found[0][1][column] for column in numeric]):
        units = [cell.strip("()[]-–—/ ") for cell in found.pop(0)[1]]
    at, names = found[0] if found else (start, [""] * width)
    if len(found) > 1 and found[1][0] == at - 1:
        # Cells merged over two rows leave their name in the upper one.
        names = [name or above for name, above in zip(names, found[1][1], strict=True)]
    split = [_UNIT_IN_NAME.fullmatch(name) for name in names]
    bare = [match[1] if match else name for match, name in zip(split, names, strict=True)]
    units = [(match[2] or match[3]) if match else unit for match, unit in zip(split, units, strict=True)]
    title = [grid.shown(line) for line in range(min(at, TITLE_LINES))]
    return Header(bare, units, title, *((grid.lines[at], at) if found else ()))


def _are_units(cells: list[str]) -> bool:
    known = sum(bool(_UNIT_CELL.fullmatch(cell)) for cell in cells)
    return 3 * known >= 2 * len(cells) or (len(cells) > 2 and 2 * len(set(cells)) <= len(cells) + 1)


def _names(grid: Grid, at: int, width: int, numeric: list[int]) -> list[str] | None:
    line = re.sub(r"^(#+|//|%)(?= ?\w)", "", grid.lines[at])
    for cells in _splittings(line, grid.separator):
        cells = [plain(cell) for cell in cells]
        while len(cells) > width and not cells[-1]:
            cells.pop()
        if len(cells) == width - 1 and 0 not in numeric:
            # R names no column of row names, and one name may stand over both a date and a time.
            cells.insert(0, "")
        elif numeric[-1] < len(cells) < width:
            cells += [""] * (width - len(cells))
        # LabVIEW names a last column for comments, and leaves it out of the rows.
        if len(cells) == width + 1 and cells[-1].casefold().startswith(("comment", "note")):
            cells.pop()
        if len(cells) == width and _name_columns([cells[column] for column in numeric]):
            # A terminal may print the header straight after the end of a torn number.
            return [re.sub(r"^\d*\.\d+(?=[A-Za-z]+\d)", "", cells[0]), *cells[1:]]
    return None


def _splittings(line: str, separator: str | None) -> list[list[str]]:
    """The table's own way first: a header that was typed in may be separated in another."""
    if separator is None:
        own = [re.findall(r"\S+(?: [(\[][^()\[\]]*[)\]])?", line), re.split(r"\s{2,}|\t", line.strip())]
        return [line.split(sign) for sign in SEPARATORS if sign in line] + own
    return [line.split(separator)] + [line.split(sign) for sign in SEPARATORS if sign in line and separator not in line]


def _name_columns(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    numbers = [cell for cell in filled if is_number(cell)]
    # Sensors may go by their numbers alone, as in `time,2600,2602`.
    counted = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
    named = any(character.isalpha() for cell in filled if cell not in numbers for character in cell)
    return 2 * len(filled) > len(cells) and counted and (named or numbers == [str(n) for n in range(len(filled))])
