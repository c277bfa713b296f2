"""What the operator's label for a run is worth: most where it would settle the most other answers."""

import numpy as np

from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Floats
from enose_daemon.drift.statuses import Standing
from enose_daemon.drift.support import Evidence

# While a class still lacks a label, another run is asked about only if it would settle this many.
WORTH_SETTLING = 2
# On new sensors, a class with no label can hide within the limit of one that has. Such a run must settle this many.
WITHIN_LIMIT = 3
# So must one with a novelty under this for a class that has a label, whatever class it is taken for.
ALREADY_TAUGHT = 0.25


def settled_by(z: Floats, recent: Floats, prototypes: GaussianClasses) -> Floats:
    """For each run, how many of the recent doubtful samples are nearer to it than to any prototype."""
    if not len(recent):
        return np.zeros(len(z))
    nearest = prototypes.distances(recent).min(axis=1, keepdims=True)
    return np.asarray((prototypes.at(prototypes.fill(z)[0]).distances(recent) < nearest).sum(axis=0), dtype=float)


def values(standing: Standing, labels: list[int], runs: list[Evidence], settled: Floats) -> Floats:
    """From 0.5 up, a run is worth asking about. From 1 up, its class has had no label since the sensors changed.

    No question is spent on a run that is well supported, unless new sensors or the calibration wait for its class.
    """
    awaited, stale = set(standing.unlabelled), standing.history.stale
    step = standing.verification.next_step
    if step and step.action == "confirm" and not awaited:
        awaited = {step.label, standing.reference}
    found = 0.45 * settled / (settled + WORTH_SETTLING)
    for row, (label, run) in enumerate(zip(labels, runs, strict=True)):
        doubtful = standing.doubtful(label, run)
        nearest = min(
            (score for own, score in enumerate(run.novelty) if own not in standing.unlabelled), default=np.inf
        )
        if standing.unlabelled and (label not in awaited or nearest < ALREADY_TAUGHT):
            found[row] += 0.5 * (settled[row] >= (WORTH_SETTLING if nearest > 1 else WITHIN_LIMIT))
        elif label in awaited and label == standing.reference and not doubtful:
            # A run that is plainly like an unverified bottle shows what the bottle held.
            found[row] += 2
        elif label in awaited or (stale[label] and doubtful):
            found[row] += 1 + doubtful / 2
        elif doubtful and (settled[row] >= WORTH_SETTLING or not (awaited or any(stale))):
            found[row] += 0.5
    return found
