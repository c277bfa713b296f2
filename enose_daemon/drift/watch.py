"""Evidence that calibration is due: Page's cumulative sum, over how far runs lie from every class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from enose_daemon.drift.answers import Drift
from enose_daemon.drift.belief import LARGEST, patterns
from enose_daemon.drift.discriminant import Discriminant
from enose_daemon.drift.method import Floats, Saved, State

# A run adds the logarithm of its strangeness over this,
TOLERATED = 1.2
# but no more than ±1, so that a few odd runs cannot raise the alarm. This sum does,
ALARM = 6.0
# and the sum stops at this many alarms, so that it can fall again.
CEILING = 3.0
# The blame is a mean over about this many runs.
BLAME_RUNS = 10
# A sensor is named if its mean squared residual is this many variances, and this share of the worst sensor's.
NAMED_VARIANCES, NAMED_SHARE = 4.0, 0.25


@dataclass(frozen=True, eq=False)
class Watch:
    """`blame` is each feature's recent squared residual, given the other features, over its variance."""

    evidence: float
    blame: Floats

    def after(self, z: Floats, against: Discriminant) -> "Watch":
        strangeness = against.strangeness(z)
        gaps, residuals = z - against.belief.means[strangeness.argmin(axis=1)], np.zeros_like(z)
        for runs, seen in patterns(z):
            precision = against.belief.precision_of(seen)
            residuals[np.ix_(runs, seen)] = (gaps[runs][:, seen] @ precision) ** 2 / precision.diagonal()
        evidence, blame = self.evidence, self.blame
        steps = np.log(np.clip(strangeness.min(axis=1) / TOLERATED, 1 / np.e, np.e))
        for step, residual in zip(steps.tolist(), np.minimum(residuals, LARGEST), strict=True):
            evidence = min(max(evidence + step, 0.0), CEILING * ALARM)
            blame = blame + (residual - blame) / BLAME_RUNS
        return Watch(evidence, blame)

    def report(self, per_sensor: int) -> Drift:
        score, blame = self.evidence / ALARM, self.blame.reshape(-1, per_sensor).mean(axis=1)
        least = max(min(NAMED_VARIANCES, blame.max()), NAMED_SHARE * blame.max()) if score >= 0.5 else np.inf
        worst = np.argsort(-blame, kind="stable")
        return Drift(score, score >= 1, worst[blame[worst] >= least].tolist())

    def state(self) -> State:
        return vars(self)

    @classmethod
    def restore(cls, saved: Saved, features: int) -> Self:
        evidence = float(saved.within("evidence", 0, CEILING * ALARM))
        return cls(evidence, saved.within("blame", 0, 2 * LARGEST, features))
