"""A classifier that answers and learns by the daemon's rules, which are in analysis/learning.py."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from enose_daemon.analysis import learning
from enose_daemon.drift import DEFAULT_METHOD, DriftClassifier
from enose_daemon.drift.method import Floats, Ints
from enose_daemon.evaluation.runs import Runs
from enose_daemon.evaluation.scores import Answers
from enose_daemon.features import unusual_conditions

UNCALIBRATED, LABELLED_ONLY = "uncalibrated", "labelled-only"
# Other ways to run the default method.
VARIANTS = {LABELLED_ONLY: "learning from labelled runs only", UNCALIBRATED: "left as it was trained"}


def settings(method: str) -> dict[str, Any]:
    """DriftClassifier's arguments for a name such as `odcm`, or `fuzzy:no-select` with a part switched off."""
    name, *parts = method.split(":no-")
    return {
        "method": DEFAULT_METHOD if name in VARIANTS else name,
        "learn_from_samples": name != LABELLED_ONLY,
        **{part.replace("-", "_"): False for part in parts},
    }


@dataclass
class Model:
    """`conditions` has the least and the greatest of its labelled runs'. `calibrations` lists the guard's outcomes."""

    classifier: DriftClassifier
    conditions: Floats
    calibrations: list[str] = field(default_factory=list)

    @classmethod
    def trained(cls, method: str, runs: Runs) -> Self:
        if not runs.teaches.all():
            runs = runs[runs.teaches]
        classifier = DriftClassifier(**runs.columns, **settings(method))
        return cls(classifier.fit(runs.settled_features(), runs.labels.tolist()), _range(runs.conditions))

    @property
    def classes(self) -> list[str]:
        return list(self.classifier.classes_.tolist())

    def answer(self, runs: Runs) -> Answers:
        answers = self.classifier.assess(runs.features()) if len(runs) else []
        given = np.array([answer.label for answer in answers], dtype=str)
        ok = np.array([answer.status == "ok" for answer in answers], dtype=bool) & ~runs.doubtful
        for row in np.flatnonzero(runs.no_response & ~runs.doubtful):
            is_the_blank = learning.is_the_blank(given[row], runs.blanks, self.classifier.drift().due)
            ok[row] = is_the_blank or (ok[row] and given[row] in runs.blanks)
        low, high = self.conditions
        for row in np.flatnonzero(ok & ((runs.conditions < low) | (runs.conditions > high)).any(axis=1)):
            ok[row] = not unusual_conditions(runs.condition_channels, self.conditions, runs.conditions[row])
        return Answers(runs.labels, given, ok)

    def calibrate(self, references: Runs, force: bool) -> None:
        """The runs count as evidence of drift even if the guard refuses them."""
        references = references[references.teaches]
        if not len(references):
            return
        x, label = references.settled_features(), references.labels[0]
        for row in range(len(references)):
            self.classifier.observe_reference(x[row : row + 1], label)
        verdict = self.classifier.check_calibration(x, label)
        self.calibrations.append("forced" if force and not verdict.passed else verdict.outcome)
        if verdict.passed or force:
            self.classifier.calibrate(x, label)
            self.conditions = _range(self.conditions, references.conditions)

    def questions(self, samples: Runs) -> Ints:
        """The rows whose labels it would ask for. Call it before observing them."""
        return np.flatnonzero(samples.teaches_unlabelled & self.classifier.needs_label(samples.features()))

    def observe(self, samples: Runs) -> None:
        if samples.teaches_unlabelled.any():
            self.classifier.observe(samples.features(samples.teaches_unlabelled))

    def confirm(self, runs: Runs) -> None:
        runs = runs[runs.teaches]
        if len(runs):
            self.classifier.confirm(runs.settled_features(), runs.labels)
            self.conditions = _range(self.conditions, runs.conditions)


def _range(*conditions: Floats) -> Floats:
    rows = np.vstack(conditions)
    return np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
