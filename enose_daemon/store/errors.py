"""What can be wrong with a data folder."""


class StoreError(OSError):
    """The data folder cannot be used. The message says what to do."""


class Damaged(StoreError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(
            f"{name} is damaged ({cause}). It is left as it is. Put a backup in its place with `enose restore FILE`."
        )


class CannotWrite(StoreError):
    """Nothing was stored, and a later try may succeed."""
