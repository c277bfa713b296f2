"""Takes a request's files to the disk as they arrive, and holds them to their limits."""

from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import IO

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from enose_daemon import files
from enose_daemon.files.sources import Upload

# For the API's reference.
_FILE = {"type": "string", "format": "binary"}
_RAW = {"application/octet-stream": {"schema": _FILE}}
_FORM = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": {"type": "array", "items": _FILE}}}}
}
FILE_BODY = {"requestBody": {"content": _RAW}}
FILES_BODY = {"requestBody": {"content": _FORM | _RAW}}

MAX_HEADER_BYTES = 4096
# What a file's boundary and headers take, beside its content.
PART_BYTES = 512


async def receive(request: Request, into: IO[bytes], limit: int) -> None:
    _check(int(request.headers.get("content-length", 0)), limit)
    async for chunk in request.stream():
        _check(into.tell() + len(chunk), limit)
        into.write(chunk)


async def received_files(request: Request, folder: Path, name: str) -> list[list[Upload]]:
    """The files of each field of a form; or else the body itself, as a file with this name."""
    kind, parameters = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data":
        upload = Upload(PurePosixPath(name).name, folder / "0")
        with upload.path.open("wb") as file:
            await receive(
                request, file, files.MAX_TOTAL_BYTES if name.lower().endswith(".zip") else files.MAX_FILE_BYTES
            )
        return [[upload]]
    limit, size = files.MAX_TOTAL_BYTES + PART_BYTES * files.MAX_FILES, 0
    _check(int(request.headers.get("content-length", 0)), limit)
    # Starlette's own form would keep small files in memory, and large ones in /tmp, which on a Pi may be memory too.
    with ExitStack() as open_file:
        form = _Form(folder, open_file)
        try:
            parser = MultipartParser(parameters.get(b"boundary", b""), form.callbacks)  # type: ignore[arg-type]
            async for chunk in request.stream():
                _check(size := size + len(chunk), limit)
                parser.write(chunk)
        except FormParserError as error:
            raise files.FileError(f"The upload is no multipart form ({error}).") from None
    if not form.ended or not form.fields:
        raise files.FileError("The upload holds no file, or was cut short. Send each file as a part with a filename.")
    return list(form.fields.values())


class _Form:
    def __init__(self, folder: Path, open_file: ExitStack) -> None:
        self.fields: dict[bytes, list[Upload]] = defaultdict(list)
        self.ended = False
        self._folder, self._open_file = folder, open_file
        self._count, self._name, self._value, self._disposition = 0, b"", b"", b""
        self._file: IO[bytes]
        self.callbacks = {
            "on_header_field": self._on_header_name,
            "on_header_value": self._on_header_value,
            "on_header_end": self._on_header_end,
            "on_headers_finished": self._on_headers_finished,
            "on_part_data": lambda data, start, end: self._file.write(data[start:end]),
            "on_part_end": open_file.close,
            "on_end": self._on_end,
        }

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._name = (self._name + data[start:end])[:MAX_HEADER_BYTES]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value = (self._value + data[start:end])[:MAX_HEADER_BYTES]

    def _on_header_end(self) -> None:
        if self._name.lower() == b"content-disposition":
            self._disposition = self._value
        self._name = self._value = b""

    def _on_headers_finished(self) -> None:
        parameters, self._disposition = parse_options_header(self._disposition)[1], b""
        if not parameters.get(b"filename"):
            raise files.FileError("Each part of an upload is a file with a filename. Options go in the query.")
        if (count := self._count + 1) > files.MAX_FILES:
            raise files.FileError(f"An import takes {files.MAX_FILES:,} files at most. Import them in parts.")
        # The name is only a name: the file system never sees it.
        upload = Upload(parameters[b"filename"].decode(errors="replace"), self._folder / str(count))
        self.fields[parameters.get(b"name", b"")].append(upload)
        self._count, self._file = count, self._open_file.enter_context(upload.path.open("wb"))

    def _on_end(self) -> None:
        self.ended = True


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"This upload may be {limit >> 20} MiB at most. Send it in parts.")
