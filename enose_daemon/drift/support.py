"""Whether the evidence about a run, taken together, is enough for "ok".

The weights are of natural logarithms. They were fitted to public recordings: docs/accuracy.md says which.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from enose_daemon.drift.discriminant import Odds
from enose_daemon.drift.prototypes import Nearness

# The views' log odds count up to this: samples taught the views, so they can be sure and wrong.
ODDS, MOST_LOG_ODDS = 0.4, 10.0
# Distances below this logarithm say no more.
LEAST_LOG = -2.0
# A stale class's run may lie this share of the reference's move away in the coarse metric. Further out it needs
# these log odds, or this many of the period's runs to have been taken for the class.
EXPLAINED, SURE_LOG_ODDS, CORROBORATING_RUNS = 0.3, 5.5, 9
# With no class stale, a run of a class taught by this many runs needs this margin: an untaught smell can lie within a
# class's limit, but seldom so much nearer to it than to the next class. So does a run of a class with a single label,
# which does not show how far the class reaches.
WELL_TAUGHT, LEAST_MARGIN = 9, 0.7
TINY = 1e-12


class Weights(NamedTuple):
    """Support is the sum of the terms, and must be positive."""

    constant: float
    coarse: float
    margin: float
    widest_margin: float
    unverified: float


# For a class with no label since the sensors moved. The margin counts above all when another prototype is nearer.
STALE = Weights(constant=3.1, coarse=-0.8, margin=8.0, widest_margin=0.2, unverified=-7.0)
NOVELTY, UNTAUGHT, ISOLATION, WIDENING = -0.6, -0.7, 5.0, -1.6
# For a class with one. Its prototype is then nearer to every smell than the stale ones are, so the second set is
# added in proportion to how stale the other classes are.
CURRENT = Weights(constant=-0.45, coarse=-0.5, margin=0.0, widest_margin=0.0, unverified=-1.0)
AMONG_STALE = Weights(constant=-4.5, coarse=-0.5, margin=0.8, widest_margin=2.0, unverified=0.0)


class Evidence(NamedTuple):
    """About one run. The lists have an entry for each class: see Odds and Nearness."""

    probabilities: list[float]
    untaught: float
    distances: list[float]
    novelty: list[float]
    coarse: list[float]


class ClassHistory(NamedTuple):
    """The lists have an entry for each class: see Prototypes. `runs` were taken for it in this period."""

    stale: Sequence[bool]
    drifted: Sequence[float]
    isolation: Sequence[float]
    labelled_runs: Sequence[float]
    runs: Sequence[int]
    widening: float


def evidence(odds: Odds, nearness: Nearness) -> list[Evidence]:
    return list(map(Evidence, odds.probabilities.tolist(), odds.untaught, *(part.tolist() for part in nearness)))


def supported(label: int, run: Evidence, history: ClassHistory, verified: bool) -> bool:
    probability, rival = run.probabilities[label], min(run.distances[:label] + run.distances[label + 1 :])
    log_odds = min(log(probability / (1 - probability + TINY)), MOST_LOG_ODDS)
    margin = log((rival + TINY) / (run.distances[label] + TINY))
    coarse = max(log(run.coarse[label] + TINY), LEAST_LOG)

    def weighed(weights: Weights) -> float:
        total = weights.constant + weights.coarse * coarse + weights.margin * min(margin, weights.widest_margin)
        return total if verified else total + weights.unverified

    needs_margin = not 1 < round(history.labelled_runs[label]) < WELL_TAUGHT
    if margin < LEAST_MARGIN and needs_margin and not any(history.stale):
        return False
    if not history.stale[label]:
        staleness = [min(drifted, 1) for other, drifted in enumerate(history.drifted) if other != label]
        return ODDS * log_odds + weighed(CURRENT) + sum(staleness) / len(staleness) * weighed(AMONG_STALE) > 0

    explained = run.coarse[label] <= EXPLAINED * history.drifted[label]
    if not (explained or log_odds > SURE_LOG_ODDS or history.runs[label] >= CORROBORATING_RUNS):
        return False
    of_run = NOVELTY * max(log(run.novelty[label] + TINY), LEAST_LOG) + UNTAUGHT * run.untaught
    of_class = ISOLATION * min(max(history.isolation[label], -1), 1) + WIDENING * log(history.widening)
    return ODDS * log_odds + weighed(STALE) + of_run + of_class > 0
