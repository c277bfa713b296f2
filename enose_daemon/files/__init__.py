"""A lab's files to runs and back.

Names load on first use, so that the command line can list the reading options without importing numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from enose_daemon.files.limits import (
    MAX_COLUMNS,
    MAX_EXPANSION,
    MAX_FILE_BYTES,
    MAX_FILES,
    MAX_TOTAL_BYTES,
    FileError,
)
from enose_daemon.files.options import ReadOptions

if TYPE_CHECKING:
    from enose_daemon.files.export import csv_lines, write_folder, write_workbook
    from enose_daemon.files.folders.recording_folder import Entry, RecordingFolder, read_folder
    from enose_daemon.files.previews import preview
    from enose_daemon.files.reading import read, read_import
    from enose_daemon.files.runs import ImportedRun
    from enose_daemon.files.text.rows import Row, read_rows
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


_MODULES = {
    "Entry": "folders.recording_folder",
    "ImportedRun": "runs",
    "RecordingFolder": "folders.recording_folder",
    "Row": "text.rows",
    "csv_lines": "export",
    "read_rows": "text.rows",
    "preview": "previews",
    "read": "reading",
    "read_folder": "folders.recording_folder",
    "read_import": "reading",
    "write_folder": "export",
    "write_workbook": "export",
}

__all__ = [
    "MAX_COLUMNS",
    "MAX_EXPANSION",
    "MAX_FILES",
    "MAX_FILE_BYTES",
    "MAX_TOTAL_BYTES",
    "Entry",
    "FileError",
    "ImportedRun",
    "ReadOptions",
    "RecordingFolder",
    "Row",
    "csv_lines",
    "preview",
    "read",
    "read_folder",
    "read_import",
    "read_rows",
    "write_folder",
    "write_workbook",
]
