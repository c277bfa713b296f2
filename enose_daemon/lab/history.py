"""A model as the steps that made it. The same steps give the same model, so a run can be taken out again."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.drift import DriftClassifier
from enose_daemon.lab.errors import NotFound
from enose_daemon.lab.quality import Matrix, sound_features
from enose_daemon.store import Store
from enose_daemon.store.tables import Checkpoint, Label, Lesson, Model, Run

LATEST = 2**62
# Lessons are read this many revisions at a time, so that neither memory nor a read grows with a model's age.
PAGE = 2000


@dataclass
class Version:
    """A stored model, after `revision` lessons of its own."""

    model: Model
    revision: int
    classifier: DriftClassifier

    @property
    def classes(self) -> list[str]:
        return [str(label) for label in self.classifier.classes_]


class Step(NamedTuple):
    """One call to the classifier."""

    kind: str
    runs: list[Run]
    labels: list[str | None]
    origin: list[int | None] | None = None


def find_model(session: Session, model_id: int) -> Model:
    if model := session.get(Model, model_id):
        return model
    raise NotFound("unknown-model", f"There is no model {model_id}. GET /models lists them.")


def ancestry(session: Session, model: Model, revision: int = LATEST) -> list[tuple[Model, int]]:
    """From the trained or imported model to this one, each with the revision at which the next took over."""
    line = [(model, revision)]
    while (child := line[-1][0]).parent_id is not None:
        line.append((session.get_one(Model, child.parent_id), child.parent_revision))
    return line[::-1]


def load(store: Store, model_id: int, revision: int = LATEST) -> Version:
    with store.read() as session:
        model, checkpoint = find_model(session, model_id), session.get(Checkpoint, model_id)
        usable = checkpoint if checkpoint and checkpoint.revision <= revision else None
        version = Version(model, usable.revision if usable else 0, DriftClassifier.from_bytes((usable or model).state))
    for step in lessons(store, model_id, version.revision + 1, revision, corrected=False):
        teach(version.classifier, step)
        version.revision += 1
    return version


def lessons(
    store: Store, model_id: int, first: int, last: int, *, corrected: bool, observed_from: int = 0
) -> Iterator[Step]:
    """A step for each revision: with its runs' labels as they were taught, or as they stand now."""
    with store.read() as session:
        last = min(last, session.scalar(select(func.max(Lesson.revision)).where(Lesson.model_id == model_id)) or 0)
    for start in range(first, last + 1, PAGE):
        query = (
            select(Lesson.revision, Lesson.kind, Lesson.label, Run)
            .join(Run)
            .where(Lesson.model_id == model_id, Lesson.revision.between(start, min(start + PAGE - 1, last)))
            .where((Lesson.kind != "observe") | (Lesson.run_id >= observed_from))
            .order_by(Lesson.revision, Lesson.id)
        )
        with store.read() as session:
            rows = session.execute(query).all()
        for (_, kind), members in groupby(rows, lambda row: (row.revision, row.kind)):
            kept = [row for row in members if not (corrected and row.Run.excluded)]
            yield Step(kind, [row.Run for row in kept], [row.Run.label if corrected else row.label for row in kept])


def steps(store: Store, line: Sequence[tuple[Model, int]], observed_from: int = 0) -> Iterator[Step]:
    """Without the observations of runs before `observed_from`."""
    for model, revision in line:
        if model.kind == "array":
            yield Step("array", [], [], model.origin)
        yield from lessons(store, model.id, 0, revision, corrected=True, observed_from=observed_from)


def teach(
    classifier: DriftClassifier, step: Step, features: Callable[[Sequence[Run]], Matrix] = sound_features
) -> None:
    if step.kind == "array":
        classifier.change_array(step.origin or [])
    elif not step.runs:
        return
    elif step.kind == "fit":
        classifier.fit(features(step.runs), step.labels)
    elif step.kind == "observe":
        classifier.observe(features(step.runs))
    elif step.kind in ("calibrate", "confirm"):
        # A correction may have taken a label away, or given some of the reference runs another.
        x, labels = features(step.runs), np.array(step.labels, dtype=object)
        known = set(classifier.classes_)
        for rank, (label, _) in enumerate(Counter(label for label in step.labels if label in known).most_common()):
            runs = x[labels == label]
            if step.kind == "calibrate" and rank == 0:
                classifier.calibrate(runs, label)
            else:
                classifier.confirm(runs, [label] * len(runs))


def replay(store: Store, model: Model, revision: int) -> DriftClassifier:
    """The model made again from its runs, with their labels and exclusions as they stand now."""
    with store.read() as session:
        line = ancestry(session, model, revision)
        root = line[0][0]
        imported = root.state if root.kind == "import" else None
    classifier = DriftClassifier.from_bytes(imported) if imported else untrained(root)
    for step in steps(store, line):
        teach(classifier, step)
    return classifier


def untrained(root: Model) -> DriftClassifier:
    return DriftClassifier(root.array.features_per_sensor, root.method)


def mistaught(session: Session, model: Model) -> list[Run]:
    """The runs that this model holds otherwise than they stand now."""
    corrected = select(Label.run_id).where(Label.correction)
    rows = session.execute(select(Lesson, Run).join(Run).where(Run.id.in_(corrected)).order_by(Run.id, Lesson.id)).all()
    reach = {each.id: revision for each, revision in ancestry(session, model)} if rows else {}
    wrong = []
    for run, members in groupby(rows, lambda row: row.Run):
        taught = [row.Lesson for row in members if row.Lesson.revision <= reach.get(row.Lesson.model_id, -1)]
        repairs = [lesson.kind for lesson in taught if lesson.kind in ("correct", "forget")]
        forgotten = repairs[-1:] == ["forget"]
        labelled = any(lesson.kind in ("fit", "calibrate", "confirm") for lesson in taught)
        if taught and (forgotten != run.excluded or (labelled and not forgotten and taught[-1].label != run.label)):
            wrong.append(run)
    return wrong
