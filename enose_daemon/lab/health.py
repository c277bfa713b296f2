"""The sensors over time."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import Literal

import numpy as np
from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from enose_daemon.features import Flag
from enose_daemon.features.extraction import FlagKind
from enose_daemon.lab.responses.status import SensorHealth, SensorHistory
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
    """Replacing a sensor makes a new array. The history of the other sensors on that board goes on across it."""
    with store.read() as session:
        newest = select(Array).join(Run).order_by(Run.id.desc()).limit(1)
        array = connected or session.scalar(newest)
        if array is None:
            return SensorHistory(run_ids=[], measured_at=[], drift=[], replacements=[], items=[])
        arrays = _on_the_same_board(session, array)
        own = select(Run).where(Run.array_id.in_([each.id for each in arrays]), Run.baseline.is_not(None))
        first, last = (session.scalar(own.order_by(order).limit(1)) for order in (Run.id, Run.id.desc()))
        spread = range(last.id, first.id - 1, -((last.id - first.id) // POINTS + 1)) if first and last else []
        runs = session.scalars(own.where(Run.id.in_(spread)).order_by(Run.id)).all()
        items = [_sensor(session, own, runs, arrays, index) for index in range(len(array.sensors))]
    return SensorHistory(
        run_ids=[run.id for run in runs],
        measured_at=[run.measured_at for run in runs],
        drift=[run.drift for run in runs],
        replacements=[run.id for before, run in pairwise(runs) if run.array_id != before.array_id],
        items=items,
    )


def _on_the_same_board(session: Session, array: Array) -> list[Array]:
    """Oldest first, and ending with this one."""
    earlier = select(Array).where(Array.board == array.board, Array.serial == array.serial, Array.id < array.id)
    found = session.scalars(earlier.order_by(Array.id)).all() if array.previous_id else []
    return [*(each for each in found if each.channels == array.channels), array]


def _sensor(session: Session, own: Select[Run], runs: Sequence[Run], arrays: list[Array], index: int) -> SensorHealth:
    renewed = [each.id for each in arrays[1:] if each.origin and each.origin[index] != index]
    fitted_in = max(renewed, default=0)
    states = [_state(run.flags, index) for run in runs if run.array_id >= fitted_in]
    state = states[-1] if states else "ok"
    since = None if state == "ok" else _since(session, own.where(Run.array_id >= fitted_in), index, state)
    return SensorHealth(
        name=arrays[-1].names[index],
        state=state,
        since_run_id=since.id if since else None,
        since=since.measured_at if since else None,
        replaced=bool(renewed),
        runs=len(states),
        flagged_runs=sum(each != "ok" for each in states),
        baselines=[
            run.baseline[index] if run.baseline is not None and run.array_id >= fitted_in else np.nan for run in runs
        ],
    )


def _state(flags: Sequence[Flag], index: int) -> Literal["ok"] | FlagKind:
    return next((flag.kind for flag in flags if flag.sensor == index), "ok")


def _since(session: Session, own: Select[Run], index: int, state: str) -> Run | None:
    """The first of the runs, unbroken up to the latest, in which the sensor has been in this state."""
    newest_first = own.with_only_columns(Run.id, Run.flags).order_by(Run.id.desc())
    with session.execute(newest_first.execution_options(yield_per=POINTS)) as rows:
        unbroken = [row.id for row in takewhile(lambda row: _state(row.flags, index) == state, rows)]
    return session.get(Run, unbroken[-1])
