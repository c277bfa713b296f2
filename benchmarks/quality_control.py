"""Assays, worklists, results and reports through each interface, on a simulated lab and on one ten times as large.

python -m benchmarks.quality_control
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from sqlalchemy import insert, select, update

from benchmarks.pi import REFERENCE, Pi
from benchmarks.timing import ENOSE, as_runs, command, once, page_times, recorded, row, shown, trained_pi
from enose_daemon.lab import assays, imports
from enose_daemon.lab.requests import NewAssay, NewRow, NewWorklist, Training
from enose_daemon.lab.settings import settings_from
from enose_daemon.lab.station import Station
from enose_daemon.store import staging
from enose_daemon.store.tables import Result, Run, WorklistRow

ASSAYS, ROWS, LOT, RESULTS = 5, 500, 100, 10_000
PAGES = ("measure", "assays", "worklists", "worklists/1", "results", "results?lot=L0", "check", "review")


def enlarge(data: Path, scale: int) -> None:
    """Assays of each kind, copies of the one measured sample in lots, and a worklist that is half done."""
    with Station(settings_from({"data": data, "serial": "none"})) as station:
        _add_assays(station, ASSAYS * scale - 1)
        rows = [NewRow(sample_id=f"S{number}") for number in range(ROWS * scale)]
        station.worklists.create(NewWorklist(rows=rows, lot="planned"))
        with station.store.write() as session:
            result = session.scalars(select(Result)).one()
            run, first = session.get_one(Run, result.run_id), staging.next_id(session)
            like_run, like_result = ({key: getattr(each, key) for key in _columns(each)} for each in (run, result))
            runs, results = [], []
            for number in range(RESULTS * scale):
                named = {"sample_id": f"S{number}", "lot": f"L{number // (LOT * scale)}"}
                when, run_id = run.measured_at - timedelta(minutes=16 * (RESULTS * scale - number)), first + number
                runs.append(like_run | named | {"id": run_id, "position": run_id, "measured_at": when})
                results.append(like_result | named | {"run_id": run_id})
            session.connection().execute(insert(Run), runs)
            session.connection().execute(insert(Result), results)
            measured = update(WorklistRow).where(WorklistRow.number <= len(rows) // 2)
            session.execute(measured.values(run_id=WorklistRow.number + first))


def _columns(stored: Run | Result) -> list[str]:
    return [column.key for column in stored.__table__.columns if column.key not in ("id", "question")]


def _add_assays(station: Station, count: int) -> None:
    for number in range(count):
        name, kind = f"assay {number}", ("identity", "conformity")[number % 2]
        assays.create(station.store, NewAssay(name=name, kind=kind, reference=REFERENCE))
        taught = [run for run in as_runs(441) if kind == "identity" or run.label == REFERENCE][number : number + 21]
        imports.import_runs(station.registry, taught, assay=name)
        station.train(Training(assay=name))


def measure(scale: int) -> dict[str, float]:
    with trained_pi(recorded(63)) as pi:
        pi.stop()
        enlarge(pi.data, scale)
        times = {"Starting the daemon": once(pi.start)}
        pi.ready()
        times |= {what: min(once(work), once(work)) for what, work in _repeatable(pi).items()}
        times |= page_times(pi.client.url, PAGES)
        return times | {what: once(work) for what, work in _changing(pi, scale).items()}


def _repeatable(pi: Pi) -> dict[str, Callable[[], object]]:
    client, file = pi.client, pi.data.parent / "download"
    paths = (
        *("/status", "/assays", "/worklists/1", "/worklists/1/rows?limit=200", "/references", "/samples?lot=L0"),
        *("/results", "/results?date=2000-01-01", "/results?assay=assay+0", "/runs?search=nothing"),
        *("/reports/sample?sample_id=S7", "/reports/lot?lot=L0", "/reports/models/1", "/exports/predictions.csv"),
    )

    def get(address: str) -> Callable[[], object]:
        path, _, query = address.partition("?")
        return partial(client.download, path, file, **dict(parse_qsl(query)))

    return {
        **{f"`GET {path}`": get(path) for path in paths},
        "`Client.results`, a lot": lambda: list(client.results(lot="L0")),
        "`Client.worklist_rows`, all": lambda: list(client.worklist_rows(1)),
        **{
            f"`enose {' '.join(words)}`": command(ENOSE, *words, *more, "--data", pi.data)
            for words, more in (
                (["assay"], []),
                (["worklist", "show"], []),
                (["results", "--lot", "L0", "--combined"], []),
                (["report", "--lot", "L0"], [file.with_suffix(".html")]),
            )
        },
    }


def _changing(pi: Pi, scale: int) -> dict[str, Callable[[], object]]:
    client, rows = pi.client, ROWS * scale
    (listed := pi.data.parent / "list.csv").write_text("sample_id,lot\n" + "".join(f"N{n},new\n" for n in range(rows)))

    def measure_row() -> None:
        client.wait_for(client.start_row(1, rows // 2 + 2))
        client.wait_until_free()

    def measure_references() -> None:
        for _ in range(4):
            pi.measure(REFERENCE, "reference")
        pi.ready()

    return {
        "Skipping a row": partial(client.skip_row, 1, rows // 2 + 1),
        "Measuring a row, with no waits": measure_row,
        "Importing a worklist": partial(client.import_worklist, listed),
        "Correcting a run": partial(client.correct, 64, label="wine"),
        "Four reference runs, with no waits": measure_references,
        "A calibration that every assay shares": partial(client.calibrate, force=True, shared=True),
        "A check, with no waits": client.check,
    }


if __name__ == "__main__":
    usual, large = measure(1), measure(10)
    row("What", "Usual", "Ten times")
    row(*["---"] * 3)
    for what in usual:
        row(what, shown(usual[what]), shown(large[what]))
