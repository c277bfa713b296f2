"""Answers before the test phase is over. Like is compared with like: the model's own runs, cut at the same moment."""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sqlalchemy import select

from enose_daemon.drift import Answer, DriftClassifier, DriftError, left_out
from enose_daemon.features import Floats, Recording, extract
from enose_daemon.lab import history, quality, runs
from enose_daemon.lab.context import Lab
from enose_daemon.lab.history import Step, Version
from enose_daemon.store.tables import Lesson, Run
from firmware_protocol import Phase

# Shares of the training runs' test phase.
MOMENTS = (1 / 16, 1 / 12, 1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4)
SAFE_CONFIDENCE = 0.95
# These bound the work, however long the history: the newest runs of each class, and the newest observations.
RUNS_A_CLASS = 100
OBSERVATIONS = 100
REMADE_AFTER = 200


@dataclass(frozen=True)
class Moment:
    """`peak`: on left-out training runs, it beats the full test phase and no later moment beats it."""

    exposure: float
    classifier: DriftClassifier
    peak: bool


@dataclass(frozen=True)
class Glimpse:
    answer: Answer
    exposure: float
    safe: bool


class Early:
    """The models for each moment. They are made again when the model in force has changed, and never stored."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._making = threading.Lock()
        self._made: tuple[tuple[int, int], list[Moment]] = ((0, 0), [])

    def ready(self, version: Version) -> list[Moment]:
        (model_id, _), moments = self._made
        return moments if model_id == version.model.id else []

    def order(self, version: Version) -> None:
        """Have them made in the background, unless they are up to date."""
        if self._made[0] != _key(version) and not self._making.locked():
            self._lab.learner.submit(lambda: self.prepare(version))

    def prepare(self, version: Version) -> list[Moment]:
        with self._making:
            if self._made[0] != (key := _key(version)):
                self._made = (key, _moments(self._lab, version))
            return self._made[1]


def glimpse(moments: Sequence[Moment], curves: Recording) -> Glimpse | None:
    """The answer at the last moment that these curves have reached.

    It is safe once two moments in a row are sure of one label, or at a peak, where waiting would only make it worse.
    """
    reached = [moment for moment in moments if moment.exposure <= curves.during(Phase.TEST).duration][-2:]
    answers = [moment.classifier.assess(quality.masked([_at(curves, moment.exposure)]))[0] for moment in reached]
    if not answers:
        return None
    sure = [each.label for each in answers if each.status == "ok" and each.confidence >= SAFE_CONFIDENCE]
    safe = (len(sure) == 2 and sure[0] == sure[1]) or (reached[-1].peak and answers[-1].status != "unknown")
    return Glimpse(answers[-1], reached[-1].exposure, safe)


def _key(version: Version) -> tuple[int, int]:
    return version.model.id, version.revision // REMADE_AFTER


def _at(curves: Recording, exposure: float) -> Floats:
    return extract(curves.cut(exposure)).values


def _moments(lab: Lab, version: Version) -> list[Moment]:
    with lab.store.read() as session:
        line = history.ancestry(session, version.model, version.revision)
        observed = select(Lesson.run_id).where(Lesson.kind == "observe").order_by(Lesson.run_id.desc())
        oldest = session.scalar(observed.offset(OBSERVATIONS).limit(1)) or 0
    root = line[0][0]
    if root.kind != "training" or not root.exposure:
        return []
    steps = _trimmed(history.steps(lab.store, line, oldest))
    exposures = [share * root.exposure for share in MOMENTS]
    cuts: dict[int, list[Floats]] = {}
    for run in (run for step in steps for run in step.runs):
        curves = runs.stored_curves(lab, run.id)
        cuts[run.id] = [_at(curves, exposure) for exposure in exposures]

    def cut_at(index: int, members: Sequence[Run]) -> quality.Matrix:
        return quality.masked([cuts[run.id][index] for run in members])

    def right(x: quality.Matrix) -> int:
        # Only the adaptive cycle needs the peaks, and they are most of the work.
        if not lab.settings.cycle.adaptive:
            return 0
        answers = left_out(x, fit.labels, [run.group for run in fit.runs], method=root.method)
        return int(np.count_nonzero(answers == np.array(fit.labels)))

    fit, moments = steps[0], []
    if sorted(set(map(str, fit.labels))) != sorted(version.classes):
        return []
    try:
        in_full = right(quality.sound_features(fit.runs))
        scores = [right(cut_at(index, fit.runs)) for index in range(len(exposures))]
        for index, exposure in enumerate(exposures):
            classifier = history.untrained(root)
            for step in steps:
                history.teach(classifier, step, partial(cut_at, index))
            moments.append(Moment(exposure, classifier, in_full < scores[index] == max(scores[index:])))
    except DriftError:
        # At some moment, a class has no sensor that could be measured.
        return []
    return moments


def _trimmed(steps: Iterable[Step]) -> list[Step]:
    """Without runs that have no curves, or a class's surplus runs; and with observations in a row as one step."""
    kept: list[Step] = []
    for step in steps:
        by_class: dict[str | None, deque[Run]] = defaultdict(lambda: deque(maxlen=RUNS_A_CLASS))
        for run in step.runs:
            if run.exposure is not None:
                by_class[run.label].append(run)
        members = [run for same in by_class.values() for run in same]
        if step.kind == "observe" and kept[-1].kind == "observe":
            members = kept.pop().runs + members
        kept.append(step._replace(runs=members, labels=[run.label for run in members]))
    return kept
