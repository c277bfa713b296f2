"""What the classifier reports. Sensors are indices from 0: the caller has their names."""

from typing import Any, Literal, NamedTuple

from enose_daemon.drift.method import Floats

Status = Literal["ok", "uncertain", "unknown"]
Action = Literal["calibrate", "measure-again", "confirm"]
Outcome = Literal["accepted", "refused", "unverified"]
Cause = Literal["sensors", "product", "undetermined"]


class NextStep(NamedTuple):
    """What settles a doubt. For "confirm", `label` is the class of which one confirmed run is wanted."""

    action: Action
    label: Any = None


class Answer(NamedTuple):
    """`probabilities` is in the order of `classes_`.

    Unless the status is "ok", there is a `reason` and a `next_step`, and `sensors` lists any that the reason is about.
    """

    label: Any
    confidence: float
    status: Status
    probabilities: Floats
    reason: str
    next_step: NextStep | None = None
    sensors: tuple[int, ...] = ()


class Verdict(NamedTuple):
    """Of a calibration. One that has `passed` and has a `next_step` is not yet verified.

    `moved` is how far each sensor's response to the reference has moved since the model last knew it, as the natural
    logarithm of the ratio of the responses: 0.1 is about 10 % stronger, -0.7 is half. For a response too near zero
    to have a ratio it is the change after compression. It is 0 for a sensor that was not measured or is new.

    `sensors` lists any that the reason is about.
    """

    passed: bool
    reason: str
    moved: Floats
    next_step: NextStep | None = None
    sensors: tuple[int, ...] = ()

    @property
    def outcome(self) -> Outcome:
        if not self.passed:
            return "refused"
        return "unverified" if self.next_step else "accepted"


class Verification(NamedTuple):
    """How the calibration in force stands now. It is "refused" once a confirmed run has contradicted it."""

    outcome: Outcome
    reason: str = ""
    next_step: NextStep | None = None


class Drift(NamedTuple):
    """Calibration is due from a `score` of 1. `sensors` are the ones that moved, worst first.

    `cause` is None while nothing has moved. Samples alone leave it "undetermined". A reference run decides: if it has
    moved too the cause is "sensors", and otherwise "product", for which no calibration is due. `products` are the
    classes whose samples have moved although the reference has not.
    """

    score: float
    due: bool
    sensors: list[int]
    cause: Cause | None = None
    products: tuple[Any, ...] = ()
