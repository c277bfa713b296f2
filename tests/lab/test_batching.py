"""Features that are sent at the same time share a transaction."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from enose_daemon.api.batching import Batcher
from enose_daemon.lab import results
from enose_daemon.lab.requests import FeatureList
from enose_daemon.store.tables import Result


def test_requests_that_come_during_a_call_share_the_next_and_get_their_own_outcomes():
    calls, entered, go_on = [], threading.Event(), threading.Event()

    def serve(numbers):
        calls.append(numbers)
        entered.set()
        go_on.wait()
        if numbers == [0]:
            raise OSError("full")
        return [ValueError(number) if number == 2 else -number for number in numbers]

    async def ask():
        batcher = Batcher(serve)
        first = asyncio.create_task(batcher.submit(0))
        await asyncio.to_thread(entered.wait)
        later = [asyncio.create_task(batcher.submit(number)) for number in (1, 2, 3, 4)]
        await asyncio.sleep(0)
        later.pop(2).cancel()
        go_on.set()
        return [*await asyncio.gather(first, *later, return_exceptions=True), await batcher.submit(5)]

    assert list(map(repr, asyncio.run(ask()))) == ["OSError('full')", "-1", "ValueError(2)", "-4", "-5"]
    assert calls == [[0], [1, 2, 3, 4], [5]]


def test_results_that_are_issued_together_take_one_commit_and_are_what_they_would_be_alone(trained):
    rows = [trained.client.run(run_id)["features"] for run_id in range(1, 15)]
    rows[3][5], rows[4] = None, [None] * 32
    alone, store = [trained.client.predict_features(row) for row in rows], trained.station.store
    commits = store.commits
    together = results.for_features(trained.station.registry, [FeatureList(features=row) for row in rows])
    assert store.commits == commits + 1
    for result, single in zip(together, alone, strict=True):
        for name in ("label", "status", "reason", "missing_sensors"):
            assert getattr(result, name) == single[name]
        assert result.confidence == pytest.approx(single["confidence"])


def test_a_refused_request_costs_the_others_nothing(trained):
    good = FeatureList(features=trained.client.run(1)["features"])
    bad = [FeatureList(features=[0.1]), FeatureList(features=good.features, assay="other")]
    first, short, elsewhere, last = results.for_features(trained.station.registry, [good, *bad, good])
    assert (short.code, elsewhere.code, last.id) == ("wrong-features", "unknown-assay", first.id + 1)


def test_each_of_many_callers_gets_the_result_that_was_stored_for_its_features(trained):
    runs = [trained.client.run(run_id) for run_id in range(1, 8)] * 8
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda run: trained.client.predict_features(run["features"]), runs))
    assert [reply["label"] for reply in replies] == [run["label"] for run in runs]
    with trained.station.store.read() as session:
        for reply, run in zip(replies, runs, strict=True):
            assert session.get_one(Result, reply["id"]).features.tolist() == run["features"]
