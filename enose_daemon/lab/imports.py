"""Stores the runs that files gave: all of them or none, and none twice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from enose_daemon import files
from enose_daemon.features import Flag, Floats
from enose_daemon.features.extraction import LARGEST
from enose_daemon.files.runs import DETAILS, Import, ImportedRun
from enose_daemon.lab import assays, fingerprints, positions, redo, runs
from enose_daemon.lab.errors import Invalid, LabError
from enose_daemon.lab.models import arrays
from enose_daemon.lab.models.registry import Commit, Registry
from enose_daemon.lab.requests import MAX_FEATURES, MAX_NAME
from enose_daemon.lab.responses.runs import Imported
from enose_daemon.store import Store, frames, staging
from enose_daemon.store.tables import DEFAULT_ASSAY, Array, Assay, Curves, Label, Purpose, Run
from enose_daemon.wording import listed
from firmware_protocol import MAX_SENSORS, Sensor, conditions, gas_sensors

# One transaction takes this many runs, or readings, at most. Other writers wait for no longer than that takes.
BATCH_RUNS = 500
BATCH_READINGS = 1_000_000

Row = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """`new` are the places of the runs to add. The others are stored already."""

    runs: list[ImportedRun]
    digests: list[bytes]
    new: list[int]
    redo: redo.Redo
    notices: list[str]

    def outcome(self, first_id: int | None = None) -> Imported:
        kept = {self.redo.predecessors[place].id for place in self.new if place in self.redo.predecessors}
        return Imported(
            added=len(self.new),
            already_stored=len(self.runs) - len(self.new),
            excluded=sum(not row.excluded for row in self.redo.replaced),
            edits_kept=len(self.redo.edited & kept),
            notices=self.notices,
            first_id=first_id,
            last_id=first_id and first_id + len(self.new) - 1,
        )


def import_runs(
    registry: Registry,
    found: Sequence[ImportedRun],
    purpose: Purpose | None = None,
    operator: str = "",
    replace: bool = False,
    assay: str | None = None,
    dry_run: bool = False,
) -> Imported:
    """A run whose numbers are stored already is not added again, unless to `replace` an import."""
    with registry.store.importing:
        plan = _plan(registry.store, found, purpose, operator, replace, assay)
        if dry_run or not (plan.new or plan.redo.replaced):
            return plan.outcome()
        first_id = _store(registry, plan, operator)
    if plan.redo.replaced:
        registry.wait_for_rebuilds()
    return plan.outcome(first_id if plan.new else None)


def report(found: Import, outcome: Imported) -> dict[str, Any]:
    """The preview of the files, with what becomes of their runs."""
    return files.preview(found.runs) | {"skipped": found.skipped} | outcome.model_dump()


def _plan(
    store: Store, found: Sequence[ImportedRun], purpose: str | None, operator: str, redoing: bool, assay: str | None
) -> Plan:
    notices: list[str] = []
    with store.read() as session:
        names = {assay or run.assay or DEFAULT_ASSAY for run in found}
        by_name = {name: assays.find_active(session, name) for name in names}
        known = session.scalars(select(Array).order_by(Array.in_use.desc(), Array.id.desc())).all()
    # A table's rows share one tuple of sensors, which is slow to compare.
    channels = {key: _channels(run, known, notices) for key, run in {_array_key(run): run for run in found}.items()}
    ready = []
    for run in found:
        own = by_name[assay or run.assay or DEFAULT_ASSAY]
        ready.append(_completed(_on_channels(run, channels[_array_key(run)]), own, purpose, operator))
    digests = [runs.digest(_features(run) if run.recording is None else run.recording.readings) for run in ready]
    with store.read() as session:
        redone = redo.find(session, ready, digests) if redoing else redo.Redo()
    new = _not_stored(store, ready, digests, measured_only=redoing)
    if lost := redone.edited - {row.id for row in redone.predecessors.values()}:
        notices.append(
            f"The files now divide into other runs, so the edits of run {listed(sorted(lost))} are not kept."
        )
    if not redoing and (again := _imported_before(store, [ready[place] for place in new])):
        notices.append(f"{listed(again, 3)} was imported before with other options. --replace excludes those runs.")
    return Plan(ready, digests, new, redone, list(dict.fromkeys(notices)))


def _array_key(run: ImportedRun) -> tuple[int, int]:
    return id(run.sensors), run.features_per_sensor


def _channels(run: ImportedRun, known: Sequence[Array], notices: list[str]) -> tuple[Sensor, ...]:
    """Those of a stored array with the same gas sensors: other conditions do not make another array."""
    gases = gas_sensors(run.sensors)
    if len(gases) > MAX_SENSORS or len(gases) * run.features_per_sensor > MAX_FEATURES:
        raise Invalid(
            "bad-file",
            f"{run.source}: the limits are {MAX_SENSORS} sensors and {MAX_FEATURES} features, and it has "
            f"{len(gases)} sensors. Check --columns, --layout or --features-per-sensor.",
        )
    same = [a.channels for a in known if (a.sensors, a.features_per_sensor) == (gases, run.features_per_sensor)]
    if not same or run.sensors in same:
        return run.sensors
    if lost := [channel.name for channel in run.sensors if channel not in same[0]]:
        notices.append(f"{listed(lost)} is not stored: the earlier runs of these sensors have no such condition.")
    return same[0]


def _on_channels(run: ImportedRun, channels: tuple[Sensor, ...]) -> ImportedRun:
    if channels is run.sensors or channels == run.sensors:
        return run

    def arranged(values: Floats, own: tuple[Sensor, ...], wanted: tuple[Sensor, ...]) -> Floats:
        padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
        return padded[..., [own.index(channel) if channel in own else -1 for channel in wanted]]

    if run.recording is not None:
        readings = arranged(run.recording.readings, run.sensors, channels)
        return replace(run, sensors=channels, recording=replace(run.recording, sensors=channels, readings=readings))
    levels = np.empty(0) if run.conditions is None else run.conditions
    levels = arranged(levels, conditions(run.sensors), conditions(channels))
    return replace(run, sensors=channels, conditions=levels if len(levels) else None)


def _completed(run: ImportedRun, assay: Assay, purpose: str | None, operator: str) -> ImportedRun:
    """With its assay, purpose and operator, if the lab can take it."""
    teaches = run.amount if assay.kind == "quantity" else run.label
    purpose = purpose or run.purpose or ("sample" if teaches is None else "training")
    if purpose not in get_args(Purpose):
        raise Invalid("bad-file", f"{run.source}: its purpose must be one of {', '.join(get_args(Purpose))}.")
    try:
        assays.check_run(assay, purpose, run.label, run.amount)
    except LabError as error:
        needs = "a label. Give --label or --label-column" if error.code == "label-needed" else "an --amount-column"
        raise Invalid(error.code, f"{run.source}: a {purpose} run needs {needs}.") from None
    if max(len(text or "") for text in (run.label, run.sample_id, run.lot, run.expected)) > MAX_NAME:
        raise Invalid("bad-file", f"{run.source}: a label, sample id or lot has {MAX_NAME} characters at most.")
    if run.amount is not None and not 0 <= run.amount <= LARGEST:
        raise Invalid("bad-file", f"{run.source}: {run.amount:g} is no amount. Mend it, or give --amount-column none.")
    return replace(run, assay=assay.name, purpose=purpose, operator=run.operator or operator)


def _features(run: ImportedRun) -> Floats:
    values = np.asarray(run.features)
    return np.where(np.abs(values) <= LARGEST, values, np.nan)


def _not_stored(store: Store, found: list[ImportedRun], digests: list[bytes], measured_only: bool) -> list[int]:
    distinct, stored = list(set(digests)), Counter[tuple[str | None, bytes | None]]()
    query = (
        select(Run.assay, Run.digest).where(Run.source.is_(None)) if measured_only else select(Run.assay, Run.digest)
    )
    for start in range(0, len(distinct), BATCH_RUNS):
        with store.read() as session:
            rows = session.execute(query.where(Run.digest.in_(distinct[start : start + BATCH_RUNS])))
            stored.update((row.assay, row.digest) for row in rows)
    new = []
    for place, (run, digest) in enumerate(zip(found, digests, strict=True)):
        # Counted, not merely looked up: a table may rightly hold two equal rows.
        if stored[run.assay, digest]:
            stored[run.assay, digest] -= 1
        else:
            new.append(place)
    return new


def _imported_before(store: Store, found: list[ImportedRun]) -> list[str]:
    names = {(run.assay, run.source_digest): run.file for run in found if run.source_digest}
    query = select(Run.assay, Run.source_digest).where(Run.source_digest.is_not(None), ~Run.replaced).distinct()
    with store.read() as session:
        return [names[key] for row in session.execute(query) if (key := (row.assay, row.source_digest)) in names]


def _store(registry: Registry, plan: Plan, operator: str) -> int:
    """Returns the first new id."""
    store, batches = registry.store, list(_batches(plan))
    if len(batches) <= 1:
        rows = [_row(plan, place) for place in plan.new]
        with registry.commit() as commit:
            first = staging.next_id(commit.session)
            _insert(commit.session, rows, _placed(commit.session, plan, first, _array_ids(commit.session, plan)))
            _finish(commit, plan, first, operator)
        return first
    with store.write() as session:
        array_ids = _array_ids(session, plan)
    with staging.reserved(store, len(plan.new), next(iter(array_ids.values()))) as first:
        with store.read() as session:
            placed = _placed(session, plan, first, array_ids)
        for batch in batches:
            rows = [_row(plan, place) for place in plan.new[batch]]
            with store.write() as session:
                _insert(session, rows, placed[batch])
        with registry.commit() as commit:
            staging.publish(commit.session)
            _finish(commit, plan, first, operator)
    return first


def _batches(plan: Plan) -> Iterator[slice]:
    start = readings = 0
    for end, place in enumerate(plan.new, 1):
        recording = plan.runs[place].recording
        readings += 0 if recording is None else recording.readings.size
        if end - start >= BATCH_RUNS or readings >= BATCH_READINGS or end == len(plan.new):
            yield slice(start, end)
            start, readings = end, 0


def _array_ids(session: Session, plan: Plan) -> dict[tuple[int, int], int]:
    found, ids = {}, dict[object, int]()
    for key, run in {_array_key(plan.runs[place]): plan.runs[place] for place in plan.new}.items():
        if (description := (run.sensors, run.features_per_sensor)) not in ids:
            ids[description] = arrays.described_as(session, *description).id
        found[key] = ids[description]
    return found


def _placed(session: Session, plan: Plan, first: int, array_ids: dict[tuple[int, int], int]) -> list[Row]:
    """Each new run's id, array and position."""
    rows: list[Row] = [
        {
            "id": run_id,
            "array_id": array_ids[_array_key(plan.runs[place])],
            "digest": plan.digests[place],
            "measured_at": plan.runs[place].measured_at,
        }
        for run_id, place in enumerate(plan.new, first)
    ]
    positions.assign(
        session, rows, {plan.digests[place]: row.position for place, row in plan.redo.predecessors.items()}
    )
    return rows


def _row(plan: Plan, place: int) -> Row:
    """With its packed `frames`, or None."""
    run = plan.runs[place]
    row = {name: getattr(run, name) for name in (*DETAILS, "source", "source_digest")} | {"state": "done"}
    if run.recording is not None:
        return row | fingerprints.measurements(run.recording) | {"frames": frames.pack(run.recording)}
    values = _features(run)
    absent = np.isnan(values).reshape(-1, run.features_per_sensor)
    dead = np.flatnonzero(absent.all(axis=1)).tolist() if absent.any() else []
    unmeasured = dict.fromkeys(
        ("baseline", "exposure", "planned_exposure", "fingerprint", "fingerprint_version", "frames")
    )
    flags = tuple(Flag("dead", index) for index in dead)
    return row | unmeasured | {"features": values, "flags": flags, "conditions": run.conditions}


def _insert(session: Session, rows: list[Row], placed: list[Row]) -> None:
    for row, place in zip(rows, placed, strict=True):
        row |= place
    curves = [{"run_id": row["id"], "frames": packed} for row in rows if (packed := row.pop("frames"))]
    labels = [
        {"run_id": row["id"], "label": row["label"], "excluded": row["excluded"], "operator": row["operator"]}
        for row in rows
        if row["label"] is not None
    ]
    for table, new in ((Run, rows), (Curves, curves), (Label, labels)):
        if new:
            session.connection().execute(insert(table), new)


def _finish(commit: Commit, plan: Plan, first: int, operator: str) -> None:
    if plan.redo.replaced:
        redo.apply(commit.session, plan.redo, {place: run_id for run_id, place in enumerate(plan.new, first)}, operator)
        commit.revalidate()
