"""What can be wrong with a data folder."""


class StoreError(OSError):
    """The data folder cannot be used. The message says what to do."""


class Damaged(StoreError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(
            f"{name} is damaged ({cause}). It is left as it is. Put a backup in its place with `enose restore FILE`."
        )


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
