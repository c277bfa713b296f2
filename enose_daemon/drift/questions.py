"""What the operator's label for a run is worth: most where it would settle the most other answers."""

import numpy as np

from enose_daemon.drift.method import Floats
from enose_daemon.drift.statuses import Standing
from enose_daemon.drift.support import Evidence

# A label would settle the recent doubtful samples whose squared distance from its run is under this share of that
# from any prototype.
NEARER = 1.0
# While a class still lacks a label, another run is asked about only if it would settle this many.
WORTH_SETTLING = 2


def values(standing: Standing, labels: list[int], runs: list[Evidence], settled: Floats) -> Floats:
    """From 0.5 up, a run is worth asking about. From 1 up, its class has had no label since the sensors changed."""
    awaited = np.array(standing.history.stale)
    awaited[list(standing.unlabelled)] = True
    step = standing.verification.next_step
    if step and step.action == "confirm" and not standing.unlabelled:
        awaited[step.label] = True
    found = 0.45 * settled / (settled + WORTH_SETTLING)
    for row, (label, run) in enumerate(zip(labels, runs, strict=True)):
        doubtful = standing.doubtful(label, run)
        if standing.unlabelled and label not in standing.unlabelled:
            found[row] += 0.5 * (run.novelty[label] > 1 and settled[row] >= WORTH_SETTLING)
        elif awaited[label]:
            found[row] += 1 + doubtful / 2
        elif doubtful and (settled[row] >= WORTH_SETTLING or not awaited.any()):
            found[row] += 0.5
    return found
