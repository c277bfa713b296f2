"""Routes that take or give a file."""

from collections.abc import Iterator
from dataclasses import fields
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZIP_DEFLATED, ZipFile

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field, create_model
from pydantic_core import to_json

from enose_daemon import files
from enose_daemon.api.parameters import Assay, Id
from enose_daemon.api.uploads import FILE_BODY, FILES_BODY, receive, received_files
from enose_daemon.files.sources import Upload
from enose_daemon.lab import exports, imports
from enose_daemon.lab.models import transfer
from enose_daemon.lab.requests import Name, Operator, Signed
from enose_daemon.lab.responses.models import ModelView
from enose_daemon.lab.responses.runs import Imported
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY, Purpose

CHUNK = 2**18
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class ImportRequest(Signed):
    name: str = Field(
        default="upload.csv",
        max_length=200,
        pattern=r"^[^\x00-\x1f]*[^\x00-\x1f./]$",
        description="The file's name, if the body is the file itself. Its ending tells the format",
    )
    dry_run: bool = Field(
        default=False, description="Show what would be added, skipped and excluded, and store nothing"
    )
    preview: bool = Field(default=False, description="Store the runs, and answer with all that a dry run shows")
    replace: bool = Field(
        default=False, description="Exclude what an earlier import stored of these files, and add them anew"
    )
    purpose: Purpose | None = Field(default=None, description="By default training for a labelled run, else sample")
    assay: Name | None = Field(default=None, description="By default the one that a run names, or else `default`")


_OPTIONS: dict[str, Any] = {
    option.name: (option.type, Field(default=None, description=option.metadata["help"]))
    for option in fields(files.ReadOptions)
}
ImportQuery = create_model("ImportQuery", __base__=ImportRequest, **_OPTIONS)


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Files"]), station.store, station.registry

    def read_and_store(uploads: list[list[Upload]], query: ImportRequest, options: files.ReadOptions) -> Response:
        found = files.read_import(uploads, options)
        outcome = imports.import_runs(
            registry, found.runs, query.purpose, query.operator, query.replace, query.assay, query.dry_run
        )
        # Here and not in the event loop, which a preview of many thousand files would hold up.
        body = imports.report(found, outcome) if query.dry_run or query.preview else outcome
        return Response(to_json(body), media_type="application/json")

    @router.post("/imports", openapi_extra=FILES_BODY, response_model=Imported)
    async def import_runs(
        request: Request,
        query: Annotated[ImportQuery, Query()],  # type: ignore[valid-type]
    ) -> Response:
        """Files as a multipart form, or one as the body. All or nothing, and no run is stored twice.

        A part's filename may have folders, which give labels as they do on a disk.
        """
        asked: ImportRequest = query
        options = files.ReadOptions(**{name: getattr(query, name) for name in _OPTIONS})
        with store.scratch() as folder:
            uploads = await received_files(request, folder, asked.name)
            return await run_in_threadpool(read_and_store, uploads, asked, options)

    @router.get("/exports/{table}.csv", response_class=StreamingResponse)
    def export_table(table: exports.TableName) -> StreamingResponse:
        """In UTF-8, and safe to open in a spreadsheet."""
        lines = files.csv_lines(*exports.table(store, table))
        chunks = iter(lambda: "".join(islice(lines, exports.PAGE)), "")
        return StreamingResponse(chunks, media_type="text/csv", headers=_saved_as(f"{table}.csv"))

    @router.get("/exports/{table}.xlsx", response_class=StreamingResponse)
    def export_workbook(table: exports.TableName) -> StreamingResponse:
        """For a spreadsheet, which leaves its text as it is."""
        with store.scratch() as folder:
            files.write_workbook(*exports.table(store, table), path := folder / f"{table}.xlsx")
            return _download(path, XLSX)

    @router.get("/exports/recordings.zip", response_class=StreamingResponse)
    def export_recordings() -> StreamingResponse:
        """Every finished run, as a recording folder that imports again without loss."""
        with store.scratch() as folder:
            with ZipFile(path := folder / "recordings.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
                files.write_folder(exports.recordings(store), archive)
            return _download(path, "application/zip")

    @router.get("/backup", response_class=StreamingResponse)
    def download_backup() -> StreamingResponse:
        """One consistent moment of the whole database, for `enose restore`. /health then lists any damage in it."""
        with store.scratch() as folder:
            store.back_up(path := folder / "enose-backup.db")
            return _download(path, "application/vnd.sqlite3")

    @router.get("/models/{model_id}/file")
    def export_model(model_id: Id) -> Response:
        """The model with all that it has learned, as a starting point for another instrument."""
        headers = _saved_as(f"enose-model-{model_id}.json")
        return Response(transfer.export(registry, model_id), headers=headers, media_type="application/json")

    @router.post("/models/import", openapi_extra=FILE_BODY)
    async def import_model(request: Request, operator: Operator = "", assay: Assay = DEFAULT_ASSAY) -> ModelView:
        """Put an exported model in force. Its answers are uncertain until it is calibrated here."""
        await receive(request, content := BytesIO(), transfer.MAX_FILE_BYTES)
        return await run_in_threadpool(transfer.adopt, registry, content.getvalue(), operator, assay)

    return router


def _download(path: Path, media_type: str) -> StreamingResponse:
    """The file is open before its scratch folder is removed, so its space is freed however the download ends."""
    file = path.open("rb")

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(CHUNK), b"")

    headers = {"Content-Length": str(path.stat().st_size), **_saved_as(path.name)}
    return StreamingResponse(chunks(), headers=headers, media_type=media_type)


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
