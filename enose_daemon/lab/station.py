"""The whole lab, opened and closed as one, and how it stands."""

from importlib.metadata import version as installed_version
from typing import Self

from enose_daemon.lab import health, models, quality, rebuilding, review, runs
from enose_daemon.lab.answers import Answers, calibration_due, warming_up
from enose_daemon.lab.bench import Bench
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import listed
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.views import DriftView, Health, Status

VERSION = installed_version("enose")
LOW_DISK_BYTES = 200 * 2**20


class Station:
    def __init__(self, settings: Settings) -> None:
        self.lab = Lab(settings)
        self.answers = Answers(self.lab)
        self.bench = Bench(self.lab, self.answers)
        self.lab.on_change = lambda: self.lab.events.publish("status", self.status)

    def open(self) -> None:
        """Start on the instrument."""
        self.bench.open()
        # In case the last daemon stopped between a correction and its rebuild.
        rebuilding.schedule(self.lab)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.bench.close()
        self.lab.close()

    def health(self) -> Health:
        return Health(instrument=self.bench.status().connection, storage=self.lab.store.health(), version=VERSION)

    def status(self) -> Status:
        lab, instrument, cycle, collecting = self.lab, self.bench.status(), self.bench.cycle, self.bench.collecting
        with lab.lock:
            version, drift, latest, array = lab.version, self._drift(), health.latest(lab), lab.array

        def sensors(*kinds: str) -> list[str]:
            return [array.sensors[i].name for i in quality.flagged(latest.flags, *kinds)] if latest and array else []

        status = Status(
            **dict(self.health()),
            busy=instrument.busy or cycle is not None,
            run_id=cycle.run.id if cycle else None,
            phase=None if instrument.phase is None else runs.PHASE_NAMES[instrument.phase],
            seconds_left=instrument.seconds_left,
            prompt=instrument.prompt,
            notices=[],
            warming_up=sensors("unsettled"),
            failed_sensors=sensors(*quality.FAILED),
            model=models.view(lab, version.model) if version else None,
            classes=version.classes if version else [],
            drift=drift,
            questions=len(review.questions(lab).items),
            collection=collecting.view if collecting else None,
            dropped_lines=instrument.dropped_lines,
            lost_frames=instrument.lost_frames,
            free_bytes=lab.store.free_bytes(),
        )
        status.notices = self._notices(status)
        if latest and version and quality.is_short(latest, version.model) and not lab.settings.cycle.adaptive:
            status.notices.append(quality.TOO_SHORT)
        return status

    def _drift(self) -> DriftView | None:
        if (version := self.lab.version) is None:
            return None
        drift, names = version.classifier.drift(), version.model.array.names
        sensors = [names[index] for index in drift.sensors]
        return DriftView(score=drift.score, calibration_due=calibration_due(version), sensors=sensors)

    def _notices(self, status: Status) -> list[str]:
        notices, array = [], self.lab.array
        if status.warming_up:
            notices.append(warming_up(status.warming_up))
        if status.failed_sensors:
            notices.append(f"Dead or at a rail, and left out of answers: {listed(status.failed_sensors)}.")
        if status.model and status.drift:
            if array and array.id != status.model.array_id:
                notices.append("The model is for other sensors than the board's. Calibrate it here, or train again.")
            elif flaw := self.lab.flaw():
                notices.append(f"{flaw} Until that is done, answers are uncertain.")
            elif status.drift.calibration_due:
                notices.append(f"Calibration is due. Moved most: {listed(status.drift.sensors, 5) or 'all sensors'}.")
        if self.lab.rebuilding:
            notices.append("The model is being rebuilt after a correction. Until then the old one answers.")
        if status.free_bytes < LOW_DISK_BYTES:
            notices.append(f"The disk has only {status.free_bytes >> 20} MiB left.")
        return notices
