"""Taking a mislabelled or excluded run out of the model in force."""

import logging
import threading
from typing import Any

from sqlalchemy import func, select

from enose_daemon.drift import DriftError
from enose_daemon.lab import history
from enose_daemon.lab.context import Lab
from enose_daemon.store.tables import Label, Lesson, Model, Run

log = logging.getLogger(__name__)

# A rebuild replays the model's whole history, so a caller waits this long at most and it goes on behind.
WAIT_S = 3.0


def schedule(lab: Lab) -> threading.Event:
    return lab.learner.submit(lambda: _rebuild(lab))


def rebuild(lab: Lab) -> None:
    """Bring the model in force into line with the corrections. Call it without the lab's lock."""
    schedule(lab).wait(WAIT_S)


def _rebuild(lab: Lab) -> None:
    try:
        while not _attempt(lab):
            pass
    finally:
        lab.rebuilding = False


def _attempt(lab: Lab) -> bool:
    """False if the model or a label changed meanwhile. The slow part leaves the model in force free to answer."""
    with lab.lock:
        version, mark = lab.version, _newest_correction(lab)
        if version is None or mark is None:
            return True
        revision = version.revision
        with lab.store.read() as session:
            wrong = history.mistaught(session, version.model)
        if not wrong:
            lab.unmended = (0, "")
            return True
        lab.rebuilding = True
    try:
        classifier = history.replay(lab.store, version.model, revision)
    except DriftError as error:
        lab.unmended = (version.model.id, str(error))
        return True
    with lab.lock:
        if lab.version is not version or _newest_correction(lab) != mark:
            return False
        for step in history.lessons(lab.store, version.model.id, revision + 1, version.revision, corrected=True):
            history.teach(classifier, step)
        classes = classifier.classes_.tolist()
        reference = version.model.reference if version.model.reference in classes else None
        lessons = [("forget" if run.excluded else "correct", run) for run in wrong]
        lab.rebuilding = False
        period = _period(lab, version.model, classes)
        kept: dict[str, Any] = {
            "reference": reference,
            "calibrated_at": period.calibrated_at,
            "newest_run": period.newest_run,
        }
        rebuilt = lab.install(classifier, version, lessons, kind="rebuild", **kept)
    log.info("Model %d is model %d rebuilt after %d corrections", rebuilt.model.id, version.model.id, len(wrong))
    return True


def _period(lab: Lab, model: Model, classes: list[str]) -> Model:
    """The step that began the present period. A calibration whose runs are all excluded, or of no class, began none."""
    with lab.store.read() as session:
        used = select(Lesson.id).join(Run).where(Lesson.kind == "calibrate", ~Run.excluded, Run.label.in_(classes))
        return next(
            step
            for step, _ in reversed(history.ancestry(session, model))
            if step.kind != "rebuild"
            and (step.kind != "calibration" or session.scalar(used.where(Lesson.model_id == step.id).limit(1)))
        )


def _newest_correction(lab: Lab) -> int | None:
    with lab.store.read() as session:
        # With a bare max(id), SQLite may walk back through every label instead of using the index of corrections.
        return session.scalar(select(func.max(Label.id + 0)).where(Label.correction))
