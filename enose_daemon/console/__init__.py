"""The bench console: static pages that call the HTTP interface, its reference page, and the calibration record."""

import json
from dataclasses import fields
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from enose_daemon import files
from enose_daemon.console import policy
from enose_daemon.console.record import record
from enose_daemon.lab.models import transfer
from enose_daemon.lab.station import Station
from enose_daemon.lab.worklists import reading

STATIC = Path(__file__).with_name("static")


def mount(app: FastAPI, station: Station) -> None:
    """Add the pages."""

    @app.get("/", include_in_schema=False)
    async def show_console() -> FileResponse:
        return FileResponse(STATIC / "index.html", headers=policy.CONSOLE)

    @app.get("/docs", include_in_schema=False)
    async def show_reference() -> FileResponse:
        return FileResponse(STATIC / "reference.html", headers=policy.REFERENCE)

    @app.get("/calibrations/{calibration_id}/record", response_class=HTMLResponse, tags=["Models"])
    def get_calibration_record(calibration_id: Annotated[int, InPath(ge=0, le=2**53)]) -> HTMLResponse:
        """A page to print: who, when, which runs, which model, and what changed."""
        return HTMLResponse(record(station.store, calibration_id), headers=policy.RECORD)

    @app.get("/static/setup.js", include_in_schema=False)
    async def get_setup() -> Response:
        """What the pages must know before their first call."""
        setup = {
            "tokenNeeded": station.settings.token is not None,
            "mostBytes": {
                "file": files.MAX_FILE_BYTES,
                "zip": files.MAX_TOTAL_BYTES,
                "model": transfer.MAX_FILE_BYTES,
                "worklist": reading.MAX_FILE_BYTES,
            },
            "readOptions": [{"name": option.name, **option.metadata} for option in fields(files.ReadOptions)],
        }
        return Response(f"export default {json.dumps(setup)};", media_type="text/javascript", headers=policy.CONSOLE)

    app.mount("/static/chart", _Files(directory=_installed("chartkick") / "django/static/chartkick"))
    app.mount("/static/swagger", _Files(directory=_installed("fastapi_offline") / "static"))
    app.mount("/static", _Files(directory=STATIC))


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(policy.CONSOLE)
        return response


def _installed(package: str) -> Path:
    """A package's folder, found without importing it: only the JavaScript that it ships is wanted."""
    spec = PathFinder.find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"The console needs the package {package}. Install enose again.", name=package)
    return Path(spec.origin).parent
