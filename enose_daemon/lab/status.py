"""How the instrument and the model stand, and what the operator should know."""

from collections.abc import Sequence
from importlib.metadata import version as installed_version

from sqlalchemy import func, select

from enose_daemon.analysis import learning
from enose_daemon.lab import assays, checks, health, questions, runs
from enose_daemon.lab.acquisition.engine import RunEngine
from enose_daemon.lab.models import catalogue, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.models import AssayView, CycleView
from enose_daemon.lab.responses.results import NextStep
from enose_daemon.lab.responses.status import DriftView, Health, Status, VerificationView
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.worklists import views as worklist_views
from enose_daemon.lab.worklists.runner import WorklistRunner
from enose_daemon.store import Store
from enose_daemon.store.errors import describe
from enose_daemon.store.tables import DEFAULT_ASSAY, Array, Assay, Edit
from enose_daemon.wording import listed

VERSION = installed_version("enose")
LOW_DISK_BYTES = 200 * 2**20
MOST_DAMAGE_LISTED = 100


def health_of(store: Store, engine: RunEngine) -> Health:
    return Health(
        instrument=engine.status().connection_with_hint,
        storage=store.health(),
        damaged=_damaged(store),
        version=VERSION,
    )


def status_of(
    settings: Settings, registry: Registry, engine: RunEngine, worklists: WorklistRunner, assay: str = DEFAULT_ASSAY
) -> Status:
    store, instrument, active = registry.store, engine.status(), engine.active
    snapshot, array = registry.snapshot(assay), registry.array
    if snapshot is None and assay != DEFAULT_ASSAY:
        with store.read() as session:
            assays.find(session, assay)
    latest = health.latest_run(store, array)
    with store.read() as session:
        last_edit_id = session.scalar(select(func.max(Edit.id)))

    def sensors(*kinds: str) -> list[str]:
        return [array.names[index] for index in learning.flagged(latest.flags, *kinds)] if latest and array else []

    status = Status(
        instrument=instrument.connection,
        storage=store.health(),
        damaged=_damaged(store),
        version=VERSION,
        busy=instrument.busy or active is not None,
        run_id=active.run.id if active else None,
        phase=None if instrument.phase is None else runs.PHASE_NAMES[instrument.phase],
        seconds_left=instrument.seconds_left,
        prompt=instrument.prompt,
        prompt_action=instrument.action,
        notices=[],
        warming_up=sensors("unsettled"),
        failed_sensors=sensors(*learning.FAILED),
        model=catalogue.view(registry, snapshot.model) if snapshot else None,
        classes=snapshot.classes if snapshot else [],
        drift=_drift(snapshot) if snapshot else None,
        verification=_verification(snapshot) if snapshot else None,
        questions=len(questions.waiting(store, snapshot.model, settings.questions)[0]) if snapshot else 0,
        last_edit_id=last_edit_id,
        collection=worklists.collection(),
        worklist=worklist_views.current(registry),
        last_check=checks.latest(store, array.id) if array else None,
        failed_check=snapshot.model.failed_check if snapshot else None,
        dropped_lines=instrument.dropped_lines,
        lost_frames=instrument.lost_frames,
        free_bytes=store.free_bytes(),
    )
    status.notices = _notices(status, snapshot, array) + _damage_notices(registry)
    if latest and snapshot and latest.assay == assay and inputs.is_planned_short(latest, snapshot.model):
        status.notices.append(inputs.TOO_SHORT)
    for name, other in registry.snapshots.items():
        if other is not snapshot and (notice := model_notice(other)):
            status.notices.append(f"{name}: {notice}")
    return status


def assay_views(settings: Settings, registry: Registry, found: Sequence[Assay]) -> list[AssayView]:
    def view(assay: Assay, snapshot: Snapshot | None) -> AssayView:
        return AssayView(
            name=assay.name,
            kind=assay.kind,
            reference=snapshot.model.reference if snapshot else assay.reference,
            unit=assay.unit,
            false_alarm_rate=assay.false_alarm_rate,
            cycle=CycleView(**dict(assays.cycle(assay, settings.cycle))),
            model=catalogue.view(registry, snapshot.model) if snapshot else None,
            classes=snapshot.classes if snapshot else [],
            calibration_due=snapshot is not None and snapshot.calibration_due,
            notice=model_notice(snapshot) if snapshot else None,
            operator=assay.operator,
            created_at=assay.at,
            retired_at=assay.retired_at,
            retired_by=assay.retired_by,
        )

    return [view(assay, registry.snapshot(assay.name)) for assay in found]


def model_notice(snapshot: Snapshot) -> str | None:
    drift, verification = _drift(snapshot), _verification(snapshot)
    if snapshot.doubt:
        return f"{snapshot.doubt} Until that is done, answers are uncertain."
    if verification and verification.outcome != "accepted":
        return verification.reason
    if drift.calibration_due:
        return f"Calibration is due. Moved most: {listed(drift.sensors, 5) or 'all sensors'}."
    if drift.products:
        return f"Samples of {listed(drift.products)} have moved and the reference has not: the product has changed."
    return None


def _drift(snapshot: Snapshot) -> DriftView:
    drift, names = snapshot.drift, snapshot.model.array.names
    return DriftView(
        score=drift.score,
        calibration_due=snapshot.calibration_due,
        sensors=[names[index] for index in drift.sensors],
        cause=drift.cause,
        products=list(drift.products),
    )


def _verification(snapshot: Snapshot) -> VerificationView | None:
    if snapshot.model.assay_kind != "identity":
        return None
    outcome, reason, step = snapshot.classifier.verification()
    next_step = NextStep(action=step.action, label=step.label) if step else None
    return VerificationView(outcome=outcome, reason=reason, next_step=next_step)


def _damaged(store: Store) -> list[str]:
    return [str(damage) for damage in sorted(store.damaged)[:MOST_DAMAGE_LISTED]]


def _damage_notices(registry: Registry) -> list[str]:
    store, advice = registry.store, "The card or disk may be failing: make a backup, and keep the earlier ones."
    notices = list(registry.unreadable.values())
    if damaged := sorted(store.damaged):
        notices.append(f"Damaged on the disk, and not used: {describe(damaged)}. {advice}")
    if repaired := sorted(store.repaired):
        notices.append(f"Damaged on the disk, and repaired: {describe(repaired)}. {advice}")
    return notices


def _notices(status: Status, snapshot: Snapshot | None, array: Array | None) -> list[str]:
    notices = []
    if status.warming_up:
        notices.append(learning.warming_up(status.warming_up))
    if status.failed_sensors:
        notices.append(f"Dead or at a rail, and left out of answers: {listed(status.failed_sensors)}.")
    if snapshot:
        if notice := model_notice(snapshot):
            notices.append(notice)
        if array and array.id != snapshot.model.array_id:
            notices.append("The model is for other sensors than the board's. Calibrate it here, or train again.")
    if status.free_bytes < LOW_DISK_BYTES:
        notices.append(f"The disk has only {status.free_bytes >> 20} MiB left.")
    return notices
