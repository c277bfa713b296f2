"""What the classifier reports."""

from typing import Any, Literal, NamedTuple

from enose_daemon.drift.method import Floats

# An answer less sure than this is "uncertain".
CONFIDENT = 0.9

Status = Literal["ok", "uncertain", "unknown"]


class Answer(NamedTuple):
    """`probabilities` is in the order of `classes_`. `reason` is empty when the status is "ok"."""

    label: Any
    confidence: float
    status: Status
    probabilities: Floats
    reason: str


class Verdict(NamedTuple):
    """`moved` is how far each sensor's response to the reference has moved since the model last knew it.

    Its unit is the natural logarithm of the ratio of the responses: 0.1 is about 10 % stronger, -0.7 is half.
    For a response too near
    zero to have a ratio it is the change after compression. It is 0 for a sensor that was not measured or is new.
    """

    passed: bool
    reason: str
    moved: Floats


class Drift(NamedTuple):
    """Calibration is due from a `score` of 1. `sensors` are the ones that moved, worst first."""

    score: float
    due: bool
    sensors: list[int]
