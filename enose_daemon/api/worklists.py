"""Routes for worklists and the daily check."""

from io import BytesIO
from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from enose_daemon import files
from enose_daemon.api.parameters import Before, Id, Limit, Text
from enose_daemon.api.uploads import FILE_BODY, receive
from enose_daemon.lab import checks
from enose_daemon.lab.requests import Explained, MaybeName, Name, NewCheck, NewRun, NewWorklist, Signed, WorklistHeading
from enose_daemon.lab.responses.calibrations import CheckPage, CheckView
from enose_daemon.lab.responses.runs import RunView
from enose_daemon.lab.responses.worklists import RowPage, WorklistPage, WorklistView
from enose_daemon.lab.station import Station
from enose_daemon.lab.worklists import reading, views
from enose_daemon.store.tables import WorklistKind, WorklistState


class WorklistFile(WorklistHeading):
    file: Name = Field(default="worklist.csv", description="Its name. It ends in .xlsx for a workbook")
    sheet: MaybeName = Field(default=None, description="Of a workbook. By default the first that has a header")
    encoding: MaybeName = Field(default=None, description="Of a text file, if it is not told right")
    decimal: Annotated[str | None, Field(pattern=r"^[.,]$", description="The decimal sign of its amounts")] = None


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Worklists and checks"]), station.store, station.registry
    runner = station.worklists

    @router.post("/worklists", status_code=201)
    def create_worklist(body: NewWorklist) -> WorklistView:
        """Samples, blanks and checks in order; a training plan; or a reference series. No run is started."""
        return runner.create(body)

    @router.post("/worklists/import", status_code=201, openapi_extra=FILE_BODY)
    async def import_worklist(request: Request, query: Annotated[WorklistFile, Query()]) -> WorklistView:
        """The body is a CSV file or a workbook, with a header that names the fields of a row."""
        await receive(request, content := BytesIO(), reading.MAX_FILE_BYTES)
        options = files.ReadOptions(sheet=query.sheet, encoding=query.encoding, decimal=query.decimal)
        rows, places = await run_in_threadpool(reading.read, store, query.file, content.getvalue(), options)
        heading = query.model_dump(include=set(WorklistHeading.model_fields))
        heading["name"] = query.name or PurePosixPath(query.file).stem
        return await run_in_threadpool(runner.create, NewWorklist(**heading, rows=rows), lambda row: places[row - 1])

    @router.get("/worklists")
    def list_worklists(
        before: Before = None, limit: Limit = 50, state: WorklistState | None = None, kind: WorklistKind | None = None
    ) -> WorklistPage:
        """Newest first."""
        return views.page(registry, before, limit, state=state, kind=kind)

    @router.get("/worklists/{worklist_id}")
    def get_worklist(worklist_id: Id) -> WorklistView:
        """How far it has got, and what to put in next."""
        return views.view(registry, worklist_id)

    @router.get("/worklists/{worklist_id}/rows")
    def list_rows(worklist_id: Id, since: Annotated[int, Query(ge=0, le=2**53)] = 0, limit: Limit = 1000) -> RowPage:
        """In order, with their results, from the row after number `since`."""
        return views.row_page(store, worklist_id, since, limit)

    @router.post(
        "/worklists/{worklist_id}/rows/{number}/start",
        status_code=202,
        responses={200: {"model": RunView, "description": "It had been started already"}},
    )
    def start_row(response: Response, worklist_id: Id, number: Id, body: Signed | None = None) -> RunView:
        """Measure the next row. It is safe to repeat: a row that is running or done gives its run, and starts none."""
        run, started = runner.start(worklist_id, number, (body or Signed()).operator)
        response.status_code = 202 if started else 200
        return run

    @router.post("/worklists/{worklist_id}/rows/{number}/skip")
    def skip_row(worklist_id: Id, number: Id, body: Explained | None = None) -> WorklistView:
        """Leave out a row that waits. Who did, when and why go on record."""
        return runner.skip(worklist_id, number, body or Explained())

    @router.post("/worklists/{worklist_id}/cancel")
    def cancel_worklist(worklist_id: Id, body: Explained | None = None) -> WorklistView:
        """Its runs and results stay, and a run that is going on is measured to its end."""
        return runner.cancel(worklist_id, body or Explained())

    @router.post("/checks", status_code=202)
    def start_check(body: NewCheck | None = None) -> RunView:
        """Measure the reference against its limits. When the run is done, GET /checks/{run_id} has the verdict."""
        return station.engine.start(NewRun(purpose="check", **dict(body or NewCheck())))

    @router.get("/checks")
    def list_checks(before: Before = None, limit: Limit = 50, assay: Text = None) -> CheckPage:
        """The points of the control chart, newest first."""
        return checks.page(store, before, limit, assay)

    @router.get("/checks/{run_id}")
    def get_check(run_id: Id) -> CheckView:
        """409 while its run is going on, or if that failed."""
        return checks.view(registry, run_id)

    return router
