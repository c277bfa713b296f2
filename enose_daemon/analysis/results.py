"""What the analyses report. A reason is empty when there is nothing to say."""

from typing import Any, Literal, NamedTuple

from enose_daemon.drift import Status
from enose_daemon.drift.method import Floats, Ints

PassOrFail = Literal["pass", "fail"]


class ConformityResult(NamedTuple):
    """`verdict` is None unless `status` is "ok". A typical good run has a `distance` of 1.

    `sensors` are those that deviate, worst first, and none for a pass. `distance` and `limit` are None only when no
    sensor of the model was measured.
    """

    verdict: PassOrFail | None
    status: Status
    reason: str
    distance: float | None
    limit: float | None
    sensors: list[int]


class ConformityValidation(NamedTuple):
    """Each training run's distance from a standard made without its group, and the share within the limit.

    `excluded` are the runs that are no part of the standard: those far from all others, and those with too few
    features, whose distance is NaN. `by_group` is false if runs had to be left out singly, which flatters.
    """

    distances: Floats
    limit: float
    passed: float
    by_group: bool
    excluded: Ints


class QuantityResult(NamedTuple):
    """`low` to `high` is a 95 % interval. The numbers are None only when no sensor of the model was measured."""

    amount: float | None
    low: float | None
    high: float | None
    status: Status
    reason: str


class QuantityValidation(NamedTuple):
    """Each training run's amount, and its estimate by a model made without its group (NaN with too few features).

    `median_error` is a share of the true amount, blanks aside. `within` is the share of runs inside their interval.
    """

    amounts: Floats
    predicted: Floats
    low: Floats
    high: Floats
    median_error: float
    within: float
    by_group: bool


class IdentityResult(NamedTuple):
    """One answer for the replicates of a sample."""

    label: Any
    confidence: float
    status: Status
    reason: str


class ReferenceCheck(NamedTuple):
    """`passed` is None when it cannot be told. `sensors` are those that deviate, worst first.

    `deviations` has each sensor's change from the earlier runs, as the natural logarithm of the ratio of responses
    (0.1 is about 10 % stronger), and NaN for one that was not measured.
    """

    passed: bool | None
    reason: str
    distance: float | None
    limit: float | None
    deviations: Floats
    sensors: list[int]
