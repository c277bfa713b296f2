"""Simulated drift, laid over a lab's real runs."""

import numpy as np

from enose_daemon.evaluation.runs import Runs
from enose_daemon.features import Floats

PERIODS = 8
RUNS_OF_A_CLASS = 24
# At full strength, the standard deviations of a sensor's log gain: for all classes, and for each on top of that.
SHARED, OWN = 0.5, 0.15
STRENGTHS = {
    "sudden": (0, 0, 0, 0, 1, 1, 1, 1),
    "gradual": tuple(period / PERIODS for period in range(1, PERIODS + 1)),
    "recurring": (0, 0, 1, 1, 0, 0, 1, 1),
}


def drifting(runs: Runs, kind: str, seed: int = 0) -> list[Runs]:
    """Half of the runs to train on, then periods made from the other half with each sensor's gain changed.

    A made run is a blend of two runs of its class, so that no run is answered after it has been learned.
    """
    rng = np.random.default_rng(seed)
    training = np.zeros(len(runs), dtype=bool)
    for label in runs.classes:
        own = np.flatnonzero(runs.labels == label)
        if len(own) < 3:
            raise ValueError(f"Simulating drift needs three runs of each class, and {label!r} has {len(own)}.")
        groups = runs.groups[own].astype(str)
        units = np.unique(groups, return_inverse=True)[1] if len(set(groups)) > 1 else np.arange(len(own))
        training[own] = rng.permutation(units.max() + 1)[units] % 2 == 1

    sensors = runs.x.shape[1] // runs.features_per_sensor
    log_gains = rng.normal(0, SHARED, sensors) + rng.normal(0, OWN, (len(runs.classes), sensors))
    log_gains = log_gains.repeat(runs.features_per_sensor, axis=1).repeat(RUNS_OF_A_CLASS, axis=0)
    labels = np.repeat(runs.classes, RUNS_OF_A_CLASS)
    spare = [np.flatnonzero(~training & (runs.labels == label)) for label in runs.classes]
    batches = [Runs.of("training", runs.x[training], runs.labels[training], **runs.columns)]
    for period, strength in enumerate(STRENGTHS[kind], 1):
        first, second = runs.x[np.hstack([rng.choice(rows, (2, RUNS_OF_A_CLASS)) for rows in spare])]
        x = _amplified(first + rng.random((len(labels), 1)) * (second - first), np.exp(strength * log_gains), runs)
        made = Runs.of(f"{period}: drift {strength:.0%}", x, labels, **runs.columns)
        batches.append(made[rng.permutation(len(made))])
    return batches


def _amplified(x: Floats, gains: Floats, runs: Runs) -> Floats:
    """In a fingerprint, a falling ratio's gain applies to the conductance that was added, so it stays above −1."""
    ratios = np.resize([transform == "ratio" for transform in runs.transforms or [""]], x.shape[1])
    falling = ratios & (x > -1) & (x < 0)
    return np.asarray(x * gains / np.where(falling, 1 + x * (1 - gains), 1))
