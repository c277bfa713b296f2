"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Path, Query

Id = Annotated[int, Path(ge=0, le=2**53)]
Before = Annotated[int | None, Query(ge=1, le=2**53, description="The `next` of the page before")]
Limit = Annotated[int, Query(ge=1, le=1000)]
