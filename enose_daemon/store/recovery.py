"""Damaged blobs that can be had again: what was computed from a run's curves, and checkpoints."""

import zlib

from sqlalchemy import LargeBinary, cast, delete, select, text
from sqlalchemy.orm import Session

from enose_daemon.features import extract, fingerprint
from enose_daemon.store import frames
from enose_daemon.store.columns import doubles
from enose_daemon.store.errors import Damage
from enose_daemon.store.tables import Array, Checkpoint, Checksum, Curves, Run

FROM_CURVES = ("runs.features", "runs.baseline", "runs.conditions", "runs.fingerprint")


def recomputed(session: Session, damage: Damage) -> bytes | None:
    """The bytes that the blob had, if the run's curves give them."""
    if damage.blob not in FROM_CURVES:
        return None
    stored = cast(Run.__table__.c[damage.column], LargeBinary).label("stored")
    query = select(Curves.frames, Array.channels, Run.planned_exposure, stored).select_from(Run).join(Curves)
    run = session.execute(query.join(Array).where(Run.id == damage.row_id)).first()
    if run is None or run.planned_exposure is None or (recording := frames.unpack(run.frames, run.channels)) is None:
        return None
    if damage.column == "fingerprint":
        return doubles(fingerprint(recording, run.planned_exposure))
    features = extract(recording)
    vectors = {"features": features.values, "baseline": features.baseline, "conditions": features.conditions}
    content = doubles(vectors[damage.column])
    # An earlier version may have computed otherwise. So they must fit the checksum, unless it is that which is damaged.
    checksum = session.scalar(select(Checksum.crc32).filter_by(row_id=damage.row_id, blob=damage.blob))
    return content if zlib.crc32(content) == checksum or content == run.stored else None


def can_repair(session: Session, damage: Damage) -> bool:
    return damage.blob == "checkpoints.state" or recomputed(session, damage) is not None


def repair(session: Session, damage: Damage) -> None:
    if damage.blob == "checkpoints.state":
        session.execute(delete(Checkpoint).where(Checkpoint.model_id == damage.row_id))
    elif (content := recomputed(session, damage)) is not None:
        statement = text(f"UPDATE runs SET {damage.column} = :content WHERE id = :id")
        session.execute(statement, {"content": content, "id": damage.row_id})
