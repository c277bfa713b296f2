"""Whether the evidence about a run, taken together, is enough for "ok".

The weights were fitted to public recordings, each with its sign fixed beforehand: docs/accuracy.md says to which.
"""

from collections.abc import Callable, Sequence
from math import log, log1p
from operator import mul
from typing import NamedTuple

from enose_daemon.drift.discriminant import Odds
from enose_daemon.drift.prototypes import Nearness

# The views' log odds count up to this: samples taught the views, so they can be sure and wrong.
MOST_LOG_ODDS = 14.0
# A novelty under this says no more, nor does a wider margin than this, nor more runs than these.
LEAST_NOVELTY, WIDEST_MARGIN, MOST_RUNS = 0.135, 0.2, 20
# The margin is the log of the squared distance from the nearest other class's prototype, over that from its own.
# Under this, labelled runs speak against a stale class, and the views cannot overrule them.
CONTRADICTED = -0.4
# With fewer degrees of freedom than this, training did not show how the classes differ well enough to outlast drift.
# That counts in full at the first of these log odds, and not at all from the second.
WELL_TRAINED, UNDERTRAINED_ODDS = 256, (4.0, 12.0)
# With no class stale, a run of a class taught by this many runs needs this margin: an untaught smell can lie within a
# class's limit, but seldom so much nearer to it than to the next class. So does a run of a class with a single label,
# which does not show how far the class reaches.
WELL_TAUGHT, LEAST_MARGIN = 9, 0.7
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
    constant=-1.9,
    odds=0.57,
    novelty=-0.88,
    untaught=-0.2,
    isolation=1.25,
    undertrained=-2.5,
    unverified=-0.2,
    margin=3.1,
    runs=0.55,
    own_move=-0.89,
)
CURRENT = Terms(
    constant=-2.15,
    odds=0.27,
    novelty=-1.52,
    untaught=-0.4,
    isolation=0.45,
    undertrained=-3.3,
    unverified=-0.2,
    drifted=-4.5,
    widening=-1.1,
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
    isolation: Callable[[int], float]
    labelled_runs: Sequence[float]
    runs: Sequence[int]
    widening: float
    freedom: float
    shift: float
    own_move: float


def evidence(odds: Odds, nearness: Nearness) -> list[Evidence]:
    return list(map(Evidence, odds.probabilities.tolist(), odds.untaught, *(part.tolist() for part in nearness)))


def supported(label: int, run: Evidence, history: ClassHistory, verified: bool) -> bool:
    probability, rival = run.probabilities[label], min(run.distances[:label] + run.distances[label + 1 :])
    margin = log((rival + TINY) / (run.distances[label] + TINY))
    if margin < LEAST_MARGIN and not 1 < round(history.labelled_runs[label]) < WELL_TAUGHT and not any(history.stale):
        return False
    if margin <= CONTRADICTED and history.stale[label]:
        return False
    odds = min(log(probability / (1 - probability + TINY)), MOST_LOG_ODDS)
    moved = min(max(history.shift, *history.drifted), 1)
    unsure = max(UNDERTRAINED_ODDS[1] - odds, 0) / (UNDERTRAINED_ODDS[1] - UNDERTRAINED_ODDS[0])
    terms = Terms(
        constant=1,
        odds=odds,
        novelty=log(max(run.novelty[label], LEAST_NOVELTY)),
        margin=min(margin, WIDEST_MARGIN),
        untaught=run.untaught,
        runs=log1p(min(history.runs[label], MOST_RUNS)),
        isolation=0,
        drifted=log1p(history.drifted[label]),
        own_move=log1p(history.own_move),
        widening=log(history.widening),
        undertrained=moved * unsure * max(log(WELL_TRAINED / max(history.freedom, 1)), 0),
        unverified=not verified,
    )
    weights = STALE if history.stale[label] else CURRENT
    support: float = sum(map(mul, terms, weights))
    # The isolation costs a solve after each calibration or label, and can only decide a close case.
    if abs(support) <= weights.isolation:
        support += weights.isolation * min(max(history.isolation(label), -1), 1)
    return support > 0
