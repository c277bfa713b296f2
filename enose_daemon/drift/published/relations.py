"""Fuzzy relations between features, from the appendices of the paper on heterogeneous drifting streams."""

import numpy as np

from enose_daemon.drift.method import Floats

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def relation(centres: Floats, hesitations: Floats) -> Floats:
    """R = exp(−D/2σ²), with D = ‖A_i − A_j‖₁/n + |ρ_i − ρ_j|/4 (Eq. II-6, II-7), and 2σ² the mean of D."""
    from scipy.spatial.distance import cdist

    distance = cdist(centres, centres, "cityblock") / centres.shape[1] + np.abs(hesitations[:, None] - hesitations) / 4
    return np.asarray(np.exp(-distance / (distance.mean() + 1e-12)))


def closure(related: Floats) -> Floats:
    """The max–min transitive closure. It equals single linkage, so no composition has to be repeated."""
    from scipy.cluster.hierarchy import cophenet, linkage
    from scipy.spatial.distance import squareform

    return np.asarray(1 - squareform(cophenet(linkage(squareform(1 - related, checks=False), "single"))))


def describe(runs: Floats, references: Floats, anchors: Floats) -> tuple[Floats, Floats]:
    """Each feature as a triangular fuzzy vector, in terms that mean the same on any array.

    Its centre is the shape of its distribution over mixed runs, where the reference class lies in that, and its
    correlation with the anchors: the same runs' features that both arrays have. Its hesitation is the reference's
    spread. `runs` and `references` are standardised by the mixed runs.
    """
    parts = [np.quantile(runs, QUANTILES, axis=0) / len(QUANTILES)]
    if len(references):
        parts.append(references.mean(axis=0, keepdims=True))
    if anchors.size:
        standard = (anchors - anchors.mean(axis=0)) / (anchors.std(axis=0) + 1e-9)
        parts.append(standard.T @ runs / len(runs))
    return np.vstack(parts).T, references.std(axis=0) if len(references) else np.zeros(runs.shape[1])


def bridge(old: tuple[Floats, Floats], new: tuple[Floats, Floats]) -> Floats:
    """Old features × new features: how to estimate each new one from the old.

    The α-cuts of the closure put the features of both arrays into groups. A new feature is the mean of the old ones
    in its group, at the highest α where that group has any.
    """
    centres, hesitations = (np.concatenate(pair) for pair in zip(old, new, strict=True))
    equivalence = closure(relation(centres, hesitations))[: len(old[0]), len(old[0]) :]
    grouped = equivalence >= equivalence.max(axis=0)
    return np.asarray(grouped / grouped.sum(axis=0))
