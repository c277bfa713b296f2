"""Runs in from files, and out to them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, get_args

import numpy as np
from sqlalchemy import func, insert, select

from enose_daemon import files
from enose_daemon.features import Flag
from enose_daemon.features.extraction import LARGEST
from enose_daemon.files.runs import ImportedRun, feature_names
from enose_daemon.lab import edits, fingerprints, positions, runs
from enose_daemon.lab.errors import Invalid, Unreadable
from enose_daemon.lab.models import arrays
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import MAX_FEATURES, MAX_NAME
from enose_daemon.lab.responses import Imported
from enose_daemon.store import Store, frames
from enose_daemon.store.columns import is_damaged
from enose_daemon.store.tables import Array, Curves, Label, Purpose, Result, Run
from firmware_protocol import MAX_SENSORS, gas_sensors

# Rows for each query or read, so that an export never holds the database for long.
PAGE = 500
FEATURE_COLUMNS = ("id", "purpose", "state", "label", "group", "excluded", "measured_at", "array_id")
RUN_COLUMNS = (*FEATURE_COLUMNS, "exposure", "failure", "source", "operator", "note")
PREDICTION_COLUMNS = (
    "id",
    "run_id",
    "at",
    "label",
    "confidence",
    "status",
    "reason",
    "model_id",
    "revision",
    "rescored",
)


def import_runs(
    registry: Registry,
    found: Sequence[ImportedRun],
    purpose: Purpose | None = None,
    operator: str = "",
    replace: bool = False,
) -> Imported:
    """All or nothing. A run whose numbers are stored already is not added again, unless to `replace` an import."""
    rows = [_row(run, purpose, operator) for run in found]
    packed = [run.recording and frames.pack(run.recording) for run in found]
    with registry.commit() as commit:
        session, earlier_copies = commit.session, dict[bytes, float]()
        digests, stored = list({row["digest"] for row in rows}), Counter[bytes | None]()
        for start in range(0, len(digests), PAGE):
            same = Run.digest.in_(digests[start : start + PAGE])
            if replace:
                for run_before in session.scalars(select(Run).where(same, Run.source.is_not(None))).all():
                    earlier_copies.setdefault(run_before.digest or b"", run_before.position)
                    if not run_before.excluded:
                        edits.record(session, run_before, {"excluded": True}, operator)
            stored.update(session.scalars(select(Run.digest).where(same & Run.source.is_(None) if replace else same)))
        first = (session.scalar(select(func.max(Run.id))) or 0) + 1
        array_ids: dict[object, int] = {}
        added: list[dict[str, Any]] = []
        curves = []
        for run, row, blob in zip(found, rows, packed, strict=True):
            # Counted, not merely looked up: a table may rightly hold two equal rows.
            stored[row["digest"]] -= 1
            if stored[row["digest"]] < 0:
                # A table's rows share one tuple of sensors, which is slow to hash.
                if (key := (id(run.sensors), run.features_per_sensor)) not in array_ids:
                    array_ids[key] = arrays.described_as(session, run.sensors, run.features_per_sensor).id
                added.append(row | {"id": first + len(added), "array_id": array_ids[key]})
                curves += [{"run_id": added[-1]["id"], "frames": blob}] if blob else []
        positions.assign(session, added, earlier_copies)
        labels = [
            {"run_id": row["id"], "label": row["label"], "excluded": row["excluded"], "operator": operator}
            for row in added
            if row["label"] is not None
        ]
        for table, new in ((Run, added), (Curves, curves), (Label, labels)):
            if new:
                session.connection().execute(insert(table), new)
        if replace:
            commit.revalidate()
    if replace:
        registry.wait_for_rebuilds()
    first_id, last_id = (first, first + len(added) - 1) if added else (None, None)
    return Imported(added=len(added), already_stored=len(found) - len(added), first_id=first_id, last_id=last_id)


def runs_csv(store: Store) -> Iterator[str]:
    by_id = _arrays(store)

    def row(run: Run) -> list[object]:
        sensors = by_id[run.array_id].sensors
        flags = "; ".join(kind if index is None else f"{kind} {sensors[index].name}" for kind, index in run.flags)
        return [*(getattr(run, name) for name in RUN_COLUMNS), flags]

    return files.csv_lines([*RUN_COLUMNS, "flags"], map(row, _each(store, Run, by_id)))


def features_csv(store: Store) -> Iterator[str]:
    """A column for each feature of any array. A run leaves those of other arrays empty."""
    by_id, about = _arrays(store), FEATURE_COLUMNS
    names = {array.id: feature_names(array.sensors, array.features_per_sensor) for array in by_id.values()}
    header = list(dict.fromkeys(name for own in names.values() for name in own))
    places = {array_id: np.array([header.index(name) for name in own]) for array_id, own in names.items()}

    def row(run: Run) -> list[object]:
        values = np.full(len(header), np.nan)
        values[places[run.array_id]] = run.features
        return [*(getattr(run, name) for name in about), values]

    return files.csv_lines([*about, *header], (row(run) for run in _each(store, Run, by_id) if run.state == "done"))


def predictions_csv(store: Store) -> Iterator[str]:
    rows = ([getattr(row, name) for name in PREDICTION_COLUMNS] for row in _each(store, Result))
    return files.csv_lines(PREDICTION_COLUMNS, rows)


CSV_EXPORTS: dict[str, Callable[[Store], Iterator[str]]] = {
    "runs": runs_csv,
    "features": features_csv,
    "predictions": predictions_csv,
}


def recordings(store: Store) -> Iterator[ImportedRun]:
    """Every finished run, as a file would give it."""
    by_id = _arrays(store)
    for run in _each(store, Run, by_id):
        if run.state == "done":
            array, curves = by_id[run.array_id], None
            # A run whose curves are damaged goes as its features. One with neither is left out.
            with suppress(Unreadable):
                curves = None if run.exposure is None else fingerprints.stored_recording(store, run.id)
            if curves is None and is_damaged(run.features):
                continue
            yield ImportedRun(
                source=run.source or f"run {run.id}",
                sensors=array.channels,
                recording=curves,
                features=run.features if curves is None else None,
                conditions=run.conditions if curves is None else None,
                features_per_sensor=array.features_per_sensor,
                **{
                    name: getattr(run, name)
                    for name in ("label", "group", "purpose", "measured_at", "note", "excluded")
                },
            )


def _arrays(store: Store) -> dict[int, Array]:
    with store.read() as session:
        return {array.id: array for array in session.scalars(select(Array).order_by(Array.id))}


def _each(store: Store, table: type[Run | Result], of_arrays: dict[int, Array] | None = None) -> Iterator[Any]:
    """Oldest first. With `of_arrays`, not the runs of an array that appears while this goes on."""
    query, last = select(table.__table__).order_by(table.id).limit(PAGE), 0
    if of_arrays is not None:
        query = query.where(Run.array_id <= max(of_arrays, default=0))
    while True:
        with store.read() as session:
            rows = session.execute(query.where(table.id > last)).all()
        if not rows:
            return
        yield from rows
        last = rows[-1].id


def _row(run: ImportedRun, purpose: str | None, operator: str) -> dict[str, Any]:
    purpose = purpose or run.purpose or ("sample" if run.label is None else "training")
    if purpose not in get_args(Purpose):
        raise Invalid("bad-file", f"{run.source}: its purpose must be one of {', '.join(get_args(Purpose))}.")
    if purpose not in ("sample", "blank") and run.label is None:
        raise Invalid("label-needed", f"{run.source}: a {purpose} run needs a label. Give --label or --label-column.")
    if len(run.label or "") > MAX_NAME:
        raise Invalid("bad-file", f"{run.source}: a label has {MAX_NAME} characters at most. Check --label-column.")
    if len(run.sensors) > MAX_SENSORS or len(run.sensors) * run.features_per_sensor > MAX_FEATURES:
        raise Invalid(
            "bad-file",
            f"{run.source}: the limits are {MAX_SENSORS} sensors and {MAX_FEATURES} features, and it has "
            f"{len(run.sensors)} sensors. Check --columns, --layout or --features-per-sensor.",
        )
    if run.recording is not None:
        measurements = fingerprints.measurements(run.recording) | {"digest": runs.digest(run.recording.readings)}
    else:
        values = np.asarray(run.features)
        absent = ~(np.abs(values) <= LARGEST)
        dead = (
            np.flatnonzero(absent.reshape(len(gas_sensors(run.sensors)), -1).all(axis=1)).tolist()
            if absent.any()
            else []
        )
        values = np.where(absent, np.nan, values)
        flags = tuple(Flag("dead", index) for index in dead)
        measurements = {
            "features": values,
            "baseline": None,
            "flags": flags,
            "conditions": run.conditions,
            "exposure": None,
            "planned_exposure": None,
            "fingerprint": None,
            "fingerprint_version": None,
            "digest": runs.digest(values),
        }
    about = {name: getattr(run, name) for name in ("label", "group", "measured_at", "note", "excluded", "source")}
    return {**about, **measurements, "purpose": purpose, "state": "done", "operator": operator}
