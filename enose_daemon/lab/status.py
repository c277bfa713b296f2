"""How the instrument and the model stand, and what the operator should know."""

from importlib.metadata import version as installed_version

from enose_daemon.analysis import learning
from enose_daemon.lab import health, questions, runs
from enose_daemon.lab.acquisition.engine import RunEngine
from enose_daemon.lab.errors import listed
from enose_daemon.lab.models import catalogue, inputs
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses import DriftView, Health, Status
from enose_daemon.lab.settings import Settings
from enose_daemon.store import Store
from enose_daemon.store.tables import DEFAULT_ASSAY, Array

VERSION = installed_version("enose")
LOW_DISK_BYTES = 200 * 2**20


def health_of(store: Store, engine: RunEngine) -> Health:
    return Health(instrument=engine.status().connection_with_hint, storage=store.health(), version=VERSION)


def status_of(settings: Settings, registry: Registry, engine: RunEngine, assay: str = DEFAULT_ASSAY) -> Status:
    store, instrument, active, series = registry.store, engine.status(), engine.active, engine.series
    snapshot, array = registry.snapshot(assay), registry.array
    latest = health.latest_run(store, array)

    def sensors(*kinds: str) -> list[str]:
        return [array.names[index] for index in learning.flagged(latest.flags, *kinds)] if latest and array else []

    status = Status(
        instrument=instrument.connection,
        storage=store.health(),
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
        questions=len(questions.waiting(store, snapshot.model, settings.questions)[0]) if snapshot else 0,
        collection=series.view if series else None,
        dropped_lines=instrument.dropped_lines,
        lost_frames=instrument.lost_frames,
        free_bytes=store.free_bytes(),
    )
    status.notices = _notices(status, snapshot, array)
    if latest and snapshot and inputs.is_short(latest, snapshot.model) and not settings.cycle.adaptive:
        status.notices.append(inputs.TOO_SHORT)
    return status


def _drift(snapshot: Snapshot) -> DriftView:
    drift, names = snapshot.classifier.drift(), snapshot.model.array.names
    sensors = [names[index] for index in drift.sensors]
    return DriftView(score=drift.score, calibration_due=snapshot.calibration_due, sensors=sensors)


def _notices(status: Status, snapshot: Snapshot | None, array: Array | None) -> list[str]:
    notices = []
    if status.warming_up:
        notices.append(learning.warming_up(status.warming_up))
    if status.failed_sensors:
        notices.append(f"Dead or at a rail, and left out of answers: {listed(status.failed_sensors)}.")
    if snapshot and status.drift:
        if snapshot.doubt:
            notices.append(f"{snapshot.doubt} Until that is done, answers are uncertain.")
        elif status.drift.calibration_due:
            notices.append(f"Calibration is due. Moved most: {listed(status.drift.sensors, 5) or 'all sensors'}.")
        if array and array.id != snapshot.model.array_id:
            notices.append("The model is for other sensors than the board's. Calibrate it here, or train again.")
    if status.free_bytes < LOW_DISK_BYTES:
        notices.append(f"The disk has only {status.free_bytes >> 20} MiB left.")
    return notices
