"""What can be wrong with a data folder."""

from collections.abc import Sequence
from typing import NamedTuple

from enose_daemon.wording import listed

BLOB_NAMES = {
    "runs.features": "the features of run",
    "runs.baseline": "the baseline of run",
    "runs.conditions": "the conditions of run",
    "runs.fingerprint": "the fingerprint of run",
    "curves.frames": "the curves of run",
    "models.state": "the state of model",
    "checkpoints.state": "the checkpoint of model",
    "calibrations.moved": "the sensors' movements in calibration",
    "checks.moved": "the sensors' movements in the check of run",
    "predictions.features": "the features of result",
}
MOST_NAMED = 10


class Damage(NamedTuple):
    """A blob that does not fit its checksum. `blob` is the table and the column, as in runs.features."""

    blob: str
    row_id: int

    @property
    def column(self) -> str:
        return self.blob.partition(".")[2]

    def __str__(self) -> str:
        return f"{BLOB_NAMES.get(self.blob, f'{self.blob} in row')} {self.row_id}"


def describe(found: Sequence[Damage]) -> str:
    return listed(found, MOST_NAMED)


class StoreError(OSError):
    """The data folder cannot be used. The message says what to do."""


class Damaged(StoreError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(
            f"{name} is damaged ({cause}). It is left as it is. Put a backup in its place with `enose restore FILE`."
        )


class DamagedBlobs(StoreError):
    """The rest of the database is sound, and can be used."""

    def __init__(self, name: str, found: Sequence[Damage]) -> None:
        super().__init__(f"{name} has damage in {describe(found)}. The rest is sound.")
        self.found = found


class Emptied(StoreError):
    def __init__(self, name: str, how: str) -> None:
        super().__init__(
            f"{name} {how}, so what it held is lost. Nothing was changed. Put a backup in its place with "
            "`enose restore FILE`, or start a new lab in an empty data folder."
        )


class CannotWrite(StoreError):
    """Nothing was stored, and a later try may succeed."""

    @classmethod
    def because(cls, cause: object) -> "CannotWrite":
        return cls(
            f"The database cannot be written ({cause}). If the disk is full, free some space: "
            "the daemon resumes by itself."
        )


class InUse(StoreError):
    """Another process has the folder."""
