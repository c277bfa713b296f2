"""The text that goes with a run: its label, group, purpose and note."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from enose_daemon.features import Floats
from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.tables.columns import DESCRIBING, Columns
from enose_daemon.files.tables.table import Table
from enose_daemon.files.text.escaping import unescaped
from enose_daemon.files.text.numbers import plain

PURPOSES = ("sample", "training", "reference", "check", "blank")


# As pandas, R and spreadsheets write a missing value. `none` is left alone: it may be a class.
_NO_LABEL = re.compile(r"nan|NaN|NA|[Nn]/[Aa]|NULL|#[A-Z/0]+[!?]?")
_WHOLE = re.compile(r"-?[0-9]{1,5}\.0+|-?[0-9](\.[0-9]+)?[eE]\+0[0-4]")


def details(table: Table, columns: Columns) -> dict[str, list[str]]:
    """The cells of each of these columns that the table has."""
    found: dict[str, list[str]] = {}
    for role in "run", *DESCRIBING:
        if role in columns.roles:
            cells = table.texts(columns.roles[role])
            if role in ("label", "group"):
                spelling = spellings(cells, columns.remarks)
            else:
                spelling = {cell: unescaped(cell) for cell in set(cells)}
            found[role] = [spelling[cell] for cell in cells]
    return found


def amounts(table: Table, columns: Columns) -> Floats:
    """NaN in the rows that have none."""
    return (
        table.column(columns.roles["amount"]) if "amount" in columns.roles else np.broadcast_to(np.nan, len(table.rows))
    )


def spellings(cells: Iterable[str], remarks: list[str]) -> dict[str, str]:
    """`Tea`, `tea` and `tea.` are one class, as are `1` and `1.0`: each becomes its commonest spelling."""
    usual: dict[str, str] = {}
    found = {}
    for cell, _ in Counter(cells).most_common():
        text = "" if _NO_LABEL.fullmatch(cell) else unicodedata.normalize("NFC", unescaped(cell))
        if _WHOLE.fullmatch(text):
            text = f"{float(text):g}"
        found[cell] = usual.setdefault(plain(text).casefold().rstrip("."), text)
        if found[cell] != text and len(remarks) < 20:
            remarks.append(f"{shown(text)} is taken as {shown(found[cell])}")
    return found


def purpose(where: str, cell: str) -> str | None:
    if cell and cell.casefold() not in PURPOSES:
        raise FileError(f"{where}: the purpose {shown(cell)} is none of {', '.join(PURPOSES)}.")
    return cell.casefold() or None


def excluded(where: str, cell: str) -> bool:
    if cell.casefold() not in ("", "false", "no", "0", "true", "yes", "1"):
        raise FileError(f"{where}: excluded is {shown(cell)}; write true or false.")
    return cell.casefold() in ("true", "yes", "1")
