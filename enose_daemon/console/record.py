"""The printable record of a calibration: one HTML file that needs nothing else."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from itertools import pairwise
from math import expm1, isfinite

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from enose_daemon.lab import runs
from enose_daemon.lab.models import calibration, history
from enose_daemon.lab.responses import RunView
from enose_daemon.lab.status import VERSION
from enose_daemon.store import Store
from enose_daemon.store.tables import Activation, Model

STYLE = """
body { font: 11pt/1.4 system-ui, sans-serif; color: #000; max-width: 48em; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin-top: 1.6em; break-after: avoid }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #bbb; padding: .2em .8em .2em 0; text-align: left; vertical-align: top }
td { overflow-wrap: anywhere }
tr, footer { break-inside: avoid }
footer { margin-top: 4em; border-top: 1px solid #000; width: 24em }
"""
OUTCOMES = {
    "accepted": "Accepted",
    "unverified": "Accepted, but unverified: a known sample had yet to be confirmed",
    "forced": "Forced: the operator insisted, against the objection below",
    "refused": "Refused: the model was left unchanged",
}
CAUSES = {
    "made": "Model {id} ({kind}) was made, and took its place",
    "operator": "The operator went back to model {id}",
    "board": "Model {id} came back into force with its board",
}
SENSORS_A_ROW = 4


def record(store: Store, calibration_id: int) -> str:
    attempt = calibration.view(store, calibration_id)
    with store.read() as session:
        previous = history.find_model(session, attempt.previous_model_id)
        later = _later_activations(session, attempt.model_id) if attempt.model_id else []
        offered = [runs.find(session, run_id) for run_id in attempt.run_ids]
    array, references = previous.array, runs.views(store, offered)

    def recognised(count: int | None) -> str | None:
        return None if count is None else f"{count} of {len(references)} reference runs"

    facts = {
        "Outcome": OUTCOMES[attempt.outcome],
        "Objection": attempt.objection,
        "When": _moment(attempt.at),
        "Operator": attempt.operator or "not given",
        "Reference": attempt.label,
        "Board": ", serial ".join(filter(None, (array.board, array.serial))) or "not known",
        "Sensors": f"array {array.id}, {len(array.sensors)} sensors",
        "Model before": f"{previous.id} ({previous.kind}, {_moment(previous.at)})",
        "Model after": attempt.model_id,
        "Method": previous.method,
        "Recognised before": recognised(attempt.recognised_before),
        "Recognised after": recognised(attempt.recognised_after),
    }
    summary = "".join(
        f"<tr><th>{name}</th>{_cells('td', [fact])}</tr>\n" for name, fact in facts.items() if fact is not None
    )
    changes = [cell for each in attempt.moved for cell in (each.sensor, _change(each.moved))]
    width = 2 * SENSORS_A_ROW
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>Calibration record {attempt.id}</title>
<style>{STYLE}</style>
<h1>Calibration record {attempt.id}</h1>
<table>{summary}</table>
{_afterwards(later, attempt.model_id)}
<h2>Reference runs, as they stand now</h2>
{_table(("Run", "Measured", "Operator", "Label", "Remarks"), map(_run, references))}
<h2>Change in each sensor's response to the reference</h2>
{_table(("Sensor", "Change") * SENSORS_A_ROW, (changes[i : i + width] for i in range(0, len(changes), width)))}
<p>Written by enose {escape(VERSION)}. Times are by the clock of the computer that it runs on.</p>
<footer>Checked by, and date</footer>
</html>
"""


def _later_activations(session: Session, model_id: int) -> list[tuple[Activation, Model]]:
    """Each time since it was made that this model came back into force, or that another took its place."""
    query = select(Activation, Model).join(Model).where(Model.assay == session.get_one(Model, model_id).assay)
    made = select(func.min(Activation.id)).where(Activation.model_id == model_id).scalar_subquery()
    rows = session.execute(query.where(Activation.id >= made).order_by(Activation.id)).all()
    return [(now, model) for (before, _), (now, model) in pairwise(rows) if model_id in (before.model_id, model.id)]


def _afterwards(later: Sequence[tuple[Activation, Model]], model_id: int | None) -> str:
    if not later:
        return "" if model_id is None else f"<p>Model {model_id} is in force as this is written.</p>"
    rows = (
        [_moment(each.at), CAUSES[each.cause].format(id=model.id, kind=model.kind), each.operator or "not given"]
        for each, model in later
    )
    return f"<h2>What became of model {model_id}</h2>\n{_table(('When', 'What', 'Operator'), rows)}"


def _run(run: RunView) -> list[object]:
    flags = [" ".join(filter(None, (each.sensor, each.flag))) for each in run.flags]
    remarks = ["excluded" if run.excluded else None, run.source and f"imported from {run.source}", *flags, run.note]
    return [run.id, _moment(run.measured_at), run.operator, run.label, "; ".join(filter(None, remarks))]


def _moment(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S %z") if moment else "not known"


def _change(logarithm: float | None) -> str:
    return f"{expm1(logarithm):+.1%}" if logarithm is not None and isfinite(logarithm) else "not compared"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = "".join(f"<tr>{_cells('td', row)}</tr>\n" for row in rows)
    return f"<table><thead><tr>{_cells('th', header)}</tr></thead>\n{body}</table>"


def _cells(tag: str, values: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(str(value))}</{tag}>" for value in values)
