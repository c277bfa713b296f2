"""An account of what each estimator was really taught, kept apart from the lab's own records."""

import json

from enose_daemon.analysis import Conformity, Quantifier, load
from enose_daemon.drift import DriftClassifier
from enose_daemon.lab import assessment
from enose_daemon.lab.models import estimators, history, transfer

UNLABELLED = ("observe", "watch")
SEPARATOR = b"\n--- taught ---\n"


def taught(estimator):
    """[run id, label, amount] for each run, or only [run id] for one that it learned from without its label."""
    return getattr(estimator, "taught", [])


def trace(patch):
    """Estimators carry their account through copies and through the database.

    Returns a dictionary that gets, for each result's (model id, revision), the account of the estimator that gave it.
    """
    update, assess, behind_results = estimators.update, assessment._assess, {}

    def recording_update(estimator, kind, x, examples):
        update(estimator, kind, x, examples)
        new = [[each.run.id] if kind in UNLABELLED else [each.run.id, each.label, each.amount] for each in examples]
        estimator.taught = taught(estimator) + new

    def recording_assess(snapshot, *arguments):
        behind_results[snapshot.model.id, snapshot.revision] = taught(snapshot.estimator)
        return assess(snapshot, *arguments)

    def with_account(to_bytes):
        return lambda estimator: to_bytes(estimator) + SEPARATOR + json.dumps(taught(estimator)).encode()

    def load_with_account(data):
        state, _, account = data.rpartition(SEPARATOR)
        estimator = load(state)
        estimator.taught = json.loads(account)
        return estimator

    patch.setattr(estimators, "update", recording_update)
    patch.setattr(assessment, "_assess", recording_assess)
    for kind in (DriftClassifier, Conformity, Quantifier):
        patch.setattr(kind, "to_bytes", with_account(kind.to_bytes))
    patch.setattr(history, "load_estimator", load_with_account)
    # A model file holds no run of the lab that imports it.
    patch.setattr(transfer, "load_estimator", lambda data: load(data.rpartition(SEPARATOR)[0]))
    return behind_results


def contradicted(account, runs):
    """The entries whose run is now excluded, or has another label or amount. `runs` are by id."""
    return [
        entry
        for entry in account
        if (run := runs[entry[0]])["excluded"] or entry[1:] not in ([], [run["label"], run["amount"]])
    ]
