"""Whether the evidence about a run, taken together, is enough for "ok".

The weights were fitted to public recordings, each with its sign fixed beforehand: docs/accuracy.md says to which.
"""

from collections.abc import Sequence
from math import log, log1p
from operator import mul
from typing import NamedTuple

from enose_daemon.drift.discriminant import Odds
from enose_daemon.drift.prototypes import Nearness

# The views' log odds count up to this: samples taught the views, so they can be sure and wrong.
MOST_LOG_ODDS = 14.0
# A novelty under this says no more, nor do margins outside these logarithms, nor more runs than these.
LEAST_NOVELTY, MARGINS, MOST_RUNS = 0.135, (-1.0, 0.2), 20
# With fewer degrees of freedom than this, training did not show how the classes differ well enough to outlast drift.
# That counts in full at the first of these log odds, and not at all from the second.
WELL_TRAINED, UNDERTRAINED_ODDS = 256, (4.0, 12.0)
TINY = 1e-12


class Terms(NamedTuple):
    """Support is the sum of these times their weights, and must be positive. Most are natural logarithms."""

    constant: float
    odds: float
    novelty: float
    untaught: float
    isolation: float
    undertrained: float
    unverified: float
    margin: float = 0.0
    runs: float = 0.0
    own_move: float = 0.0
    drifted: float = 0.0
    widening: float = 0.0


# For a class with no label since the sensors moved, and for one with.
STALE = Terms(
    constant=-1.97,
    odds=0.6,
    novelty=-0.8,
    untaught=-0.2,
    isolation=0.83,
    undertrained=-2.3,
    unverified=-0.2,
    margin=2.5,
    runs=0.4,
    own_move=-0.82,
)
CURRENT = Terms(
    constant=-2.53,
    odds=0.26,
    novelty=-1.76,
    untaught=-0.2,
    isolation=0.6,
    undertrained=-3.6,
    unverified=-0.2,
    drifted=-3.0,
    widening=-1.17,
)


class Evidence(NamedTuple):
    """About one run. The lists have an entry for each class: see Odds and Nearness."""

    probabilities: list[float]
    untaught: float
    distances: list[float]
    novelty: list[float]


class ClassHistory(NamedTuple):
    """The lists have an entry for each class: see Prototypes. `runs` were taken for it in this period.

    `shift` is the reference's squared move at the last calibration, in scatter limits. See View for `own_move`.
    """

    stale: Sequence[bool]
    drifted: Sequence[float]
    isolation: Sequence[float]
    runs: Sequence[int]
    widening: float
    freedom: float
    shift: float
    own_move: float


def evidence(odds: Odds, nearness: Nearness) -> list[Evidence]:
    return list(map(Evidence, odds.probabilities.tolist(), odds.untaught, *(part.tolist() for part in nearness)))


def supported(label: int, run: Evidence, history: ClassHistory, verified: bool) -> bool:
    probability, rival = run.probabilities[label], min(run.distances[:label] + run.distances[label + 1 :])
    odds = min(log(probability / (1 - probability + TINY)), MOST_LOG_ODDS)
    moved = min(max(history.shift, *history.drifted), 1)
    unsure = max(UNDERTRAINED_ODDS[1] - odds, 0) / (UNDERTRAINED_ODDS[1] - UNDERTRAINED_ODDS[0])
    terms = Terms(
        constant=1,
        odds=odds,
        novelty=log(max(run.novelty[label], LEAST_NOVELTY)),
        margin=min(max(log((rival + TINY) / (run.distances[label] + TINY)), MARGINS[0]), MARGINS[1]),
        untaught=run.untaught,
        runs=log1p(min(history.runs[label], MOST_RUNS)),
        isolation=min(max(history.isolation[label], -1), 1),
        drifted=log1p(history.drifted[label]),
        own_move=log1p(history.own_move),
        widening=log(history.widening),
        undertrained=moved * unsure * max(log(WELL_TRAINED / max(history.freedom, 1)), 0),
        unverified=not verified,
    )
    support: float = sum(map(mul, terms, STALE if history.stale[label] else CURRENT))
    return support > 0
