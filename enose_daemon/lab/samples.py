"""Results as lab software looks for them: by lot, sample, assay and time, and with replicates combined."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from types import SimpleNamespace
from typing import Any

from sqlalchemy import select

from enose_daemon.analysis import combine_conformity, combine_identity, combine_quantity
from enose_daemon.lab import assays, paging, results, runs
from enose_daemon.lab.errors import Conflict, Invalid
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import ResultQuery
from enose_daemon.lab.responses.results import Finding, ResultPage, ResultView, SampleResult
from enose_daemon.store import Store
from enose_daemon.store.tables import AssayKind, Result, Run

MAX_RUNS = 20_000


def result_page(store: Store, asked: ResultQuery) -> ResultPage:
    """Newest first, or with `since` oldest first. Ids go up in the order of issuing, so polling misses none."""
    if asked.since is not None and asked.before is not None:
        raise Invalid("invalid-request", "Give `since` or `before`, not both.")
    query = select(Result, Run).join(Run)
    if not asked.rescored:
        query = query.where(~Result.rescored)
    if asked.sample_id is not None:
        query = query.where(Result.sample_id == asked.sample_id)
    if asked.lot is not None:
        query = query.where(Result.lot == asked.lot)
    times = []
    if asked.date:
        midnight = datetime.combine(asked.date, time())
        times += [Run.measured_at >= midnight, Run.measured_at < midnight + timedelta(days=1)]
    if asked.start:
        times.append(Run.measured_at >= asked.start)
    if asked.end:
        times.append(Run.measured_at < asked.end)
    with store.read() as session:
        query = query.where(paging.matching(session, Run.id, *times))
        if asked.assay is not None:
            query = query.where(paging.matching(session, Run.id, Run.assay == assays.find(session, asked.assay).name))
        if asked.since is None:
            rows, following = paging.newest_first(session, query, Result.id, asked.before, asked.limit)
        else:
            rows, following = paging.oldest_first(session, query, Result.id, asked.since, asked.limit)
    return ResultPage(items=results.views(store, rows), next=following)


def combined(registry: Registry, sample_id: str | None, lot: str | None, assay: str | None) -> list[SampleResult]:
    """One result for each sample and assay, in the order of measuring. A run with no sample id stands alone.

    Runs are found by their ids and lots as they stand now. One that has no result yet gets it, if there is a model.
    """
    store = registry.store
    if sample_id is None and lot is None:
        raise Invalid("invalid-request", "Say which samples: give `sample_id`, `lot` or both.")
    wanted = {name: value for name, value in (("sample_id", sample_id), ("lot", lot)) if value is not None}
    query = select(Run).filter_by(purpose="sample", state="done", **wanted).order_by(Run.id).limit(MAX_RUNS + 1)
    with store.read() as session:
        found = session.scalars(query.where(assays.is_one(session, Run.assay, assay))).all()
        if len(found) > MAX_RUNS:
            raise Invalid("too-many-runs", f"These are more than {MAX_RUNS} runs. Ask for one sample or assay.")
        issued = runs.issued_results(session, [run.id for run in found])
        by_name = {each.name: each for each in assays.every(session, retired=True)}
    views = {view.run_id: view for view in results.views(store, [(issued[r.id], r) for r in found if r.id in issued])}
    samples: dict[object, list[Run]] = defaultdict(list)
    for run in found:
        samples[run.assay, run.lot, run.sample_id or run.id].append(run)
        if run.id not in views and not run.excluded:
            with suppress(Conflict):
                views[run.id] = results.for_run(registry, run.id)
    return [
        _combine(members, views, by_name[members[0].assay].kind, by_name[members[0].assay].unit)
        for members in samples.values()
    ]


def _combine(
    members: Sequence[Run], views: dict[int | None, ResultView], kind: AssayKind, unit: str | None
) -> SampleResult:
    counted, first = [run for run in members if not run.excluded], members[0]
    replicates = [views[run.id] for run in counted if run.id in views]
    fields: dict[str, Any] = dict.fromkeys(Finding.model_fields)
    fields |= {"assay": first.assay, "sample_id": first.sample_id, "lot": first.lot, "unit": unit}
    fields |= {"deviating_sensors": [], **(_findings(kind, replicates) if replicates else {})}
    declared = {run.expected for run in counted} - {None}
    if not counted:
        fields |= {"status": "uncertain", "reason": "All of its runs are excluded. Measure it again."}
    elif len(replicates) < len(counted):
        fields |= {"status": "uncertain", "reason": "A run of it has no result: no model answers for its sensors."}
    elif len(declared) > 1:
        fields |= {"status": "uncertain", "reason": "Its replicates were declared as different things."}
    fields["expected"] = declared.pop() if len(declared) == 1 else None
    if fields["status"] != "ok":
        fields["verdict"] = None
    elif kind == "identity" and fields["expected"] is not None:
        fields["verdict"] = "pass" if fields["label"] == fields["expected"] else "fail"
    excluded = [run.id for run in members if run.excluded]
    return SampleResult(**fields, replicates=replicates, excluded_run_ids=excluded)


def _findings(kind: AssayKind, replicates: Sequence[ResultView]) -> dict[str, Any]:
    if kind == "identity":
        return combine_identity(replicates)._asdict()
    if kind == "quantity":
        return combine_quantity(replicates)._asdict()
    judged = [SimpleNamespace(**dict(each), sensors=each.deviating_sensors) for each in replicates]
    findings = combine_conformity(judged)._asdict()
    findings["deviating_sensors"] = findings.pop("sensors")
    return findings
