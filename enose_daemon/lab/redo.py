"""Redoing an import: which stored runs the new ones replace, and what the operator has done to those since."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.features import extract
from enose_daemon.files.runs import ImportedRun, file_of
from enose_daemon.lab import edits
from enose_daemon.store.tables import Edit, Run

# Enough runs of a file to tell whether a stored file of the same name is an earlier form of it.
COMPARED_RUNS = 5


class Stored(NamedTuple):
    """These columns of an imported run."""

    id: int
    assay: str | None
    source: str
    source_digest: bytes | None
    digest: bytes
    position: float
    excluded: bool
    note: str


@dataclass
class Redo:
    """`predecessors` has, by the new run's place in the import, the stored run that it is a new reading of."""

    replaced: list[Stored] = field(default_factory=list)
    predecessors: dict[int, Stored] = field(default_factory=dict)
    # Of the replaced runs, the ids of those that the operator has changed.
    edited: set[int] = field(default_factory=set)


def find(session: Session, runs: Sequence[ImportedRun], digests: Sequence[bytes]) -> Redo:
    """Replaces the imported runs with the same readings, and all that came from the same files."""
    query = select(*(getattr(Run, name) for name in Stored._fields)).where(Run.source.is_not(None), ~Run.replaced)
    query = query.where(Run.assay.in_({run.assay for run in runs})).order_by(Run.id)
    stored = [Stored(*row) for row in session.execute(query)]
    readings = {(run.assay, digest) for run, digest in zip(runs, digests, strict=True)}
    checksums = {(run.assay, run.source_digest) for run in runs if run.source_digest}
    replaced = {row.id: row for row in stored if (row.assay, row.digest) in readings}
    replaced |= {row.id: row for row in _earlier_forms(session, runs, stored, replaced)}
    replaced |= {row.id: row for row in stored if (row.assay, row.source_digest) in checksums}
    rows = [replaced[run_id] for run_id in sorted(replaced)]
    edited = set(session.scalars(select(Edit.run_id).where(Edit.field != "question").distinct())) & replaced.keys()
    return Redo(rows, _predecessors(runs, digests, rows), edited)


def apply(session: Session, redo: Redo, ids: dict[int, int], operator: str) -> None:
    """`ids` are those of the new runs, by their places. The commit must revalidate."""
    edited = set(session.scalars(select(Edit.run_id).distinct()))
    for place, row in redo.predecessors.items():
        if place in ids and (row.id in edited or row.note):
            _keep_edits(session, session.get_one(Run, row.id), session.get_one(Run, ids[place]), operator)
    session.flush()
    edits.replace_all(session, [row.id for row in redo.replaced], operator)


def _earlier_forms(
    session: Session, runs: Sequence[ImportedRun], stored: Sequence[Stored], same_readings: dict[int, Stored]
) -> list[Stored]:
    """The runs of a file that was mended since, or that was stored before files had checksums.

    A name alone shows nothing, since every day's file may be called run.csv: the two must share some numbers.
    """
    files: dict[tuple[str | None, str], dict[str, ImportedRun]] = defaultdict(dict)
    for run in runs:
        files[run.assay, run.file][run.source] = run
    # The runs of each name's latest import: one checksum, and no source twice.
    latest: dict[tuple[str | None, str], dict[str, Stored]] = {}
    for row in stored:
        if (key := (row.assay, file_of(row.source))) in files:
            before = latest.setdefault(key, {})
            if before and (row.source in before or next(iter(before.values())).source_digest != row.source_digest):
                before.clear()
            before[row.source] = row
    found: list[Stored] = []
    for key, rows in latest.items():
        pairs = [(row, files[key][source]) for source, row in rows.items() if source in files[key]][:COMPARED_RUNS]
        if any(row.id in same_readings for row in rows.values()) or any(_shares(session, *pair) for pair in pairs):
            found += rows.values()
    return found


def _shares(session: Session, row: Stored, run: ImportedRun) -> bool:
    """Whether most features of the one with fewer are the other's too, as after a change of --columns."""
    before = np.asarray(session.scalar(select(Run.features).where(Run.id == row.id)), dtype=float)
    now = np.asarray(run.features if run.recording is None else extract(run.recording).values)
    return bool(2 * len(np.intersect1d(before[before != 0], now)) > min(before.size, now.size))


def _predecessors(runs: Sequence[ImportedRun], digests: Sequence[bytes], rows: list[Stored]) -> dict[int, Stored]:
    """By its readings, or else by its place in its file."""
    by_readings: dict[tuple[str | None, bytes], deque[Stored]] = defaultdict(deque)
    for row in rows:
        by_readings[row.assay, row.digest].append(row)
    found = {}
    # Newest first, and so the last of equal rows first.
    for place in reversed(range(len(runs))):
        if same := by_readings.get((runs[place].assay, digests[place])):
            found[place] = same.pop()
    taken = {row.id for row in found.values()}
    left = [row for row in rows if row.id not in taken]
    by_name = {(row.assay, row.source): row for row in left}
    by_checksum = {(row.assay, row.source_digest, _part(row.source)): row for row in left}
    for place, run in enumerate(runs):
        earlier = by_checksum.get((run.assay, run.source_digest or b"", _part(run.source))) or by_name.get(
            (run.assay, run.source)
        )
        if place not in found and earlier is not None and earlier.id not in taken:
            found[place] = earlier
            taken.add(earlier.id)
    return found


def _part(source: str) -> str:
    return source.removeprefix(file_of(source))


def _keep_edits(session: Session, old: Run, new: Run, operator: str) -> None:
    fields = set(session.scalars(select(Edit.field).where(Edit.run_id == old.id))) - {"question"}
    # The first release kept no record of notes.
    if old.note and not new.note:
        fields.add("note")
    if new.purpose != "sample":
        fields = {name for name in fields if getattr(old, name) is not None or name not in ("label", "amount")}
    changes: dict[str, Any] = {name: getattr(old, name) for name in sorted(fields)}
    if changes:
        edits.record(session, new, changes, operator)
