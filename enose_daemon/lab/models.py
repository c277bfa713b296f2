"""Listing models, going back to one, and carrying one to another instrument."""

import hashlib
from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, Field, ValidationError
from pydantic_core import from_json
from sqlalchemy import select

from enose_daemon.drift import DriftClassifier
from enose_daemon.lab import arrays, history, rebuilding
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Invalid
from enose_daemon.lab.history import Version
from enose_daemon.lab.views import ModelDetail, ModelPage, ModelView, TrainingReport
from enose_daemon.store.tables import Lesson, Model
from firmware_protocol import MAX_SENSORS, Sensor

FILE_VERSION = 1
MAX_FILE_BYTES = 96 * 2**20


class ModelFile(BaseModel):
    """`state` is DriftClassifier.to_bytes in Base64. `sha256` is of this JSON with an empty `sha256`."""

    format: Literal["enose-model"]
    version: int
    board: str | None
    sensors: Annotated[list[Sensor], Field(min_length=1, max_length=MAX_SENSORS)]
    reference: str | None
    exposure_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
    sha256: str
    state: Base64Bytes

    def digest(self) -> str:
        return hashlib.sha256(self.model_copy(update={"sha256": ""}).model_dump_json().encode()).hexdigest()


def view(lab: Lab, model: Model) -> ModelView:
    return ModelView(
        model_id=model.id,
        kind=model.kind,
        parent_id=model.parent_id,
        in_force=lab.version is not None and lab.version.model.id == model.id,
        method=model.method,
        reference=model.reference,
        array_id=model.array_id,
        newest_run=model.newest_run,
        operator=model.operator,
        created_at=model.at,
        calibrated_at=model.calibrated_at,
    )


def page(lab: Lab, before: int | None, limit: int) -> ModelPage:
    query = select(Model).where(Model.id < (before or history.LATEST)).order_by(Model.id.desc()).limit(limit + 1)
    with lab.store.read() as session:
        items = [view(lab, model) for model in session.scalars(query)]
    return ModelPage(items=items[:limit], next=items[limit - 1].model_id if len(items) > limit else None)


def detail(lab: Lab, model_id: int, with_runs: bool = True) -> ModelDetail:
    version = _version(lab, model_id)
    query = select(Lesson.revision, Lesson.run_id).where(Lesson.model_id == model_id)
    with lab.store.read() as session:
        lessons = session.execute(query.order_by(Lesson.revision, Lesson.id)).all() if with_runs else []
        root = history.ancestry(session, history.find_model(session, model_id))[0][0]
        return ModelDetail(
            **dict(view(lab, version.model)),
            classes=version.classes,
            sensors=version.model.array.names,
            revision=version.revision,
            run_ids=[run_id for revision, run_id in lessons if not revision],
            learned_from=[run_id for revision, run_id in lessons if revision],
            report=TrainingReport.model_validate(root.report) if root.report else None,
        )


def activate(lab: Lab, model_id: int, operator: str) -> ModelView:
    """Returns the model now in force: a rebuild of that one, if its runs were corrected since."""
    lab.reinstate(model_id, operator)
    rebuilding.rebuild(lab)
    return view(lab, lab.trained().model)


def export(lab: Lab, model_id: int) -> bytes:
    version = _version(lab, model_id)
    with lab.lock:
        state = version.classifier.to_bytes()
    file = ModelFile.model_construct(
        format="enose-model",
        version=FILE_VERSION,
        board=version.model.array.board,
        sensors=list(version.model.array.sensors),
        reference=version.model.reference,
        exposure_s=version.model.exposure,
        sha256="",
        state=state,
    )
    file.sha256 = file.digest()
    return file.model_dump_json(indent=1).encode()


def adopt(lab: Lab, content: bytes, operator: str) -> ModelView:
    """Put an exported model in force. It answers `uncertain` until it is calibrated here."""
    file = _read(content)
    classifier = DriftClassifier.from_bytes(file.state)
    classes = classifier.classes_.tolist()
    if (
        classifier.n_features_ != len(file.sensors) * classifier.features_per_sensor
        or not all(isinstance(label, str) for label in classes)
        or file.reference not in [None, *classes]
    ):
        raise _damaged("its sensors or classes do not match its state")
    with lab.lock:
        with lab.store.write() as session:
            array = arrays.described_as(lab, session, tuple(file.sensors), classifier.features_per_sensor, file.board)
        version = lab.install(
            classifier,
            None,
            kind="import",
            array=array,
            method=classifier.method,
            reference=file.reference,
            exposure=file.exposure_s,
            calibrated_at=None,
            newest_run=lab.newest_run(),
            operator=operator,
        )
    return view(lab, version.model)


def _version(lab: Lab, model_id: int) -> Version:
    version = lab.version
    return version if version and version.model.id == model_id else history.load(lab.store, model_id)


def _read(content: bytes) -> ModelFile:
    try:
        plain = from_json(content)
    except ValueError as error:
        raise _damaged(f"it is not whole JSON: {error}") from None
    if not isinstance(plain, dict) or plain.get("format") != "enose-model":
        raise Invalid("bad-model-file", "This is not an enose model file. Make one with `enose export model`.")
    if isinstance(plain.get("version"), int) and plain["version"] > FILE_VERSION:
        raise Invalid("newer-model-file", "The model file was written by a newer enose. Upgrade this one.")
    try:
        file = ModelFile.model_validate(plain)
    except ValidationError as error:
        raise _damaged(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
    if file.sha256 != file.digest():
        raise _damaged("its checksum is wrong")
    return file


def _damaged(cause: str) -> Invalid:
    return Invalid("bad-model-file", f"The model file is damaged ({cause}). Export it again.")
