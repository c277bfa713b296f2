"""The default method's state in a model file of version 1, which has one view and no prototypes."""

from dataclasses import replace

import numpy as np

from enose_daemon.drift.array_change import ArrayChange
from enose_daemon.drift.gaussians import GaussianClasses
from enose_daemon.drift.method import Saved, damaged
from enose_daemon.drift.period import MAX_RUNS
from enose_daemon.drift.prototypes import MOST_RUNS, Prototypes
from enose_daemon.drift.scatter import Scatter
from enose_daemon.drift.space import FURTHEST, Space
from enose_daemon.drift.tracking import Tracking

# The file does not say how many runs it was trained on.
ASSUMED_RUNS = MOST_RUNS / 3


def restore_version_1(tracking: Tracking, saved: Saved) -> None:
    """Starts from the classes as they were before the file's last period, and lives through that period again.

    They become the prototypes, since the file has no other record of the labelled runs.
    """
    per_sensor, features = tracking.features_per_sensor, len(saved.floats("knee", None))
    relative = np.full(features, saved.bools("relative"))
    space = Space.restore(replace(saved, arrays={**saved.arrays, "relative": relative}), per_sensor)
    prior = GaussianClasses.restore(saved, "prior", features, parts=("within", "memory"))
    z = saved.floats("z", None, features, missing=True)
    labels = saved.ints("labels", len(z), below=saved.classes + 1) - 1
    if len(z) >= MAX_RUNS or (np.abs(z) > FURTHEST).any():
        raise damaged("its runs are too many or too large")
    *_, scatter_limit, _, moved, _, _ = saved.within("leeway", 0, 1e30, 7)

    runs = np.full(saved.classes, ASSUMED_RUNS)
    within, limit = prior.within + prior.drift_covariance, max(float(scatter_limit), 1.0)
    scatter = Scatter(per_sensor, space.gain, within, float(runs.sum()), z[:0], limit)
    tracking.start(space, prior, Prototypes.at(prior.means, runs, scatter))
    references = int(np.argmin(np.append(labels, -2) == labels[0])) if moved and len(z) and labels[0] >= 0 else 0
    if references:
        tracking.begin_period(z[:references], int(labels[0]))
    z, labels = z[references:], labels[references:]
    if (labels < 0).any():
        tracking.solve(tracking.period.extended(z[labels < 0], labels[labels < 0]).fitted())
    if (labels >= 0).any():
        tracking.learn_labels(z[labels >= 0], labels[labels >= 0])

    found = saved.bools("found", saved.classes)
    fresh = saved.bools("fresh", saved.features) & ~found.all()
    added = {"fresh": fresh, "dead": np.zeros_like(fresh), "old_suffice": np.array(fresh.mean() <= 0.5)}
    tracking.change = ArrayChange.restore(replace(saved, arrays={**saved.arrays, **added}), features)
