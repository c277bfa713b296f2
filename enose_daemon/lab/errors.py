"""Why a request was refused. Nothing has changed, and the message says what to do next."""

from collections.abc import Sequence

from enose_daemon.wording import listed


class LabError(ValueError):
    """`code` is a fixed word for programs to test.

    `plain` is the message for an operator at the console. Give it if `message` names a route, a flag or a JSON key.
    """

    def __init__(self, code: str, message: str, plain: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.plain = plain or message


class Invalid(LabError):
    """The request is wrong in itself."""


class NotFound(LabError):
    pass


class Conflict(LabError):
    """The request cannot be met as things stand."""


class Unreadable(Conflict):
    """What is stored of a run or a model is damaged, and cannot be had again."""

    def __init__(self, message: str) -> None:
        super().__init__("damaged", message)


def naming(reason: str, sensors: Sequence[int], names: Sequence[str]) -> str:
    """An estimator's reason, with the names of the sensors that it is about."""
    return f"{reason} Sensors: {listed((names[index] for index in sensors), 5)}." if sensors else reason
