"""Finding stored runs, and describing them."""

import hashlib
from collections.abc import Sequence
from typing import get_args

import numpy as np
from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from enose_daemon.features import Floats, Recording, extract
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import NotFound
from enose_daemon.lab.views import Frames, LabelEntry, PhaseName, Quality, RunPage, RunView
from enose_daemon.store import frames
from enose_daemon.store.tables import Array, Curves, Label, Prediction, Purpose, Run, RunState
from firmware_protocol import Phase

PHASE_NAMES: tuple[PhaseName, ...] = get_args(PhaseName)


def find(session: Session, run_id: int) -> Run:
    if run := session.get(Run, run_id):
        return run
    raise NotFound("unknown-run", f"There is no run {run_id}. GET /runs lists them.")


def recording(session: Session, run: Run) -> Recording | None:
    curves = session.get(Curves, run.id)
    return frames.unpack(curves.frames, session.get_one(Array, run.array_id).sensors) if curves else None


def measurements(curves: Recording) -> dict[str, object]:
    """The columns of a run that come from its curves."""
    features = extract(curves)
    return {
        "features": features.values,
        "baseline": features.baseline,
        "flags": features.flags,
        "exposure": curves.during(Phase.TEST).duration,
    }


def digest(values: Floats) -> bytes:
    """The same for the same numbers, so that a run is not imported twice. Adding 0 makes −0 and 0 alike."""
    return hashlib.blake2b(np.where(np.isnan(values), np.nan, values + 0.0).tobytes(), digest_size=16).digest()


def last_predictions(session: Session, run_ids: Sequence[int]) -> dict[int | None, Prediction]:
    newest = select(func.max(Prediction.id)).where(Prediction.run_id.in_(run_ids)).group_by(Prediction.run_id)
    return {row.run_id: row for row in session.scalars(select(Prediction).where(Prediction.id.in_(newest)))}


def views(session: Session, runs: Sequence[Run]) -> list[RunView]:
    run_ids = [run.id for run in runs]
    predictions = last_predictions(session, run_ids)
    drawn = set(session.scalars(select(Curves.run_id).where(Curves.run_id.in_(run_ids))))
    names = {array_id: session.get_one(Array, array_id).names for array_id in {run.array_id for run in runs}}
    return [_view(run, names[run.array_id], predictions.get(run.id), run.id in drawn) for run in runs]


def view(lab: Lab, run_id: int) -> RunView:
    with lab.store.read() as session:
        return views(session, [find(session, run_id)])[0]


def page(
    lab: Lab,
    before: int | None,
    limit: int,
    purpose: Purpose | None = None,
    state: RunState | None = None,
    label: str | None = None,
    search: str | None = None,
) -> RunPage:
    """Newest first."""
    wanted = {"purpose": purpose, "state": state, "label": label}
    query = select(Run).filter_by(**{name: value for name, value in wanted.items() if value is not None})
    if before:
        query = query.where(Run.id < before)
    if search:
        answered = select(Prediction).where(
            Prediction.run_id == Run.id, Prediction.label.contains(search, autoescape=True)
        )
        texts = (Run.label, Run.group, Run.note, Run.source, Run.operator)
        query = query.where(or_(*(text.contains(search, autoescape=True) for text in texts), answered.exists()))
    with lab.store.read() as session:
        runs = session.scalars(query.order_by(Run.id.desc()).limit(limit + 1)).all()
        return RunPage(items=views(session, runs[:limit]), next=runs[limit - 1].id if len(runs) > limit else None)


def labels(lab: Lab, run_id: int) -> list[LabelEntry]:
    with lab.store.read() as session:
        rows = session.scalars(select(Label).where(Label.run_id == find(session, run_id).id).order_by(Label.id))
        return [LabelEntry.model_validate(row, from_attributes=True) for row in rows]


def stored_curves(lab: Lab, run_id: int) -> Recording:
    with lab.store.read() as session:
        curves = recording(session, find(session, run_id))
    if curves is None:
        raise NotFound("no-curves", f"Run {run_id} has no curves: it came as features, or failed before any frame.")
    return curves


def frames_view(run_id: int, curves: Recording, first: int = 0, most: int | None = None) -> Frames:
    """From frame `first` on; evenly thinned if there are more than `most`."""
    shown = curves.rows(slice(first, None, (len(curves) - 1) // most + 1 if most and len(curves) else 1))
    return Frames(
        run_id=run_id,
        first=first,
        sensors=[sensor.name for sensor in curves.sensors],
        seconds=shown.seconds.tolist(),
        phases=[PHASE_NAMES[phase] for phase in shown.phases.tolist()],
        readings=shown.readings.T.tolist(),
    )


def _view(run: Run, names: list[str], prediction: Prediction | None, has_curves: bool) -> RunView:
    return RunView(
        id=run.id,
        purpose=run.purpose,
        state=run.state,
        failure=run.failure,
        label=run.label,
        group=run.group,
        note=run.note,
        excluded=run.excluded,
        operator=run.operator,
        measured_at=run.measured_at,
        source=run.source,
        array_id=run.array_id,
        sensors=names,
        features=None if run.features is None else run.features.tolist(),
        flags=[Quality(flag=kind, sensor=None if sensor is None else names[sensor]) for kind, sensor in run.flags],
        exposure_s=run.exposure,
        has_curves=has_curves,
        predicted_label=prediction.label if prediction else None,
        predicted_status=prediction.status if prediction else None,
    )
