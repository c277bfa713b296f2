"""Routes that take or give a file."""

from collections.abc import Iterator
from dataclasses import fields
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Annotated, Any, Literal
from zipfile import ZIP_DEFLATED, ZipFile

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field, create_model

from enose_daemon import files
from enose_daemon.api.parameters import Assay, Id
from enose_daemon.lab import exchange
from enose_daemon.lab.models import transfer
from enose_daemon.lab.requests import Operator, Signed
from enose_daemon.lab.responses import Imported, ModelView
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY, Purpose

CHUNK = 2**18
FILE_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


class Upload(Signed):
    name: str = Field(
        default="upload.csv",
        max_length=200,
        pattern=r"^[^\x00-\x1f]*[^\x00-\x1f./]$",
        description="The file's name. It ends in .zip for a folder or several files",
    )
    dry_run: bool = Field(default=False, description="Show what would be read, and store nothing")
    replace: bool = Field(
        default=False, description="Exclude what an earlier import stored of these runs, and add them anew"
    )
    purpose: Purpose | None = Field(default=None, description="By default training for a labelled run, else sample")


_OPTIONS: dict[str, Any] = {
    option.name: (option.type, Field(default=None, description=option.metadata["help"]))
    for option in fields(files.ReadOptions)
}
UploadWithOptions = create_model("UploadWithOptions", __base__=Upload, **_OPTIONS)


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Files"]), station.store, station.registry

    @router.post("/imports", openapi_extra=FILE_BODY)
    async def import_runs(
        request: Request,
        ask: Annotated[UploadWithOptions, Query()],  # type: ignore[valid-type]
    ) -> Imported | dict[str, Any]:
        """The body is the file itself. All or nothing, and a run that is stored already is not added again."""
        upload: Upload = ask
        options = files.ReadOptions(**{name: getattr(ask, name) for name in _OPTIONS})
        with store.scratch() as folder:
            # Cut by bytes from the front: the file system counts bytes, and the ending tells the format.
            path = folder / PurePosixPath(upload.name).name.encode()[-250:].decode(errors="ignore")
            with path.open("wb") as file:
                await receive(
                    request, file, files.MAX_TOTAL_BYTES if path.suffix.lower() == ".zip" else files.MAX_FILE_BYTES
                )
            found = await run_in_threadpool(files.read, [path], options)
        if upload.dry_run:
            return files.preview(found)
        return await run_in_threadpool(
            exchange.import_runs, registry, found, upload.purpose, upload.operator, upload.replace
        )

    @router.get("/exports/{table}.csv", response_class=StreamingResponse)
    def export_table(table: Literal["runs", "features", "predictions"]) -> StreamingResponse:
        """Safe to open in a spreadsheet."""
        lines = exchange.CSV_EXPORTS[table](store)
        chunks = iter(lambda: "".join(islice(lines, exchange.PAGE)), "")
        return StreamingResponse(chunks, media_type="text/csv", headers=_saved_as(f"{table}.csv"))

    @router.get("/exports/recordings.zip", response_class=StreamingResponse)
    def export_recordings() -> StreamingResponse:
        """Every finished run, as a recording folder that imports again without loss."""
        with store.scratch() as folder:
            with ZipFile(path := folder / "recordings.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
                files.write_folder(exchange.recordings(store), archive)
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


async def receive(request: Request, into: IO[bytes], limit: int) -> None:
    too_large = HTTPException(413, f"This file may be {limit >> 20} MiB at most. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        if into.tell() + len(chunk) > limit:
            raise too_large
        into.write(chunk)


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
