"""The sensors over time."""

import numpy as np
from sqlalchemy import select

from enose_daemon.lab.responses import SensorHealth, SensorHistory
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Run

POINTS = 500


def latest_run(store: Store, array: Array | None) -> Run | None:
    """The newest run that this array finished, if it is among the last few."""
    recent = select(Run.id).order_by(Run.id.desc()).limit(50)
    query = select(Run).where(Run.id.in_(recent), Run.state == "done", Run.source.is_(None))
    with store.read() as session:
        run = session.scalar(query.order_by(Run.id.desc()).limit(1))
    return run if run and array and run.array_id == array.id else None


def history(store: Store, connected: Array | None) -> SensorHistory:
    with store.read() as session:
        newest = select(Array).join(Run).order_by(Run.id.desc()).limit(1)
        array = connected or session.scalar(newest)
        if array is None:
            return SensorHistory(run_ids=[], measured_at=[], drift=[], items=[])
        own = select(Run).where(Run.array_id == array.id, Run.baseline.is_not(None))
        first, last = (session.scalar(own.order_by(order).limit(1)) for order in (Run.id, Run.id.desc()))
        spread = range(last.id, first.id - 1, -((last.id - first.id) // POINTS + 1)) if first and last else []
        runs = session.scalars(own.where(Run.id.in_(spread)).order_by(Run.id)).all()
    baselines = np.array([run.baseline for run in runs]).reshape(len(runs), len(array.sensors))
    states = [{flag.sensor: flag.kind for flag in reversed(run.flags)} for run in runs]
    items = [
        SensorHealth(
            name=name,
            state=states[-1].get(index, "ok") if states else "ok",
            flagged_runs=sum(index in state for state in states),
            baselines=baselines[:, index].tolist(),
        )
        for index, name in enumerate(array.names)
    ]
    return SensorHistory(
        run_ids=[run.id for run in runs],
        measured_at=[run.measured_at for run in runs],
        drift=[run.drift for run in runs],
        items=items,
    )
