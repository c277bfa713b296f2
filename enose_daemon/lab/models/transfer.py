"""A model as a file, to carry it to another instrument."""

import hashlib
from typing import Annotated, Any, Literal

from pydantic import Base64Bytes, BaseModel, Field, ValidationError
from pydantic_core import from_json
from sqlalchemy import func, select

from enose_daemon.analysis import Conformity
from enose_daemon.analysis import load as load_estimator
from enose_daemon.drift import ALGORITHM_VERSION, DriftClassifier
from enose_daemon.features import COLUMNS, FINGERPRINT_VERSION
from enose_daemon.lab import assays
from enose_daemon.lab.errors import Conflict, Invalid
from enose_daemon.lab.models import arrays, catalogue, validity
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.responses.models import ModelView
from enose_daemon.store.tables import DEFAULT_ASSAY, Model, Run
from firmware_protocol import MAX_SENSORS, Sensor, gas_sensors

FILE_VERSION = 2
MAX_FILE_BYTES = 96 * 2**20
NOT_IN_VERSION_1: dict[str, Any] = {
    "sensors": {"__all__": {"supply", "side"}},
    "fingerprint_version": True,
    "blanks": True,
    "unit": True,
}


class ModelFile(BaseModel):
    """`state` is the estimator's `to_bytes` in Base64. `sha256` is of this JSON with an empty `sha256`."""

    format: Literal["enose-model"]
    version: int
    board: str | None
    sensors: Annotated[list[Sensor], Field(min_length=1, max_length=MAX_SENSORS)]
    reference: str | None
    exposure_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
    fingerprint_version: int | None = None
    blanks: list[str] = []
    unit: str | None = None
    sha256: str
    state: Base64Bytes

    def digest(self) -> str:
        unsigned = self.model_copy(update={"sha256": ""})
        text = unsigned.model_dump_json(exclude=NOT_IN_VERSION_1 if self.version == 1 else None)
        return hashlib.sha256(text.encode()).hexdigest()


def export(registry: Registry, model_id: int) -> bytes:
    snapshot = registry.load(model_id)
    model = snapshot.model
    with registry.store.read() as session:
        if validity.holds_corrected_runs(session, model_id):
            raise Conflict(
                "invalid-model",
                f"Model {model_id} holds runs that were corrected since, and another instrument could not tell. "
                "Export its rebuild, which going back to it makes, or train again.",
            )
    file = ModelFile.model_construct(
        format="enose-model",
        version=FILE_VERSION,
        board=model.array.board,
        sensors=list(model.array.channels),
        reference=model.reference,
        exposure_s=model.exposure,
        fingerprint_version=model.fingerprint_version,
        blanks=model.blanks,
        unit=model.unit,
        sha256="",
        state=snapshot.estimator.to_bytes(),
    )
    file.sha256 = file.digest()
    return file.model_dump_json(indent=1).encode()


def adopt(registry: Registry, content: bytes, operator: str, assay: str = DEFAULT_ASSAY) -> ModelView:
    """Put an exported model in force. It answers `uncertain` until it is calibrated here."""
    file = _read(content)
    estimator, channels = load_estimator(file.state), tuple(file.sensors)
    columns, takes_fingerprint = estimator.features_per_sensor, file.fingerprint_version is not None
    if estimator.n_features_ != len(gas_sensors(channels)) * columns:
        raise _damaged("its sensors do not match its state")
    if takes_fingerprint and (columns != len(COLUMNS) or not file.exposure_s):
        raise _damaged("its fingerprint does not match its state")
    if isinstance(estimator, DriftClassifier):
        kind, method, classes = "identity", estimator.method, estimator.classes_.tolist()
        if not all(isinstance(label, str) for label in classes) or file.reference not in [None, *classes]:
            raise _damaged("its classes do not match its state")
    else:
        kind = method = estimator.kind
    with registry.commit() as commit:
        target = assays.find_active(commit.session, assay)
        if (target.kind, target.unit) != (kind, file.unit):
            unit = f" in {file.unit}" if file.unit else ""
            raise Invalid("other-kind", f"This is a {kind} model{unit}. Import it into such an assay, not {assay}.")
        array = arrays.described_as(commit.session, channels, 1 if takes_fingerprint else columns, file.board)
        newest_run = commit.session.scalar(select(func.max(Run.id))) or 0
        model = Model(
            assay=assay,
            assay_kind=target.kind,
            unit=target.unit,
            false_alarm_rate=estimator.false_alarm_rate if isinstance(estimator, Conformity) else None,
            kind="import",
            array_id=array.id,
            method=method,
            algorithm_version=ALGORITHM_VERSION,
            fingerprint_version=file.fingerprint_version,
            reference=file.reference,
            blanks=file.blanks,
            exposure=file.exposure_s,
            newest_run=newest_run,
            position=newest_run,
            operator=operator,
        )
        snapshot = commit.install(model, estimator)
    return catalogue.view(registry, snapshot.model)


def _read(content: bytes) -> ModelFile:
    try:
        plain = from_json(content)
    except ValueError as error:
        raise _damaged(f"it is not whole JSON: {error}") from None
    if not isinstance(plain, dict) or plain.get("format") != "enose-model":
        cause = "This is not an enose model file."
        raise Invalid("bad-model-file", f"{cause} Make one with `enose export model`.", f"{cause} Export one first.")
    for key, known in (("version", FILE_VERSION), ("fingerprint_version", FINGERPRINT_VERSION)):
        if isinstance(plain.get(key), int) and plain[key] > known:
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
