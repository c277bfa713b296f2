"""Whether a lab may act on an answer, and if not, why and what to do. The first rule that applies decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enose_daemon.drift.answers import NextStep, Status, Verification
from enose_daemon.drift.support import ClassHistory, Evidence, supported

# An answer less sure than this is not "ok".
CONFIDENT = 0.9
# A run is unknown when its novelty score is this large for every class.
UNKNOWN = 2.5
# It is not "ok" when it is this much nearer to an untaught smell (see Odds).
UNTAUGHT = 3.5


CALIBRATE, MEASURE_AGAIN = NextStep("calibrate"), NextStep("measure-again")


class Doubt(NamedTuple):
    status: Status
    reason: str = ""
    next_step: NextStep | None = None
    sensors: tuple[int, ...] = ()


NO_DOUBT = Doubt("ok")


@dataclass(frozen=True)
class Standing:
    """What is known of the model, whatever the run. The lists have an entry for each class.

    `odd`: its last runs were outside its limit. `cleared`: and the reference had not moved.
    `unlabelled` are the classes that new sensors have yet to be taught.
    """

    names: Sequence[str]
    reference: int
    verification: Verification
    due: bool
    reference_moved: bool
    moved_sensors: tuple[int, ...]
    history: ClassHistory
    odd: Sequence[bool]
    cleared: Sequence[bool]
    unlabelled: Sequence[int]

    def doubt(self, label: int, run: Evidence) -> Doubt:
        """Of giving a run this label."""
        if self.verification.outcome == "refused":
            return Doubt("uncertain", self.verification.reason, CALIBRATE)
        if self.unlabelled:
            wanted = label if label in self.unlabelled else self.unlabelled[0]
            reason = f"The new sensors have not been taught {self.names[wanted]} yet. Confirm one run of it."
            return Doubt("uncertain", reason, NextStep("confirm", wanted))
        if run.novelty[label] > 1:
            return self._outside_limit(label, run.novelty)
        if self.due:
            return self._drifted("uncertain")
        if self.verification.outcome == "accepted":
            return self._between_classes(label, run)
        # Whatever the bottle held is now taken for the reference.
        if label != self.reference and self._supported(label, run, verified=False):
            return NO_DOUBT
        return Doubt("uncertain", self.verification.reason, self.verification.next_step)

    def doubtful(self, label: int, run: Evidence) -> bool:
        """Whether the run itself is in doubt, however the calibration and the drift stand."""
        return run.novelty[label] > 1 or not self._supported(label, run)

    def _between_classes(self, label: int, run: Evidence) -> Doubt:
        if self._supported(label, run):
            return NO_DOUBT
        probabilities, distances = run.probabilities, run.distances
        if probabilities[label] >= CONFIDENT and run.untaught > 1:
            reason = f"It differs from other runs of {self.names[label]}, and may be a smell that was never taught."
            return Doubt("uncertain", reason, NextStep("confirm", label))
        others = [other for other in range(len(distances)) if other != label]
        if probabilities[label] < CONFIDENT:
            rival = max(others, key=probabilities.__getitem__)
        else:
            rival = min(others, key=distances.__getitem__)
        wanted = rival if self.history.stale[rival] and not self.history.stale[label] else label
        reason = f"It may also be {self.names[rival]}."
        if self.history.stale[wanted]:
            reason += f" No run of {self.names[wanted]} has been confirmed since the sensors moved."
        return Doubt("uncertain", reason, NextStep("confirm", wanted))

    def _supported(self, label: int, run: Evidence, verified: bool = True) -> bool:
        sure = run.probabilities[label] >= CONFIDENT and run.untaught < UNTAUGHT
        return sure and supported(label, run, self.history, verified)

    def _outside_limit(self, label: int, novelty: list[float]) -> Doubt:
        name, confirm = self.names[label], NextStep("confirm", label)
        status: Status = "unknown" if min(novelty) > UNKNOWN else "uncertain"
        if self.cleared[label] and not self.reference_moved:
            reason = f"It differs from {name} as it was taught, and the reference has not moved."
            return Doubt(status, f"{reason} The product has moved, or this is a smell that was never taught.", confirm)
        if self.due or self.reference_moved:
            return self._drifted(status)
        what = "It is unlike every class that was taught." if status == "unknown" else f"It is unusual for {name}."
        if self.verification.outcome == "unverified":
            return Doubt(status, f"{what} {self.verification.reason}", self.verification.next_step)
        if self.history.stale[label]:
            return Doubt(status, f"{what} No run of {name} has been confirmed since the sensors moved.", confirm)
        if status == "uncertain" and not self.odd[label]:
            return Doubt(status, f"{what} Measure it again.", MEASURE_AGAIN)
        return Doubt(
            status, f"{what} The reference will show whether the sensors or the product have moved.", CALIBRATE
        )

    def _drifted(self, status: Status) -> Doubt:
        if self.reference_moved:
            reason = "The sensors have moved: the reference no longer reads as it did. Calibrate."
        else:
            reason = (
                "Recent runs have moved. Calibrate: the reference will show whether the sensors or the product did."
            )
        return Doubt(status, reason, CALIBRATE, self.moved_sensors)
