"""One file, of any format, to its runs."""

from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from enose_daemon.files.limits import FileError, NoReadings, NoSensors
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun, Origin
from enose_daemon.files.sources import RAW_DATA, UNREADABLE, WORKBOOKS, File
from enose_daemon.files.tables.layout import read_grid
from enose_daemon.files.tables.libsvm import is_libsvm, read_libsvm
from enose_daemon.files.text.bosch import from_raw_data
from enose_daemon.files.text.delimited import from_text
from enose_daemon.files.text.grid import from_rows
from enose_daemon.files.text.workbook import worksheets


def read_file(file: File, options: ReadOptions) -> list[ImportedRun]:
    """Its recordings are not yet `settled`."""
    suffix = file.path.suffix.lower()
    if suffix in UNREADABLE:
        raise FileError(f"{file.name}: {suffix} files cannot be read. Save it as CSV or xlsx.")
    if suffix in WORKBOOKS:
        return _read_workbook(file, options)
    if suffix == RAW_DATA:
        if options.layout is None and not (options.phases or options.markers or options.phase_column):
            # A kit scans for as long as it lies beside a specimen: there is no test to find.
            options = replace(options, layout="features")
        return read_grid(Origin(file.name, sha256(file.content()).digest()), from_raw_data(file), options)
    data = file.utf8(options.encoding)
    origin = Origin(file.name, sha256(data).digest())
    if is_libsvm(data):
        return read_libsvm(origin, data, options)
    grid = from_text(file.name, data, options.decimal)
    # Where the grid has made its own copy, this one would double the memory.
    del data
    return read_grid(origin, grid, options)


def _read_workbook(file: File, options: ReadOptions) -> list[ImportedRun]:
    sheets, found = worksheets(file, options.sheet), {}
    # A few numbers on a sheet of notes, beside a sheet full of them, are no readings.
    least, checksum = min(5, max(map(len, sheets.values()), default=0) // 2), sha256(file.content()).digest()
    for title, rows in sheets.items():
        origin = Origin(f"{file.name}/{title}", sha256(checksum + title.encode(errors="replace")).digest())
        with suppress(NoReadings, *([NoSensors] if len(sheets) > 1 else [])):
            if len(rows) >= least:
                found[title] = read_grid(origin, from_rows(f"{file.name}, sheet {title}", rows), options)
    if not found:
        raise NoReadings(file.name)
    said = tuple(f"skipped: sheet {title}" for title, rows in sheets.items() if rows and title not in found)
    return [
        replace(
            run,
            source=run.source if len(found) > 1 else run.source.replace(f"{file.name}/{title}", file.name),
            remarks=run.remarks + said,
        )
        for title, runs in found.items()
        for run in runs
    ]
