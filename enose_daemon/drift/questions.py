"""What the operator's label for a run is worth: most where it would settle the most other answers."""

import numpy as np

from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Floats
from enose_daemon.drift.statuses import Standing
from enose_daemon.drift.support import Evidence

# While a class still lacks a label, another run is asked about only if it would settle this many.
WORTH_SETTLING = 2


def settled_by(z: Floats, recent: Floats, prototypes: GaussianClasses) -> Floats:
    """For each run, how many of the recent doubtful samples are nearer to it than to any prototype."""
    if not len(recent):
        return np.zeros(len(z))
    nearest = prototypes.distances(recent).min(axis=1, keepdims=True)
    return np.asarray((prototypes.at(prototypes.fill(z)[0]).distances(recent) < nearest).sum(axis=0), dtype=float)


def values(standing: Standing, labels: list[int], runs: list[Evidence], settled: Floats) -> Floats:
    """From 0.5 up, a run is worth asking about. From 1 up, its class has had no label since the sensors changed.

    No question is spent on a run that is well supported, unless it would settle a calibration.
    """
    awaited = np.array(standing.history.stale)
    awaited[list(standing.unlabelled)] = True
    step = standing.verification.next_step
    if step and step.action == "confirm" and not standing.unlabelled:
        awaited[[step.label, standing.reference]] = True
    found = 0.45 * settled / (settled + WORTH_SETTLING)
    for row, (label, run) in enumerate(zip(labels, runs, strict=True)):
        doubtful = standing.doubtful(label, run)
        if standing.unlabelled and label not in standing.unlabelled:
            found[row] += 0.5 * (run.novelty[label] > 1 and settled[row] >= WORTH_SETTLING)
        elif awaited[label] and (doubtful or label == standing.reference):
            # A run that is plainly like an unverified bottle shows what the bottle held.
            found[row] += 2 if label == standing.reference and not doubtful else 1 + doubtful / 2
        elif doubtful and (settled[row] >= WORTH_SETTLING or not awaited.any()):
            found[row] += 0.5
    return found
