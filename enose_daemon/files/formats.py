"""One file, of any format, to its runs."""

from contextlib import suppress
from dataclasses import replace

from enose_daemon.files.limits import FileError, NoReadings
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.sources import File
from enose_daemon.files.tables.layout import read_grid
from enose_daemon.files.tables.libsvm import is_libsvm, read_libsvm
from enose_daemon.files.text.delimited import from_text
from enose_daemon.files.text.grid import from_rows
from enose_daemon.files.text.workbook import WORKBOOKS, worksheets

UNREADABLE = {".xls", ".ods", ".mat", ".tdms", ".npy", ".parquet"}
# In a folder, files with other endings are passed over.
TABLES = {".csv", ".tsv", ".tab", *WORKBOOKS, *UNREADABLE}
TEXTS = {"", ".txt", ".dat", ".data", ".log", ".lvm", ".asc", ".prn", ".libsvm", ".svm", ".jsonl", ".ndjson"}


def read_file(file: File, options: ReadOptions) -> list[ImportedRun]:
    suffix = file.path.suffix.lower()
    if suffix in UNREADABLE:
        raise FileError(f"{file.name}: {suffix} files cannot be read. Save it as CSV or xlsx.")
    if suffix in WORKBOOKS:
        return _read_workbook(file, options)
    if is_libsvm(text := file.text(options.encoding)):
        return read_libsvm(file.name, text, options)
    return read_grid(file.name, from_text(file.name, text, options.decimal), options)


def _read_workbook(file: File, options: ReadOptions) -> list[ImportedRun]:
    sheets, found = worksheets(file, options.sheet), {}
    grids = {title: from_rows(f"{file.name}, sheet {title}", rows) for title, rows in sheets.items()}
    # A few numbers on a sheet of notes, beside a sheet full of them, are no readings.
    least = min(5, max((len(grid.lines) for grid in grids.values()), default=0) // 2)
    for title, grid in grids.items():
        with suppress(NoReadings):
            if len(grid.lines) >= least:
                found[title] = read_grid(f"{file.name}/{title}", grid, options)
    if not found:
        raise NoReadings(file.name)
    said = tuple(f"skipped: sheet {title}" for title, grid in grids.items() if grid.lines and title not in found)
    return [
        replace(
            run,
            source=run.source if len(found) > 1 else run.source.replace(f"{file.name}/{title}", file.name),
            remarks=run.remarks + said,
        )
        for title, runs in found.items()
        for run in runs
    ]
