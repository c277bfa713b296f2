"""What an import costs, on simulated files: python -m benchmarks.imports [reading] [storing] [limits]"""

import os
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import timing
from benchmarks.pi import Pi, require
from benchmarks.timing import once, row, shown
from enose_daemon import files
from enose_daemon.client import Client
from enose_daemon.features import Recording
from enose_daemon.files.limits import MAX_CELLS, MAX_LINES, MAX_RUNS, MIB
from firmware_protocol import Sensor

# What a process may take before it has refused a file that is past a limit.
MEMORY_CAP, CPU_CAP_S = 1024 * MIB, 30


def curves(rows: int, sensors: int) -> np.ndarray:
    """Seconds, phases and readings of a 16-minute run."""
    random, seconds = np.random.default_rng(0), np.arange(rows) * 960 / rows
    response = -np.expm1(-np.clip(seconds - 180, 0, 180) / 20) * np.exp(-np.clip(seconds - 360, 0, None) / 60)
    levels = random.uniform(8000, 30_000, sensors) * (1 + np.outer(response, random.uniform(0.2, 1, sensors)))
    return np.c_[seconds, np.searchsorted([180, 360], seconds, "right"), levels + random.normal(0, 20, levels.shape)]


def save_recording(path: Path, rows: int, form: str, phases: bool = False) -> Path:
    table, names = curves(rows, 32), [f"s{n}" for n in range(32)]
    with path.open("w") as file:
        print("time", *(["phase"] if phases else []), *names, sep=",", file=file)
        for second, phase, *readings in table.tolist():
            marks = [("baseline", "test", "clean")[int(phase)]] if phases else []
            print(f"{second:.3f}", *marks, *(form % reading for reading in readings), sep=",", file=file)
    return path


def save_features(path: Path, rows: int, sensors: int = 32) -> Path:
    values, labels = timing.table(rows, sensors)
    with path.open("w") as file:
        print("label", *(f"s{n}" for n in range(sensors)), sep=",", file=file)
        for label, features in zip(labels, values.tolist(), strict=True):
            print(label, *(f"{feature:.6f}" for feature in features), sep=",", file=file)
    return path


def reading(folder: Path) -> None:
    import pandas

    def least_cpu(*works: Callable[[], object]) -> list[float]:
        """They take turns. Processor time, because a busy machine then counts for little."""
        times = np.empty((5, len(works)))
        for turn, place in np.ndindex(times.shape):
            start = time.process_time()
            works[place]()
            times[turn, place] = time.process_time() - start
        return times.min(axis=0).tolist()

    row("32 sensors", "files.read", "pandas.read_csv", "Ratio")
    for what, rows, form, phases in (
        ("960 rows of counts", 960, "%d", False),
        ("96,000 rows of counts", 96_000, "%d", False),
        ("96,000 rows of decimals", 96_000, "%.2f", False),
        ("96,000 rows of 17 digits", 96_000, "%r", False),
        ("96,000 rows of counts, with a phase column", 96_000, "%d", True),
        ("96,000 rows of decimals, with a phase column", 96_000, "%.2f", True),
        ("96,000 rows of 17 digits, with a phase column", 96_000, "%r", True),
    ):
        path = save_recording(folder / "run.csv", rows, form, phases)
        ours, theirs = least_cpu(lambda: files.read([path]), lambda: pandas.read_csv(path))  # noqa: B023
        row(what, shown(ours), shown(theirs), f"{ours / theirs:.1f}")


def memory(pi: Pi, key: str) -> int:
    lines = Path(f"/proc/{pi.process.pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(key)).split()[1])


def storing(folder: Path) -> None:
    row("Upload", "Time", "Memory above idle, over the file", "Slowest /status", "Slowest POST /predict")
    for what, save in (
        ("A recording of 310,000 rows of counts", lambda path: save_recording(path, 310_000, "%d")),
        ("A recording of 210,000 rows of decimals", lambda path: save_recording(path, 210_000, "%.2f")),
        ("A table of 200,000 runs", lambda path: save_features(path, MAX_RUNS)),
    ):
        path, features = save(folder / "large.csv"), timing.table(1)[0][0].tolist()
        with timing.trained_pi(timing.as_runs(441)) as pi, ThreadPoolExecutor(2) as pool:
            idle, done = memory(pi, "VmRSS"), threading.Event()

            def slowest(call: Callable[[], object]) -> float:
                times = [once(call)]
                while not done.wait(0.05):  # noqa: B023
                    times.append(once(call))
                return max(times)

            calls = pi.client.status, lambda: pi.client.call("POST", "/predict", {"features": features})  # noqa: B023
            waits = [pool.submit(slowest, call) for call in calls]
            try:
                took = once(lambda: Client(pi.client.url).upload("/imports", path, name=path.name))  # noqa: B023
            finally:
                done.set()
            size, above = path.stat().st_size, memory(pi, "VmHWM") - idle
            slow = (f"{shown(wait.result())} ({wait.result() / took:.0%})" for wait in waits)
            row(f"{what}, {size / MIB:.0f} MiB", shown(took), f"{above / size:.1f}", *slow)


def limits(folder: Path) -> None:
    import xlsxwriter

    def written(name: str, content: str) -> Callable[[], Path]:
        def write() -> Path:
            (folder / name).write_text(content)
            return folder / name

        return write

    def packed(
        name: str, entries: Callable[[], dict[str, bytes]], method: int = zipfile.ZIP_DEFLATED
    ) -> Callable[[], Path]:
        def write() -> Path:
            with zipfile.ZipFile(folder / name, "w", method) as archive:
                for entry, content in entries().items():
                    archive.writestr(entry, content)
            return folder / name

        return write

    def empty(*sizes: int) -> Path:
        (place := folder / f"{len(sizes)} files").mkdir()
        for number, size in enumerate(sizes):
            with (place / f"{number}.csv").open("wb") as file:
                file.truncate(size)
        return place

    def repeated_text() -> Path:
        with xlsxwriter.Workbook(folder / "text.xlsx") as book:
            sheet, text = book.add_worksheet(), "x" * 32_000
            for number in range(10_000):
                sheet.write_row(number, 0, [text] * 10)
        return folder / "text.xlsx"

    def exported() -> Path:
        table, sensors = curves(96_000, 128), tuple(Sensor(f"s{n}") for n in range(128))
        run = files.ImportedRun(
            "run", sensors, Recording(sensors, table[:, 0], table[:, 1].astype(np.uint8), table[:, 2:])
        )
        with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            files.write_folder([run], archive)
        return folder / "export.zip"

    def raw_data() -> Path:
        keys = (
            "sensor_index",
            "timestamp_since_poweron",
            "resistance_gassensor",
            "heater_profile_step_index",
            "label_tag",
        )
        with (folder / "kit.bmerawdata").open("w") as file:
            file.write('{"dataColumns": [' + ",".join(f'{{"key": "{key}"}}' for key in keys) + '], "dataBlock": [')
            for n in range(800_000):
                file.write(
                    f"[{n % 8}, {17 * n}, {(1 + n // 8 % 10) * 1e5 + n % 977}, {n // 8 % 10}, {1 + n // 400_000}],\n"
                )
        return folder / "kit.bmerawdata"

    wide = ",".join(["1"] * 1000) + "\n"
    row("Input", "Outcome", "Processor time", "Peak memory")
    for what, make, expected in (
        ("A file of 65 MiB", lambda: empty(files.MAX_FILE_BYTES + MIB), "limit of 64 MiB"),
        ("Nine files of 60 MiB", lambda: empty(*[60 * MIB] * 9), "limit of 512 MiB"),
        ("50,001 files", packed("many.zip", lambda: {f"{n}.csv": b"" for n in range(50_001)}), "50,000 files"),
        (
            "A zip that swells 1,000 times",
            packed("zeros.zip", lambda: {f"{n}.csv": bytes(60 * MIB) for n in "ab"}),
            "200 times",
        ),
        ("2,000,001 lines", written("long.csv", "1,2\n" * (MAX_LINES + 1)), "2,000,000 lines"),
        ("60 MiB of line breaks", written("breaks.csv", "\n" * 60 * MIB), "2,000,000 lines"),
        ("20,001 columns", written("wide.csv", ("1," * files.MAX_COLUMNS + "1\n") * 3), "limit of 20,000"),
        ("One line of 60 MiB", written("line.csv", "1," * 30 * MIB), "limit of 20,000"),
        ("32,001,000 cells", written("cells.csv", wide * (MAX_CELLS // 1000 + 1)), "32,000,000 cells"),
        ("200,001 runs", written("runs.csv", "label,a\n" + "x,1\ny,2\n" * (MAX_RUNS // 2 + 1)), "200,000 runs"),
        (
            "129 sensors",
            written("129.csv", "\n".join(",".join(map(str, r)) for r in curves(300, 129)[:, 2:])),
            "128 sensors",
        ),
        ("xlsx: a text of 32,000 characters in 100,000 cells", repeated_text, "64 MiB of text"),
        ("xlsx that unpacks to 65 MiB", packed("big.xlsx", lambda: {"sheet.xml": bytes(65 * MIB)}), "limit of 64 MiB"),
        (
            "Within the limits: 2,000,000 short lines",
            written("most.csv", "1,2\n3,5\n" * (MAX_LINES // 2 - 1)),
            "1 runs",
        ),
        ("Within them: an export of 128 sensors at 100 Hz", exported, "1 runs"),
        ("Within them: 800,000 rows of Bosch's raw data", raw_data, "10000 runs"),
    ):
        command = [sys.executable, "-c", _CAPPED, str(make())]
        ended = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        require(expected in ended.stdout, f"{what}: {ended.stdout}{ended.stderr[-2000:]}")
        seconds, peak = ended.stdout.split()[-2:]
        row(what, "read" if what.startswith("Within") else "refused", shown(float(seconds)), f"{int(peak) >> 10} MiB")


_CAPPED = f"""
import pathlib, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_CAP},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_CAP_S},) * 2)
from enose_daemon.files import FileError, read
try:
    print(len(read([pathlib.Path(sys.argv[1])])), "runs")
except FileError as error:
    print(error)
status = pathlib.Path("/proc/self/status").read_text()
print(time.process_time(), status.partition("VmHWM:")[2].split()[0])
"""

if __name__ == "__main__":
    for part in reading, storing, limits:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
