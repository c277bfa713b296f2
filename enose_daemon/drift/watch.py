"""Evidence that calibration is due: Page's cumulative sum, over how far runs lie from every class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from enose_daemon.drift.answers import Drift
from enose_daemon.drift.belief import LARGEST, Belief, patterns
from enose_daemon.drift.discriminant import Discriminant
from enose_daemon.drift.leeway import Leeway
from enose_daemon.drift.method import Floats, Ints, Saved, State
from enose_daemon.drift.space import Space

# A run adds the logarithm of its squared distance over this many times the usual one,
TOLERATED = 1.7
# but no more than ±1, so that a few odd runs cannot raise the alarm. This sum does,
ALARM = 6.0
# and the sum stops at this many alarms, so that it can fall again.
CEILING = 3.0
# The blame is a mean over about this many runs.
BLAME_RUNS = 10
# A sensor is named if its mean squared residual is this many variances, and this share of the worst sensor's.
NAMED_VARIANCES, NAMED_SHARE = 4.0, 0.25
# Runs are compared with the latest model until this many have followed a calibration, and from then on with that
# one: a model that follows slow drift would otherwise hide it for ever.
SETTLING_RUNS = 100


@dataclass(frozen=True, eq=False)
class Watch:
    """`blame` is each feature's recent squared residual, given the other features, over its variance."""

    blame: Floats
    evidence: float = 0.0
    runs: int = 0
    settled: Discriminant | None = None

    @property
    def room(self) -> int:
        """How many runs `after` may be given at once."""
        return SETTLING_RUNS - self.runs % SETTLING_RUNS

    def settled_on(self, model: Discriminant, leeway: Leeway) -> "Watch":
        return replace(self, settled=replace(model, reach=np.full(len(model.reach), leeway.usual), wander=0.0))

    def after(self, z: Floats, model: Discriminant, leeway: Leeway) -> "Watch":
        against = self.settled or replace(model, reach=model.reach * (leeway.usual / leeway.reach))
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
        watch = Watch(blame, evidence, self.runs + len(z), self.settled)
        return watch if self.settled or watch.runs < SETTLING_RUNS else watch.settled_on(model, leeway)

    def select(self, features: Ints) -> "Watch":
        return replace(self, blame=self.blame[features], settled=self.settled and self.settled.select(features))

    def report(self, per_sensor: int) -> Drift:
        score, blame = self.evidence / ALARM, self.blame.reshape(-1, per_sensor).mean(axis=1)
        least = max(min(NAMED_VARIANCES, blame.max()), NAMED_SHARE * blame.max()) if score >= 0.5 else np.inf
        worst = np.argsort(-blame, kind="stable")
        return Drift(score, score >= 1, worst[blame[worst] >= least].tolist())

    def state(self) -> State:
        state: State = {"blame": self.blame, "evidence": self.evidence, "watched": self.runs}
        if self.settled is None:
            return state
        return {**state, **self.settled.belief.state("settled"), "settled.reach": self.settled.reach}

    @classmethod
    def restore(cls, saved: Saved, space: Space) -> Self:
        features, settled = len(space.knee), None
        if "settled.reach" in saved.arrays:
            reach = saved.within("settled.reach", 1e-9, np.inf, saved.classes)
            settled = Discriminant(space, Belief.restore(saved, "settled", features), reach, 0.0)
        evidence = float(saved.within("evidence", 0, CEILING * ALARM))
        return cls(saved.within("blame", 0, 2 * LARGEST, features), evidence, int(saved.ints("watched")), settled)
