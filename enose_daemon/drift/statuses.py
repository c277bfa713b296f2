"""Whether a lab may act on an answer, and if not, why and what to do. The first rule that applies decides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enose_daemon.drift.answers import NextStep, Status, Verification
from enose_daemon.drift.discriminant import Odds
from enose_daemon.drift.prototypes import Nearness

# An answer less sure than this is not "ok".
CONFIDENT = 0.9
# Log odds past this add nothing: samples taught the views, so they can be sure and wrong.
MOST_LOG_ODDS = 8.0
# An answer's support adds up, with these weights: the views' log odds; the log of how many times further the next
# class's prototype is than its own; less the log of its coarse distance; less the views that take it for untaught.
ODDS_WEIGHT, MARGIN_WEIGHT, COARSE_WEIGHT, UNTAUGHT_WEIGHT = 0.6, 0.4, 1.3, 0.9
# "ok" needs this much. It needs more if the prototype was taught on the sensors as they are, which brings it nearer
# to every smell, and more again if the calibration is not yet verified.
LEAST_SUPPORT, IF_CURRENT, IF_UNVERIFIED = -0.5, 2.6, 2.5
# A run is unknown when its novelty score is this large for every class.
UNKNOWN = 2.5

CALIBRATE, MEASURE_AGAIN = NextStep("calibrate"), NextStep("measure-again")


class Doubt(NamedTuple):
    status: Status
    reason: str = ""
    next_step: NextStep | None = None
    sensors: tuple[int, ...] = ()


NO_DOUBT = Doubt("ok")


class Evidence(NamedTuple):
    """About one run. The lists have an entry for each class: see Odds and Nearness."""

    probabilities: list[float]
    untaught: int
    distances: list[float]
    novelty: list[float]
    coarse: list[float]


def evidence(odds: Odds, nearness: Nearness) -> list[Evidence]:
    return list(map(Evidence, odds.probabilities.tolist(), odds.untaught, *(part.tolist() for part in nearness)))


@dataclass(frozen=True)
class Standing:
    """What is known of the model, whatever the run. The lists have an entry for each class.

    `stale`: it has had no label since the sensors moved. `odd`: its last runs were outside its limit. `cleared`: and
    the reference had not moved. `unlabelled` are the classes that new sensors have yet to be taught.
    """

    names: Sequence[str]
    reference: int
    verification: Verification
    due: bool
    reference_moved: bool
    moved_sensors: tuple[int, ...]
    stale: Sequence[bool]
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
            return self.between_classes(label, run)
        # Whatever the bottle held is now taken for the reference.
        if label != self.reference and self._supported(label, run, IF_UNVERIFIED):
            return NO_DOUBT
        return Doubt("uncertain", self.verification.reason, self.verification.next_step)

    def between_classes(self, label: int, run: Evidence) -> Doubt:
        if self._supported(label, run):
            return NO_DOUBT
        probabilities, distances = run.probabilities, run.distances
        if probabilities[label] >= CONFIDENT and run.untaught:
            reason = f"It differs from other runs of {self.names[label]}, and may be a smell that was never taught."
            return Doubt("uncertain", reason, NextStep("confirm", label))
        others = [other for other in range(len(distances)) if other != label]
        if probabilities[label] < CONFIDENT:
            rival = max(others, key=probabilities.__getitem__)
        else:
            rival = min(others, key=distances.__getitem__)
        wanted = rival if self.stale[rival] and not self.stale[label] else label
        reason = f"It may also be {self.names[rival]}."
        if self.stale[wanted]:
            reason += f" No run of {self.names[wanted]} has been confirmed since the sensors moved."
        return Doubt("uncertain", reason, NextStep("confirm", wanted))

    def _supported(self, label: int, run: Evidence, more: float = 0.0) -> bool:
        needed = LEAST_SUPPORT + more + (0 if self.stale[label] else IF_CURRENT)
        return run.probabilities[label] >= CONFIDENT and support(label, run) >= needed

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
        if self.stale[label]:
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


def support(label: int, run: Evidence) -> float:
    probability = run.probabilities[label]
    log_odds = min(math.log(probability / max(1 - probability, 1e-12)), MOST_LOG_ODDS)
    own, rival = run.distances[label], min(run.distances[:label] + run.distances[label + 1 :])
    margin, coarse = math.log((rival + 1e-9) / (own + 1e-9)), math.log(run.coarse[label] + 1e-9)
    return ODDS_WEIGHT * log_odds + MARGIN_WEIGHT * margin - COARSE_WEIGHT * coarse - UNTAUGHT_WEIGHT * run.untaught
