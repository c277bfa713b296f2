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
# A run is unknown when its novelty score is this large for every class.
UNKNOWN = 2.5
# It is not "ok" when it is this much nearer to an untaught smell (see Odds).
UNTAUGHT = 3.5


class Term(NamedTuple):
    """A part of an answer's support: a logarithm, held within bounds and weighted."""

    weight: float
    low: float = -math.inf
    high: float = math.inf

    def __call__(self, logarithm: float) -> float:
        return self.weight * min(max(logarithm, self.low), self.high)


# The views' odds. Samples taught the views, so they can be sure and wrong.
ODDS = Term(0.4, high=10)
# How many times further the next class's prototype is than its own. It counts above all when it is nearer.
MARGIN = Term(8, high=0.2)
# The run's coarse distance, its novelty score, and how much nearer it is to an untaught smell.
COARSE, NOVELTY, NEARER = Term(-1.2, low=-2), Term(-1.5, low=-2), Term(-0.9)
# For a class that has moved without a label: how far it lies from its neighbours, beside other classes.
ISOLATION = Term(5, -1, 1)
# "ok" needs this much support. It needs more if the prototype was taught on the sensors as they are, which brings
# it nearer to every smell, and more again if the calibration is not yet verified.
LEAST_SUPPORT, IF_CURRENT, IF_UNVERIFIED = -1.0, 4.0, 8.0
TINY = 1e-12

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
    untaught: float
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
    isolation: Sequence[float]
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
        if label != self.reference and self._supported(label, run, IF_UNVERIFIED):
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
        wanted = rival if self.stale[rival] and not self.stale[label] else label
        reason = f"It may also be {self.names[rival]}."
        if self.stale[wanted]:
            reason += f" No run of {self.names[wanted]} has been confirmed since the sensors moved."
        return Doubt("uncertain", reason, NextStep("confirm", wanted))

    def _supported(self, label: int, run: Evidence, more: float = 0.0) -> bool:
        if run.probabilities[label] < CONFIDENT or run.untaught >= UNTAUGHT:
            return False
        of_class = ISOLATION(self.isolation[label]) if self.stale[label] else -IF_CURRENT
        return support(label, run) + of_class >= LEAST_SUPPORT + more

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
    probability, own = run.probabilities[label], run.distances[label]
    rival = min(run.distances[:label] + run.distances[label + 1 :])
    return (
        ODDS(math.log(probability / (1 - probability + TINY)))
        + MARGIN(math.log((rival + TINY) / (own + TINY)))
        + COARSE(math.log(run.coarse[label] + TINY))
        + NOVELTY(math.log(run.novelty[label] + TINY))
        + NEARER(run.untaught)
    )
