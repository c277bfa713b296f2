"""The adaptive cycle: each phase ends once it has done its work."""

from enose_daemon.features import Recording, settling
from enose_daemon.lab import early
from enose_daemon.lab.context import Lab
from enose_daemon.lab.history import Version
from enose_daemon.store.tables import Run
from firmware_protocol import Phase

LOOK_EVERY_S = 1.0


class Pace:
    """Only a sample's test phase is cut short: training and reference runs must stay comparable."""

    def __init__(self, lab: Lab, models: early.Early, run: Run) -> None:
        self._lab, self._models, self._run = lab, models, run
        self._looked_at = -LOOK_EVERY_S
        self._over: Phase | None = None
        if version := self._answering():
            models.order(version)

    def phase_is_over(self, curves: Recording) -> bool:
        """True once for a phase, at most."""
        phase = Phase(curves.phases[-1])
        if phase == self._over or curves.seconds[-1] < self._looked_at + LOOK_EVERY_S:
            return False
        self._looked_at = curves.seconds[-1]
        if (settling.steady, self._answer_is_safe, settling.recovered)[phase](curves):
            self._over = phase
        return phase == self._over

    def _answer_is_safe(self, curves: Recording) -> bool:
        version = self._answering()
        glimpse = early.glimpse(self._models.ready(version), curves) if version else None
        return glimpse is not None and glimpse.safe

    def _answering(self) -> Version | None:
        """The model in force, if it may end this run's test phase."""
        version = self._lab.version
        if version and self._run.purpose == "sample" and version.model.array_id == self._run.array_id:
            return None if self._lab.flaw() else version
        return None
