"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Path, Query

from enose_daemon.lab.requests import MAX_NAME

Id = Annotated[int, Path(ge=0, le=2**53)]
Before = Annotated[int | None, Query(ge=1, le=2**53, description="The `next` of the page before")]
Text = Annotated[str | None, Query(max_length=MAX_NAME)]
Assay = Annotated[str, Query(max_length=MAX_NAME, description="Which question this is about")]
Limit = Annotated[int, Query(ge=1, le=1000)]
