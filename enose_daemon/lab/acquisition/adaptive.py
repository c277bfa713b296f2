"""The adaptive cycle: each phase ends once it has done its work."""

from enose_daemon.analysis import learning
from enose_daemon.features import COLUMNS, Recording, fingerprint, settling
from enose_daemon.lab import results
from enose_daemon.lab.models.registry import Registry
from enose_daemon.store.tables import Run
from firmware_protocol import Phase

LOOK_EVERY_S = 1.0
# The shares of the test phase at which more of the fingerprint becomes known.
MOMENTS = sorted({column.moment for column in COLUMNS if column.moment < 1})
# An odd run drifts out of its class's limit as more columns come in. So a test phase is only ended while the run is
# well inside: within this share of the limit at the first moment, and within this at the later ones.
FIRST_NOVELTY, LATER_NOVELTY = 0.5, 0.75


class AdaptiveCycle:
    """Only a sample's test phase is cut short: training and reference runs must have every column."""

    def __init__(self, registry: Registry, run: Run) -> None:
        self._registry, self._run = registry, run
        self._looked_at = -LOOK_EVERY_S
        self._moments_seen = 0
        self._over: Phase | None = None
        # Once the test phase has been ended early: how long a whole one is.
        self.planned_exposure: float | None = None

    def phase_is_over(self, recording: Recording) -> bool:
        """True once for a phase, at most."""
        phase = Phase(recording.phases[-1])
        if phase == self._over or recording.seconds[-1] < self._looked_at + LOOK_EVERY_S:
            return False
        self._looked_at = recording.seconds[-1]
        has_done_its_work = {
            Phase.BASELINE: settling.steady,
            Phase.TEST: self._answer_is_ok,
            Phase.CLEAN: settling.recovered,
        }
        if has_done_its_work[phase](recording):
            self._over = phase
        return phase == self._over

    def _answer_is_ok(self, recording: Recording) -> bool:
        snapshot = self._registry.snapshot(self._run.assay)
        if self._run.purpose != "sample" or snapshot is None or snapshot.model.exposure is None:
            return False
        whole, exposure = snapshot.model.exposure, recording.during(Phase.TEST).duration
        moments = sum(moment * whole <= exposure for moment in MOMENTS)
        if moments == self._moments_seen:
            return False
        self._moments_seen = moments
        result = results.provisional(snapshot, self._run, recording)
        if result is None or result.status != "ok":
            return False
        if result.label is not None:
            novelty = snapshot.classifier.novelty(learning.masked([fingerprint(recording, whole)]))
            if novelty[0, snapshot.classes.index(result.label)] > (FIRST_NOVELTY if moments == 1 else LATER_NOVELTY):
                return False
        self.planned_exposure = whole
        return True
