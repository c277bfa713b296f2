"""The columns that an option names: by name, by number from 1, or by spreadsheet letter."""

import re

from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import flag
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.numbers import plain, words


def is_none(text: str | None) -> bool:
    return text is not None and text.casefold() == "none"


def chosen_column(table: Table, text: str | None, option: str) -> int | None:
    return None if text is None or is_none(text) else _required(table, text, option)


def chosen_columns(table: Table, text: str | None, option: str) -> list[int]:
    columns: list[int] = []
    for item in filter(str.strip, [] if text is None or is_none(text) else text.split(",")):
        ends = [(item[: dash.start()], item[dash.end() :]) for dash in re.finditer("[-:]", item)]
        spans = ((_lookup(table, first), _lookup(table, last)) for first, last in [(item, item), *ends])
        span = next((range(a, b + 1) for a, b in spans if a is not None and b is not None and a <= b), None)
        columns += span or [_required(table, item, option)]
    return list(dict.fromkeys(columns))


def all_columns(table: Table) -> str:
    names = table.header.names
    if not any(names):
        return f"The file has columns 1 to {len(names)}, without names."
    return f"The columns are {', '.join(map(shown, names[:20]))}{' and more' if len(names) > 20 else ''}."


def _required(table: Table, text: str, option: str) -> int:
    if (column := _lookup(table, text)) is None:
        raise FileError(f"{table.grid.name}: {flag(option)} {shown(text)} names no column. {all_columns(table)}")
    return column


def _lookup(table: Table, text: str) -> int | None:
    header, key = table.header, words(text)
    if text.strip() and plain(text) in header.names:
        return header.names.index(plain(text))
    for column, (name, unit) in enumerate(zip(header.names, header.units, strict=True)):
        if name and key and key in (words(name), words(f"{name} {unit}")):
            return column
    place = 0
    if re.fullmatch(r"[0-9]{1,5}", text := text.strip()):
        place = int(text)
    elif re.fullmatch(r"[A-Z]{1,3}", text):
        place = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(text)))
    return place - 1 if 0 < place <= len(header.names) else None
