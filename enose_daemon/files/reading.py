"""Files, folders and archives to runs: all of them, or an error."""

from collections.abc import Sequence
from pathlib import Path

from enose_daemon.files.folder import RecordingFolder
from enose_daemon.files.libsvm import is_libsvm, read_libsvm
from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import listed


def read(paths: Sequence[Path], options: ReadOptions = ReadOptions()) -> list[ImportedRun]:  # noqa: B008
    runs = []
    with listed(paths) as found:
        for files in found:
            if index := next((file for file in files if file.path.name == "runs.csv"), None):
                folder = RecordingFolder(index, {file.name: file for file in files})
                runs += [
                    ImportedRun(entry.file, folder.sensors, folder.read(entry), label=entry.label, group=entry.group)
                    for entry in folder.entries
                ]
                continue
            for file in files:
                if not is_libsvm(text := file.text(options.encoding)):
                    raise FileError(f"{file.name} is neither LIBSVM text nor part of a recording folder.")
                runs += read_libsvm(file.name, text, options)
    return runs
