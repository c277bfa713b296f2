"""Errors as RFC 9457 problems."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from enose_daemon.drift import DriftError
from enose_daemon.files import FileError
from enose_daemon.lab.errors import Conflict, LabError, NotFound
from enose_daemon.store import StoreError
from enose_daemon.wording import listed

MEDIA_TYPE = "application/problem+json"
ADVICE = {404: "There is nothing at this path. /docs lists them.", 405: "This path takes another method. See /docs."}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, and what to do next")
    code: str = Field(description="A fixed word for programs to test")
    plain: str = Field(description="`detail` for an operator's screen: it names no route, flag or key")


def problem(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, plain: str | None = None
) -> Response:
    # What is quoted from a request may hold half of a surrogate pair.
    detail, plain = (text.encode(errors="replace").decode() for text in (detail, plain or detail))
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code, plain=plain)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def _plain_fault(fault: Mapping[str, Any]) -> str:
    field = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "entry")[:100].replace("_", " ")
    if fault["type"] == "string_pattern_mismatch":
        return f"The {field} holds a character that it may not, such as a tab or a line break."
    return f"Check the {field}: {fault['msg']}."


def install(app: FastAPI) -> None:
    @app.exception_handler(LabError)
    async def refused(request: Request, error: LabError) -> Response:
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
        return problem(status, error.code, str(error), plain=error.plain)

    @app.exception_handler(DriftError)
    @app.exception_handler(FileError)
    async def bad_input(request: Request, error: ValueError) -> Response:
        return problem(422, "bad-file" if isinstance(error, FileError) else "invalid-request", str(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        # The values are not quoted back: one may be NaN, which JSON cannot hold.
        faults = (f"{'.'.join(map(str, each['loc']))[:100]}: {each['msg']}" for each in error.errors())
        plain = " ".join(_plain_fault(each) for each in error.errors()[:5])
        return problem(422, "invalid-request", f"{listed(faults, 5)}. /docs describes this call.", plain=plain)

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower().replace("_", "-")
        return problem(error.status_code, code, ADVICE.get(error.status_code, error.detail), error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(request: Request, error: ClientDisconnect) -> Response:
        return problem(400, "bad-request", "The upload was broken off. Nothing was stored.")

    @app.exception_handler(OSError)
    async def no_storage(request: Request, error: OSError) -> Response:
        detail = str(error) if isinstance(error, StoreError) else f"{error.strerror}. Check the data folder's disk."
        return problem(507, "storage", detail)

    @app.exception_handler(Exception)
    async def fault(request: Request, error: Exception) -> Response:
        return problem(500, "internal", "This is a fault in enose. The daemon's log has the details.")
