"""The lab's runs and results, as tables and as recordings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import Select, select

from enose_daemon.features import COLUMNS, Floats
from enose_daemon.files.runs import DETAILS, ImportedRun, feature_names
from enose_daemon.lab import fingerprints
from enose_daemon.lab.errors import Unreadable
from enose_daemon.store import Store
from enose_daemon.store.columns import is_damaged
from enose_daemon.store.tables import Array, Model, Result, Run

TableName = Literal["runs", "features", "fingerprints", "predictions"]

# Rows for each read, so that an export never holds the database for long.
PAGE = 500
IDENTITY = ("id", "purpose", "state", "label", "group", "excluded", "measured_at", "array_id")
SAMPLE = ("assay", "sample_id", "lot", "expected", "amount")
RESULT = (
    *("id", "run_id", "at", "label", "confidence", "status", "reason", "model_id", "revision", "rescored"),
    *("sample_id", "lot", "expected", "verdict", "distance", "limit", "amount", "low", "high"),
)


class Table(NamedTuple):
    """A row may end in an array, which stands for that many cells."""

    header: Sequence[str]
    rows: Iterator[Sequence[object]]


def table(store: Store, name: TableName) -> Table:
    return {"runs": _runs, "features": _features, "fingerprints": _fingerprints, "predictions": _results}[name](store)


def recordings(store: Store) -> Iterator[ImportedRun]:
    """Every finished run, as a file would give it."""
    by_id = _arrays(store)
    for run in _each_run(store, by_id):
        if run.state == "done":
            curves = None
            # A run whose curves are damaged goes as its features. One with neither is left out.
            with suppress(Unreadable):
                curves = None if run.exposure is None else fingerprints.stored_recording(store, run.id)
            if curves is None and is_damaged(run.features):
                continue
            yield ImportedRun(
                source=run.source or f"run {run.id}",
                sensors=by_id[run.array_id].channels,
                recording=curves,
                features=run.features if curves is None else None,
                conditions=run.conditions if curves is None else None,
                features_per_sensor=by_id[run.array_id].features_per_sensor,
                **{name: getattr(run, name) for name in DETAILS},
            )


def _runs(store: Store) -> Table:
    by_id, about = _arrays(store), (*IDENTITY, "exposure", "failure", "source", "operator", "note")
    ambient, spread = _side_by_side(by_id, lambda array: [channel.name for channel in array.conditions])

    def row(run: Run) -> list[object]:
        sensors = by_id[run.array_id].sensors
        flags = "; ".join(kind if index is None else f"{kind} {sensors[index].name}" for kind, index in run.flags)
        cells = [*(getattr(run, name) for name in about), flags, *(getattr(run, name) for name in SAMPLE)]
        return [*cells, spread(run, run.conditions)] if ambient else cells

    return Table([*about, "flags", *SAMPLE, *ambient], map(row, _each_run(store, by_id)))


def _features(store: Store) -> Table:
    by_id, about = _arrays(store), (*IDENTITY, *SAMPLE)
    names, spread = _side_by_side(by_id, lambda array: feature_names(array.sensors, array.features_per_sensor))
    done = (run for run in _each_run(store, by_id) if run.state == "done")
    return Table(
        [*about, *names], ([*(getattr(run, name) for name in about), spread(run, run.features)] for run in done)
    )


def _fingerprints(store: Store) -> Table:
    """Of the runs that have curves."""
    by_id, about = _arrays(store), (*IDENTITY, *SAMPLE)
    names, spread = _side_by_side(
        by_id, lambda array: [f"{s}.{column.name}" for s in array.names for column in COLUMNS]
    )
    rows = (
        [*(getattr(run, name) for name in about), spread(run, values)]
        for run in _each_run(store, by_id)
        if run.state == "done" and (values := fingerprints.of_run(store, run)) is not None
    )
    return Table([*about, *names], rows)


def _results(store: Store) -> Table:
    query = select(*(getattr(Result, name) for name in RESULT), Model.assay).join(Model)
    return Table([*RESULT, "assay"], _paged(store, query, Result))


def _side_by_side(
    arrays: dict[int, Array], names_of: Callable[[Array], list[str]]
) -> tuple[list[str], Callable[[Run, Floats | None], Floats]]:
    """A column for each name of any array, and what puts a run's values under them. Other arrays' stay empty."""
    names = {array.id: names_of(array) for array in arrays.values()}
    header = {name: place for place, name in enumerate(dict.fromkeys(name for own in names.values() for name in own))}
    places = {array_id: np.array([header[name] for name in own], dtype=int) for array_id, own in names.items()}

    def spread(run: Run, values: Floats | None) -> Floats:
        cells = np.full(len(header), np.nan)
        if values is not None:
            cells[places[run.array_id]] = values
        return cells

    return list(header), spread


def _arrays(store: Store) -> dict[int, Array]:
    with store.read() as session:
        return {array.id: array for array in session.scalars(select(Array).order_by(Array.id))}


def _each_run(store: Store, arrays: dict[int, Array]) -> Iterator[Any]:
    """Not the runs of an array that appears while this goes on."""
    return _paged(store, select(Run.__table__).where(Run.array_id <= max(arrays, default=0)), Run)


def _paged(store: Store, query: "Select[*tuple[Any, ...]]", table: type[Run | Result]) -> Iterator[Any]:
    """Oldest first."""
    query, last = query.order_by(table.id).limit(PAGE), 0
    while True:
        with store.read() as session:
            rows = session.execute(query.where(table.id > last)).all()
        if not rows:
            return
        yield from rows
        last = rows[-1].id
