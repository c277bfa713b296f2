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

from enose_daemon.files.limits import (
    MAX_EXPANSION,
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_TOTAL_BYTES,
    FileError,
    check_size,
    shown,
)

LABEL_INFO = ".bmelabelinfo"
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


def natural(name: str) -> list[str | tuple[int, str]]:
    """A sort key that puts batch2 before batch10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if odd % 2 else part for odd, part in enumerate(parts)]


@contextmanager
def listed(paths: Sequence[Path]) -> Iterator[list[list[File]]]:
    """The files of each path, in natural order. They can be read until the block ends."""
    with ExitStack() as archives:
        found: list[list[File]] = []
        room = MAX_FILES
        for path in paths:
            files = list(islice(_files(Path(path), archives), room + 1))
            if (room := room - len(files)) < 0:
                raise FileError(f"{path}: an import takes {MAX_FILES:,} files at most. Import them in parts.")
            found.append(sorted(files, key=lambda file: natural(file.name)))
        yield found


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
        elif path.name == "runs.csv" and path.with_name("sensors.csv").is_file():
            yield from _in_folder(path.parent)
        elif not path.is_file():
            raise FileError(f"{path}: there is no such file or folder.")
        elif path.suffix.lower() == ".zip":
            yield from _in_archive(path, archives)
        else:
            yield File(path.name, path.stat().st_size, partial(_open, path), named=True)
            if path.suffix.lower() == ".bmerawdata" and (labels := path.with_suffix(LABEL_INFO)).is_file():
                yield File(labels.name, labels.stat().st_size, partial(_open, labels))
    except OSError as error:
        _refuse(error)


def _in_archive(path: Path, archives: ExitStack) -> Iterator[File]:
    check_size(path.name, path.stat().st_size, MAX_TOTAL_BYTES)
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except DAMAGED as error:
        raise FileError(f"{path.name} cannot be unpacked: {error}. Pack or copy it again.") from error
    check_archive(path.name, archive, MAX_TOTAL_BYTES)
    for entry in archive.infolist():
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise FileError(f"{path.name}: {shown(entry.filename)} lies outside the archive. Pack it again.")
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
