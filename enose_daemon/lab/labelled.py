"""The labelled runs, with only what evaluating needs. Their numbers are packed: as text they take most of its time."""

from base64 import b64encode
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import select

from enose_daemon.features import Floats
from enose_daemon.features.extraction import FlagKind
from enose_daemon.lab import fingerprints
from enose_daemon.store import Store
from enose_daemon.store.columns import doubles
from enose_daemon.store.tables import Array, Purpose, Run
from firmware_protocol import Sensor

PACKED = "Base64 of little-endian doubles, with NaN for what is missing"
AS_STORED = ("id", "array_id", "assay", "purpose", "label", "group", "measured_at", "flags")


class LabelledRun(BaseModel):
    id: int
    array_id: int
    assay: str
    purpose: Purpose
    label: str
    group: str | None
    measured_at: datetime | None
    imported: bool
    exposure_s: float | None = Field(description="Null for a run that has no curves")
    flags: list[tuple[FlagKind, int | None]] = Field(description="Each is its kind, and its sensor's index or null")
    features: str = Field(description=PACKED)
    conditions: str | None = Field(description=PACKED)
    fingerprint: str | None = Field(description=f"If `exposure_s` was asked for, sensor by sensor. {PACKED}")


class ArrayChannels(BaseModel):
    id: int
    sensors: list[str]
    conditions: list[Sensor]
    features_per_sensor: int


class LabelledPage(BaseModel):
    items: list[LabelledRun]
    arrays: list[ArrayChannels] = Field(description="Those of these runs")
    next: int | None = Field(description="Pass it as `since` for the next page")


def page(store: Store, since: int, limit: int, exposure: float | None) -> LabelledPage:
    """Oldest first. With `exposure`, the runs that have curves come with their fingerprints for that test phase."""
    query = select(*(getattr(Run, name) for name in AS_STORED), Run.source, Run.exposure, Run.features, Run.conditions)
    query = query.where(Run.id > since, Run.state == "done", Run.label.is_not(None), ~Run.excluded)
    with store.read() as session:
        rows = session.execute(query.order_by(Run.id).limit(limit)).all()
        arrays = session.scalars(select(Array).where(Array.id.in_({row.array_id for row in rows}))).all()
        wanted = [] if exposure is None else [row.id for row in rows if row.exposure is not None]
        with_curves = session.scalars(select(Run).where(Run.id.in_(wanted))).all()
    found = {run.id: fingerprints.of_run(store, run, exposure) for run in with_curves}
    items = [
        LabelledRun(
            **dict(zip(AS_STORED, stored, strict=True)),
            imported=source is not None,
            exposure_s=exposure_s,
            features=_packed(features) or "",
            conditions=_packed(levels),
            fingerprint=_packed(found.get(stored[0])),
        )
        for *stored, source, exposure_s, features, levels in rows
    ]
    described = [
        ArrayChannels(
            id=each.id,
            sensors=each.names,
            conditions=list(each.conditions),
            features_per_sensor=each.features_per_sensor,
        )
        for each in arrays
    ]
    return LabelledPage(items=items, arrays=described, next=items[-1].id if len(items) == limit else None)


def _packed(values: Floats | None) -> str | None:
    return None if values is None else b64encode(doubles(values)).decode()
