"""Finding stored runs, and describing them."""

import hashlib
from collections.abc import Sequence
from typing import get_args

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from enose_daemon.features import COLUMNS, FINGERPRINT_VERSION, Floats, Recording
from enose_daemon.lab import fingerprints
from enose_daemon.lab.errors import NotFound
from enose_daemon.lab.responses.runs import (
    Condition,
    Fingerprint,
    FingerprintColumn,
    Frames,
    PhaseName,
    Quality,
    RunView,
)
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Curves, Result, Run

DIGESTED_ROWS = 1024
PHASE_NAMES: tuple[PhaseName, ...] = get_args(PhaseName)


def find(session: Session, run_id: int) -> Run:
    if run := session.get(Run, run_id):
        return run
    raise NotFound("unknown-run", f"There is no run {run_id}.")


def digest(values: Floats) -> bytes:
    """The same for the same numbers, so that a run is not imported twice. Adding 0 makes −0 and 0 alike."""
    found = hashlib.blake2b(digest_size=16)
    for first in range(0, len(values), DIGESTED_ROWS):
        rows = values[first : first + DIGESTED_ROWS]
        found.update(np.where(np.isnan(rows), np.nan, rows + 0.0).tobytes())
    return found.digest()


def issued_results(session: Session, run_ids: Sequence[int]) -> dict[int | None, Result]:
    query = select(Result).where(Result.run_id.in_(run_ids), ~Result.rescored)
    return {result.run_id: result for result in session.scalars(query)}


def views(store: Store, runs: Sequence[Run]) -> list[RunView]:
    run_ids = [run.id for run in runs]
    with store.read() as session:
        issued = issued_results(session, run_ids)
        with_curves = set(session.scalars(select(Curves.run_id).where(Curves.run_id.in_(run_ids))))
        arrays = {array_id: session.get_one(Array, array_id) for array_id in {run.array_id for run in runs}}
    return [
        _view(
            run, arrays[run.array_id], issued.get(run.id), run.id in with_curves, fingerprints.if_readable(store, run)
        )
        for run in runs
    ]


def view(store: Store, run_id: int) -> RunView:
    with store.read() as session:
        run = find(session, run_id)
    return views(store, [run])[0]


def fingerprint_view(store: Store, run_id: int, exposure: float | None) -> Fingerprint:
    with store.read() as session:
        run = find(session, run_id)
    if (fingerprint := fingerprints.of_run(store, run, exposure)) is None:
        raise NotFound("no-curves", f"Run {run_id} has no fingerprint: it came as features, or did not finish.")
    return _fingerprint_view(fingerprint)


def frames_view(run_id: int, recording: Recording, first: int = 0) -> Frames:
    """From frame `first` on."""
    shown = recording.rows(slice(first, None))
    gas, conditions = shown.gas(), shown.conditions()
    return Frames(
        run_id=run_id,
        first=first,
        sensors=[sensor.name for sensor in gas.sensors],
        seconds=shown.seconds.tolist(),
        phases=[PHASE_NAMES[phase] for phase in shown.phases.tolist()],
        readings=gas.readings.T.tolist(),
        conditions=[channel.name for channel in conditions.sensors],
        condition_readings=conditions.readings.T.tolist(),
    )


def _view(run: Run, array: Array, result: Result | None, has_curves: bool, fingerprint: Floats | None) -> RunView:
    levels = [] if run.conditions is None else run.conditions.tolist()
    return RunView(
        id=run.id,
        version=run.version,
        assay=run.assay,
        purpose=run.purpose,
        state=run.state,
        failure=run.failure,
        label=run.label,
        group=run.group,
        note=run.note,
        sample_id=run.sample_id,
        lot=run.lot,
        expected=run.expected,
        amount=run.amount,
        excluded=run.excluded,
        operator=run.operator,
        measured_at=run.measured_at,
        source=run.source,
        array_id=run.array_id,
        sensors=array.names,
        features=None if run.features is None else run.features.tolist(),
        fingerprint=None if fingerprint is None else _fingerprint_view(fingerprint),
        conditions=[
            Condition(name=channel.name, unit=channel.unit, value=level)
            for channel, level in zip(array.conditions, levels, strict=False)
        ],
        flags=[Quality(flag=kind, sensor=None if index is None else array.names[index]) for kind, index in run.flags],
        exposure_s=run.exposure,
        has_curves=has_curves,
        predicted_label=result.label if result else None,
        predicted_status=result.status if result else None,
        verdict=result.verdict if result else None,
        predicted_amount=result.amount if result else None,
    )


def _fingerprint_view(fingerprint: Floats) -> Fingerprint:
    by_column = zip(COLUMNS, fingerprint.reshape(-1, len(COLUMNS)).T, strict=True)
    columns = [FingerprintColumn(name=column.name, values=values.tolist()) for column, values in by_column]
    return Fingerprint(version=FINGERPRINT_VERSION, columns=columns)
