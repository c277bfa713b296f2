"""Training runs from different states of the sensors. Pooled, the drift between them would pass for a smell."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from datetime import timedelta
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from enose_daemon.analysis import learning
from enose_daemon.drift import Answer, DriftClassifier
from enose_daemon.lab.errors import Conflict
from enose_daemon.lab.models import estimators, history, inputs, validation
from enose_daemon.lab.models.estimators import Estimator
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.responses.training import TrainingReport
from enose_daemon.store import Store
from enose_daemon.store.tables import Array, Calibration, Model, Run, UpdateKind

# Runs are compared with the earlier ones after a training, and after a pause this long.
PAUSE = timedelta(days=7)
# With this many runs of every class, the newest state needs no older one.
ENOUGH_RUNS = 3

Updates = list[tuple[UpdateKind, Run]]


class TrainingStep(NamedTuple):
    """The estimator after these updates. The report is slow to make, and only the last step's is wanted."""

    estimator: Estimator
    updates: Updates
    report: Callable[[], TrainingReport]


class NewRuns(NamedTuple):
    states: list[list[Run]]
    too_old: list[Run]


def divide(store: Store, model: Model, array: Array, runs: list[Run], calibrations: Sequence[float]) -> list[list[Run]]:
    """The runs of each state, oldest first. A calibration ends a state. The first state has two classes, if any has."""
    with store.read() as session:
        trainings = session.scalars(select(Model.position).filter_by(kind="training", assay=model.assay)).all()

    def lies_between(positions: Sequence[float], earlier: Run, later: Run) -> bool:
        return any(earlier.position <= position < later.position for position in positions)

    sessions = [[runs[0]]]
    for earlier, later in pairwise(runs):
        if _paused(earlier, later) or lies_between([*calibrations, *trainings], earlier, later):
            sessions.append([])
        sessions[-1].append(later)

    states = [sessions[0]]
    for later_runs in sessions[1:]:
        state = states[-1]
        if len(states) == 1 and len({run.label for run in state}) < 2:
            state += later_runs
        elif lies_between(calibrations, state[-1], later_runs[0]) or not _alike(store, model, array, state, later_runs):
            states.append(later_runs)
        else:
            state += later_runs
    return states


def suffices(states: Sequence[Sequence[Run]]) -> bool:
    """Whether the newest state's runs alone make a model of every class."""
    counts, classes = Counter(run.label for run in states[-1]), {run.label for state in states for run in state}
    return len(classes) > 1 and (len(states) == 1 or all(counts[label] >= ENOUGH_RUNS for label in classes))


def new_to(store: Store, in_force: Snapshot, wanted: Model, states: Sequence[Sequence[Run]]) -> NewRuns | None:
    """The runs that the model in force lacks. None if it lacks none of its own period, or cannot be built on."""
    model = in_force.model
    same = all(getattr(model, name) == getattr(wanted, name) for name in ("array_id", "method"))
    lacks_columns = model.fingerprint_version is not None and wanted.fingerprint_version is None
    if model.assay_kind != "identity" or in_force.doubt or lacks_columns or not same:
        return None
    with store.read() as session:
        held = set(session.scalars(history.held(model.id, "fit", "calibrate", "confirm")))
    new = [[run for run in state if run.id not in held] for state in states]
    current = [kept for state in new if (kept := [run for run in state if inputs.is_current(run, model)])]
    too_old = [run for state in new for run in state if not inputs.is_current(run, model)]
    return NewRuns(current, too_old) if current else None


def add(
    store: Store, model: Model, classifier: Estimator, runs: Sequence[Run], missed: Sequence[Run] = ()
) -> TrainingStep:
    """A copy of the classifier, brought to these runs' state if they show another, and taught them.

    `missed` are the runs of a calibration that came before these runs, and that the classifier has not had.
    """
    assert isinstance(classifier, DriftClassifier)

    def taught(members: Sequence[Run]) -> tuple[DriftClassifier, Updates]:
        calibrating = missed or _showing_drift(store, model, classifier, members)
        confirming = [run for run in members if run not in calibrating]
        learned = deepcopy(classifier)
        for kind, part in (("calibrate", calibrating), ("confirm", confirming)):
            history.apply(store, model, learned, history.Step(kind, [inputs.Example.of(run) for run in part]))
        return learned, [*(("calibrate", run) for run in calibrating), *(("confirm", run) for run in confirming)]

    def answer(held: list[bool]) -> list[Answer]:
        without, _ = taught([run for run, is_held in zip(runs, held, strict=True) if not is_held])
        return without.assess(inputs.to_learn(store, model, list(compress(runs, held))))

    learned, updates = taught(runs)
    if not missed and (calibrating := [run for kind, run in updates if kind == "calibrate"]):
        _check_guard(store, model, classifier, calibrating)
    return TrainingStep(learned, updates, lambda: validation.of_added(learned.classes_.tolist(), runs, answer))


def _paused(earlier: Run, later: Run) -> bool:
    return bool(earlier.measured_at and later.measured_at and later.measured_at - earlier.measured_at > PAUSE)


def _alike(store: Store, model: Model, array: Array, earlier: Sequence[Run], later: Sequence[Run]) -> bool:
    """Steady baselines with no long pause are enough. Otherwise runs of a class that both have must tell."""
    before, after = ([run.baseline for run in runs if run.baseline is not None] for runs in (earlier, later))
    paused = _paused(earlier[-1], later[0])
    if before and after and not paused and learning.baselines_agree(np.array(before), np.array(after)):
        return True
    if len({run.label for run in earlier}) < 2:
        return False
    classifier = DriftClassifier(**estimators.columns(model, array))
    classifier.fit(inputs.to_learn(store, model, earlier), [run.label for run in earlier])
    same = classifier.same_state(inputs.to_learn(store, model, later), [run.label for run in later])
    # Tables of features have neither baselines nor, as a rule, times. With nothing against it, they are one set.
    return not (paused or (before and after)) if same is None else same


def references_between(store: Store, model: Model, earlier: Run, later: Run) -> list[Run]:
    """The runs of the assay's last calibration on these sensors between these two runs."""
    query = select(Calibration.run_ids).join(Model, Model.id == Calibration.model_id)
    query = query.where(Model.assay == model.assay, Model.array_id == model.array_id)
    query = query.where(Model.position > earlier.position, Model.position < later.position)
    with store.read() as session:
        run_ids = session.scalar(query.where(Calibration.objection.is_(None)).order_by(Model.id.desc()).limit(1)) or []
        return list(session.scalars(select(Run).where(Run.id.in_(run_ids), ~Run.excluded).order_by(Run.position)))


def _showing_drift(store: Store, model: Model, classifier: DriftClassifier, runs: Sequence[Run]) -> list[Run]:
    """If the runs of known classes show that the sensors have moved, those of the commonest such class."""
    known = [run for run in runs if run.label in classifier.classes_ and run.label not in model.blanks]
    if not known or classifier.same_state(inputs.to_learn(store, model, known), [run.label for run in known]):
        return []
    ((commonest, _),) = Counter(run.label for run in known).most_common(1)
    return [run for run in known if run.label == commonest]


def _check_guard(store: Store, model: Model, classifier: DriftClassifier, runs: Sequence[Run]) -> None:
    verdict = classifier.check_calibration(inputs.to_learn(store, model, runs), runs[0].label)
    if not verdict.passed:
        raise Conflict(
            "training-runs-differ",
            f"The newer training runs of {runs[0].label} are not like its earlier ones. {verdict.reason} "
            f"Relabel or exclude those that are wrong, or measure {ENOUGH_RUNS} new runs of every class.",
        )
