"""What is computed from a run's curves, and fingerprints for the runs that were stored without one."""

from contextlib import suppress

from sqlalchemy import select, update

from enose_daemon.features import FINGERPRINT_VERSION, Floats, Recording, extract, fingerprint
from enose_daemon.lab.errors import NotFound, Unreadable
from enose_daemon.store import Damage, Store, frames
from enose_daemon.store.columns import is_damaged
from enose_daemon.store.tables import Array, Curves, Run
from firmware_protocol import Phase

# Test phases that differ by less than this share give the same fingerprint, near enough.
SAME_EXPOSURE = 0.02
PAGE = 100


def measurements(recording: Recording, planned_exposure: float | None = None) -> dict[str, object]:
    """The columns of a run that come from its curves. With no `planned_exposure`, its test phase was whole."""
    features, exposure = extract(recording), recording.during(Phase.TEST).duration
    planned = exposure if planned_exposure is None else planned_exposure
    return {
        "features": features.values,
        "baseline": features.baseline,
        "flags": features.flags,
        "conditions": features.conditions if len(features.conditions) else None,
        "exposure": exposure,
        "planned_exposure": planned,
        "fingerprint": fingerprint(recording, planned, features),
        "fingerprint_version": FINGERPRINT_VERSION,
    }


def stored_recording(store: Store, run_id: int, most: int | None = None) -> Recording:
    """Evenly thinned if it has more than `most` frames."""
    query = select(Curves.frames, Array.channels).join(Run, Run.id == Curves.run_id).join(Array).where(Run.id == run_id)
    with store.read() as session:
        row = session.execute(query).first()
    if row is None:
        raise NotFound("no-curves", f"Run {run_id} has no curves: it came as features, or failed before any frame.")
    if (recording := frames.unpack(row.frames, row.channels, most)) is None:
        # Damage from before there were checksums shows only here.
        store.note_damage([Damage("curves.frames", run_id)])
        raise Unreadable(f"The curves of run {run_id} are damaged on the disk. Exclude the run, or restore a backup.")
    return recording


def of_run(store: Store, run: Run, exposure: float | None = None) -> Floats | None:
    """Its fingerprint for a test phase of `exposure` seconds, by default its own. None if it has no curves."""
    if run.planned_exposure is None:
        return None
    if exposure is not None and abs(run.planned_exposure - exposure) > SAME_EXPOSURE * exposure:
        return fingerprint(stored_recording(store, run.id), exposure)
    if run.fingerprint_version == FINGERPRINT_VERSION and not is_damaged(run.fingerprint):
        return run.fingerprint
    return fingerprint(stored_recording(store, run.id), run.planned_exposure)


def if_readable(store: Store, run: Run) -> Floats | None:
    """Its own fingerprint, or None if that needs curves that are damaged."""
    with suppress(Unreadable):
        return of_run(store, run)
    return None


def fill_page(store: Store, after: int) -> int | None:
    """Store the fingerprints that some runs after that id lack. Returns the last id, or None if there were none."""
    lacking = Run.planned_exposure.is_not(None) & Run.fingerprint_version.is_distinct_from(FINGERPRINT_VERSION)
    with store.read() as session:
        runs = session.scalars(select(Run).where(Run.id > after, lacking).order_by(Run.id).limit(PAGE)).all()
    if not runs:
        return None
    rows = [
        {"id": run.id, "fingerprint": values, "fingerprint_version": FINGERPRINT_VERSION}
        for run in runs
        if (values := if_readable(store, run)) is not None
    ]
    if rows:
        with store.write() as session:
            session.execute(update(Run), rows)
    return runs[-1].id
