"""What a run smelled of. An answer, once given, is stored and given again until another model is in force."""

from datetime import datetime

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from enose_daemon import drift
from enose_daemon.features import Flag, Floats, Recording, extract
from enose_daemon.lab import early, quality, runs
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Conflict, Invalid, NotFound, listed
from enose_daemon.lab.history import Version
from enose_daemon.lab.views import Answer, Candidate
from enose_daemon.store.tables import Array, Model, Prediction, Run, now

CANDIDATES = 10
REMEMBERED = 256


class Answers:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.early = early.Early(lab)
        self._remembered: dict[int | None, tuple[tuple[int, Version | None], Answer]] = {}

    def remembered(self, run_id: int | None) -> Answer | None:
        """What `for_run` would say, if that is known with no reading or waiting."""
        stamp, answer = self._remembered.get(run_id, (None, None))
        if answer is None or stamp is None or stamp[0] != self._lab.store.commits or stamp[1] is not self._lab.version:
            return None
        answer.calibration_age_s = age(answer.calibrated_at)
        return answer

    def for_run(self, run_id: int | None) -> Answer:
        """For that run, or for the latest sample run that was measured here: never for the one before it."""
        lab = self._lab
        self._warm_up(run_id)
        with lab.lock:
            stamp = (lab.store.commits, lab.trained())
            with lab.store.read() as session:
                run = _finished(runs.find(session, run_id) if run_id is not None else _latest_sample(session))
                given = self._given(session, run)
            if given is None:
                given = self._judge(run)
                with lab.store.write() as session:
                    session.add(given)
            answer = self._view(given, run, run.features)
            if len(self._remembered) >= REMEMBERED:
                self._remembered.clear()
            self._remembered[run_id] = (stamp, answer)
            return answer

    def for_features(self, features: list[float | None]) -> Answer:
        lab, values = self._lab, np.array(features, dtype=float)
        with lab.lock:
            version = lab.trained()
            if len(values) != (wanted := version.classifier.n_features_):
                raise Invalid(
                    "wrong-features", f"The model takes {wanted} features, in sensor order, and got {len(values)}."
                )
            given = _prediction(version, version.classifier.assess(quality.masked([values]))[0], None, lab.flaw())
            given.features = values
            with lab.store.write() as session:
                session.add(given)
            return self._view(given, None, values)

    def provisional(self, run: Run, curves: Recording) -> Answer | None:
        """For a run in its test phase, once it has reached the first moment. It is not stored."""
        version = self._lab.version
        if version is None or version.model.array_id != run.array_id:
            return None
        self.early.order(version)
        glimpse = early.glimpse(self.early.ready(version), curves)
        if glimpse is None:
            return None
        features = extract(curves.cut(glimpse.exposure))
        doubt = _doubt(features.flags, version.model.array.names) or self._lab.flaw()
        given = _prediction(version, glimpse.answer, run.id, doubt)
        with self._lab.lock:
            return self._view(given, run, features.values).model_copy(update={"provisional": True})

    def learn_from(self, run_id: int) -> None:
        """Answer a sample run that has just been measured, and only then let the model learn from it."""
        lab = self._lab
        self._warm_up(run_id)
        with lab.lock:
            with lab.store.read() as session:
                run = runs.find(session, run_id)
                version = lab.version
                if version is None or version.model.array_id != run.array_id or run.state != "done":
                    return
                given = self._given(session, run)
            given = given or self._judge(run)
            teaches = not (
                quality.unfit(run, version.model)
                or quality.flagged(run.flags, "unsettled")
                or run.id < version.model.newest_run
            )
            x, classifier = quality.sound_features([run]), version.classifier
            asks = teaches and run.label is None and classifier.needs_label(x)[0]
            notes = {"drift": classifier.drift().score, "question": classifier.question_value(x)[0] if asks else None}

            def record(session: Session) -> None:
                if given.id is None:
                    session.add(given)
                session.execute(update(Run).where(Run.id == run_id).values(notes))

            if teaches:
                lab.learn(run, None, record)
            else:
                with lab.store.write() as session:
                    record(session)
            lab.events.publish("prediction", lambda: self._view(given, run, run.features))

    def _warm_up(self, run_id: int | None) -> None:
        """A short run needs the early models, and they are slow to make: do that outside the lab's lock."""
        version = self._lab.version
        if version and version.model.exposure and not self.early.ready(version):
            with self._lab.store.read() as session:
                run = runs.find(session, run_id) if run_id is not None else _latest_sample(session)
                wanted = quality.is_short(run, version.model) and self._given(session, run) is None
            if wanted:
                self.early.prepare(version)

    def _given(self, session: Session, run: Run) -> Prediction | None:
        """The stored answer of the model in force; for a run of another array, the last that any model gave."""
        model = self._lab.trained().model
        query = select(Prediction).where(Prediction.run_id == run.id).order_by(Prediction.id.desc()).limit(1)
        return session.scalar(query.where(Prediction.model_id == model.id) if run.array_id == model.array_id else query)

    def _judge(self, run: Run) -> Prediction:
        version = self._lab.trained()
        if run.array_id != version.model.array_id:
            raise Conflict(
                "other-array",
                f"Run {run.id} is of array {run.array_id}, and the model in force is for array "
                f"{version.model.array_id}. Train on that array's runs, or go back to one of its models.",
            )
        doubt = _doubt(run.flags, version.model.array.names) or self._lab.flaw()
        if quality.is_short(run, version.model):
            if glimpse := early.glimpse(self.early.ready(version), runs.stored_curves(self._lab, run.id)):
                return _prediction(version, glimpse.answer, run.id, doubt)
            doubt = doubt or "Its test phase was shorter than the training runs'."
        return _prediction(version, version.classifier.assess(quality.masked([run.features]))[0], run.id, doubt)

    def _view(self, given: Prediction, run: Run | None, features: Floats | None) -> Answer:
        version = self._lab.trained()
        model = version.model
        if given.model_id != model.id:
            with self._lab.store.read() as session:
                model = session.get_one(Model, given.model_id)
        return Answer(
            run_id=given.run_id,
            label=given.label,
            confidence=given.confidence,
            status=given.status,
            reason=given.reason,
            candidates=candidates(given),
            provisional=False,
            confirmed_label=run.label if run else None,
            missing_sensors=[] if features is None else _missing(features, model.array),
            model_id=model.id,
            model_revision=given.revision,
            measured_at=run.measured_at if run else None,
            calibrated_at=model.calibrated_at,
            calibration_age_s=age(model.calibrated_at),
            calibration_due=calibration_due(version),
        )


def calibration_due(version: Version) -> bool:
    return version.model.calibrated_at is None or version.classifier.drift().due


def candidates(given: Prediction) -> list[Candidate]:
    return [Candidate(label=label, probability=probability) for label, probability in given.candidates]


def age(moment: datetime | None) -> float | None:
    """In whole seconds, and never negative: the clock may have stepped back since."""
    return None if moment is None else max((now() - moment).total_seconds() // 1, 0.0)


def _missing(features: Floats, array: Array) -> list[str]:
    absent = np.isnan(features).reshape(len(array.sensors), -1).any(axis=1)
    return [array.sensors[index].name for index in np.flatnonzero(absent)]


def _latest_sample(session: Session) -> Run:
    query = select(Run).where(Run.purpose == "sample", Run.source.is_(None)).order_by(Run.id.desc()).limit(1)
    if run := session.scalar(query):
        return run
    raise NotFound("no-sample", "No sample has been measured. Start one with POST /runs, or name a run with ?run=ID.")


def _finished(run: Run) -> Run:
    if run.state == "running":
        raise Conflict("run-in-progress", f"Run {run.id} is still going on. Wait with GET /runs/{run.id}?wait=60.")
    if run.state != "done":
        how = "was cancelled" if run.state == "cancelled" else f"failed ({run.failure})"
        raise Conflict(f"run-{run.state}", f"Run {run.id} {how}, so it has no answer. Measure the sample again.")
    return run


def _doubt(flags: tuple[Flag, ...], names: list[str]) -> str:
    if unsettled := quality.flagged(flags, "unsettled"):
        return warming_up([names[index] for index in unsettled])
    return "Too many of its frames were lost." if Flag("sparse") in flags else ""


def warming_up(names: list[str]) -> str:
    return f"Warming up: {listed(names)} had not settled when the baseline's time ran out."


def _prediction(version: Version, answer: drift.Answer, run_id: int | None, doubt: str) -> Prediction:
    ranked = sorted(zip(version.classes, answer.probabilities.tolist(), strict=True), key=lambda pair: -pair[1])
    return Prediction(
        run_id=run_id,
        model_id=version.model.id,
        revision=version.revision,
        label=answer.label,
        confidence=answer.confidence,
        # A run or a model in doubt cannot vouch for a smell being unknown either.
        status="uncertain" if doubt else answer.status,
        reason=" ".join(filter(None, (doubt, answer.reason))),
        candidates=ranked[:CANDIDATES],
    )
