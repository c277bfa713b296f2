"""Paths and zip archives to named files, with their sizes checked before a byte is read."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from enose_daemon.files.limits import (
    MAX_EXPANSION,
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_TOTAL_BYTES,
    FileError,
    check_size,
    shown,
)

INDEX = "runs.csv"
WORKBOOKS = {".xlsx", ".xlsm"}
RAW_DATA, LABEL_INFO = ".bmerawdata", ".bmelabelinfo"
UNREADABLE = {".xls", ".ods", ".mat", ".tdms", ".npy", ".parquet", ".udf"}
# In a folder, files with other endings are passed over.
TABLES = {".csv", ".tsv", ".tab", RAW_DATA, *WORKBOOKS, *UNREADABLE}
TEXTS = {"", ".txt", ".dat", ".data", ".log", ".lvm", ".asc", ".prn", ".libsvm", ".svm", ".jsonl", ".ndjson"}
_PAPERWORK = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|citation|changelog|authors|makefile|requirements)(\b|_).*", re.I
)
# What zipfile raises for an archive that is damaged, encrypted or packed in a way that it lacks.
DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True)
class File:
    """`name` is relative, with forward slashes, and starts with the folder that the user named, if any."""

    name: str
    size: int
    open: Callable[[], io.BufferedIOBase]
    named: bool = False  # by the user, rather than found in a folder
    labels: "File | None" = None  # the names of the label tags in Bosch's raw data

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def may_hold_readings(self) -> bool:
        return self.named or (self.path.suffix.lower() in TABLES | TEXTS and not _PAPERWORK.fullmatch(self.path.name))

    def content(self) -> bytes:
        check_size(self.name, self.size, MAX_FILE_BYTES)
        with self.opened() as stream:
            return stream.read(self.size)

    @contextmanager
    def opened(self) -> Iterator[io.BufferedIOBase]:
        try:
            with self.open() as stream:
                yield stream
        except FileError:
            raise
        except DAMAGED as error:
            reason = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise FileError(f"{self.name} cannot be read: {reason}. Check the file, or copy it again.") from error

    def utf8(self, encoding: str | None) -> bytes:
        """The text, in UTF-8."""
        data = self.content()
        if encoding is None and data.isascii():
            return data
        return self._decoded(data, encoding).encode(errors="replace")

    def text(self, encoding: str | None) -> str:
        return self._decoded(self.content(), encoding)

    def _decoded(self, data: bytes, encoding: str | None) -> str:
        try:
            return data.decode(encoding or "utf-8-sig").removeprefix("\ufeff")
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise FileError(
                f"{self.name}, line {line}: this is not {encoding or 'UTF-8'} text. "
                "Give its encoding, such as --encoding cp1252, gbk or utf-16."
            ) from None
        except (LookupError, ValueError):
            raise FileError(f"--encoding {shown(encoding)} is unknown: try utf-8, cp1252, gbk or utf-16.") from None


class Upload(NamedTuple):
    """A file under the name that its sender gave it, and where it now lies."""

    name: str
    path: Path


def natural(name: str) -> list[str | tuple[int, str]]:
    """A sort key that puts batch2 before batch10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if odd % 2 else part for odd, part in enumerate(parts)]


@contextmanager
def listed(sources: Sequence[Path | list[Upload]]) -> Iterator[list[list[File]]]:
    """The files of each path or upload, in natural order. They can be read until the block ends."""
    with ExitStack() as archives:
        found: list[list[File]] = []
        room = MAX_FILES
        for source in sources:
            every = _uploaded(source, archives) if isinstance(source, list) else _files(Path(source), archives)
            files = list(islice(every, room + 1))
            if (room := room - len(files)) < 0:
                raise FileError(f"An import takes {MAX_FILES:,} files at most. Import them in parts.")
            found.append(sorted(files, key=lambda file: natural(file.name)))
        yield found


def to_upload(paths: Sequence[Path], found: list[list[File]]) -> list[list[File]]:
    """What to send of the files that were `listed`, for them to be read elsewhere just as they would be here."""
    groups = []
    for path, files in zip(paths, found, strict=True):
        if path.suffix.lower() == ".zip" and path.is_file():
            files = [File(path.name, path.stat().st_size, partial(_open, path))]
        elif not any(file.path.name.casefold() == INDEX for file in files):
            # Of a picture or a video, the name will do.
            files = [
                file
                if file.may_hold_readings or file.path.suffix.lower() == LABEL_INFO
                else File(file.name, 0, io.BytesIO)
                for file in files
            ]
        groups.append(files)
    check_size("The import", sum(file.size for files in groups for file in files), MAX_TOTAL_BYTES)
    return groups


def _uploaded(uploads: list[Upload], archives: ExitStack) -> Iterator[File]:
    for name, path in uploads:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        parts = tuple(part for part in parts if part not in ("/", "//", "..")) or ("upload",)
        if len(parts) == 1 and name.lower().endswith(".zip"):
            yield from _in_archive(parts[0], path, archives)
        elif (named := len(uploads) == len(parts) == 1) or not any(map(_hidden, parts)):
            yield File("/".join(parts), path.stat().st_size, partial(_open, path), named)


def _in_folder(folder: Path) -> Iterator[File]:
    root = folder.resolve()
    for parent, folders, names in os.walk(root, onerror=_refuse):
        folders[:] = [name for name in folders if not _hidden(name)]
        prefix = Path(parent).relative_to(root.parent).as_posix()
        for name in names:
            if not _hidden(name) and (path := Path(parent, name)).is_file():
                yield File(f"{prefix}/{name}", path.stat().st_size, partial(_open_within, root, path))


def check_archive(name: str, archive: zipfile.ZipFile, limit: int) -> None:
    """zipfile never unpacks more than an entry declares, so the declared sizes can be trusted."""
    size, packed = (sum(getattr(entry, key) for entry in archive.infolist()) for key in ("file_size", "compress_size"))
    check_size(f"{name}, unpacked", size, limit)
    if size > max(MAX_FILE_BYTES, MAX_EXPANSION * packed):
        raise FileError(f"{name} unpacks to over {MAX_EXPANSION} times its size, which readings never do.")
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in archive.infolist()):
        raise FileError(f"{name} is packed in an unusual way. Pack it again as an ordinary (deflate) zip.")


def _files(path: Path, archives: ExitStack) -> Iterator[File]:
    try:
        if path.is_dir():
            yield from _in_folder(path)
        elif path.name == INDEX and path.with_name("sensors.csv").is_file():
            yield from _in_folder(path.parent)
        elif not path.is_file():
            raise FileError(f"{path}: there is no such file or folder.")
        elif path.suffix.lower() == ".zip":
            yield from _in_archive(path.name, path, archives)
        else:
            yield File(path.name, path.stat().st_size, partial(_open, path), named=True)
            if path.suffix.lower() == RAW_DATA and (labels := path.with_suffix(LABEL_INFO)).is_file():
                yield File(labels.name, labels.stat().st_size, partial(_open, labels))
    except OSError as error:
        _refuse(error)


def _in_archive(title: str, path: Path, archives: ExitStack) -> Iterator[File]:
    check_size(title, path.stat().st_size, MAX_TOTAL_BYTES)
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except DAMAGED as error:
        raise FileError(f"{title} cannot be unpacked: {error}. Pack or copy it again.") from error
    check_archive(title, archive, MAX_TOTAL_BYTES)
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise FileError(f"{title}: {shown(entry.filename)} lies outside the archive. Pack it again.")
        if not entry.filename.endswith(("/", "\\")) and not any(map(_hidden, name.parts)):
            yield File(str(name), entry.file_size, partial(archive.open, entry))  # type: ignore[arg-type]


def _hidden(name: str) -> bool:
    """Dot files, macOS's copies of them, and Excel's lock files."""
    return name.startswith((".", "~$", "__MACOSX"))


def _open(path: Path) -> io.BufferedIOBase:
    return path.open("rb")


def _open_within(root: Path, path: Path) -> io.BufferedIOBase:
    if path.is_symlink() and not path.resolve().is_relative_to(root):
        name = path.relative_to(root.parent)
        raise FileError(f"{name} is a link to a file outside its folder. Copy the file in, or import it by name.")
    return _open(path)


def _refuse(error: OSError) -> None:
    raise FileError(f"{error.filename} cannot be read: {error.strerror}.") from error
