"""A model file of any kind."""

from enose_daemon.analysis.conformity import Conformity
from enose_daemon.analysis.quantity import Quantifier
from enose_daemon.drift import DriftClassifier, model_file


def load(data: bytes) -> DriftClassifier | Conformity | Quantifier:
    kind = model_file.unpack(data)[0].get("kind")
    if kind == Conformity.kind:
        return Conformity.from_bytes(data)
    if kind == Quantifier.kind:
        return Quantifier.from_bytes(data)
    return DriftClassifier.from_bytes(data)
