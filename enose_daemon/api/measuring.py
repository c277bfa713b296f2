"""Routes for runs and their results."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from enose_daemon.api.batching import Batcher
from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.parameters import Assay, Before, Id, Limit, Text
from enose_daemon.lab import edits, questions, results, runs, search
from enose_daemon.lab.requests import Confirmation, Correction, FeatureList, NewRun, Signed, Versioned
from enose_daemon.lab.responses.results import ResultView
from enose_daemon.lab.responses.runs import EditPage, Fingerprint, Frames, LabelEntry, Questions, RunPage, RunView
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY

MAX_WAIT_S = 3600
RunFilter = Annotated[int | None, Query(ge=0, le=2**53)]


def result_routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Results"]), station.store, station.registry
    cache = results.ResultCache(registry)
    batcher = Batcher[FeatureList, ResultView](lambda requests: results.for_features(registry, requests))

    @router.get("/predict", response_model=ResultView)
    async def predict(run: RunFilter = None, assay: Text = None) -> Response:
        """The issued result of the latest sample run, or of that one. 409 if it is still going on, or if it failed."""
        return Response(
            cache.cached(run, assay) or await run_in_threadpool(cache.fetch, run, assay), media_type="application/json"
        )

    @router.post("/predict", response_model=ResultView)
    async def predict_features(body: FeatureList) -> Response:
        """The same for features that were measured elsewhere. They teach the model nothing."""
        return Response((await batcher.submit(body)).model_dump_json(), media_type="application/json")

    @router.post("/runs/{run_id}/rescore")
    def rescore_run(run_id: Id, body: Signed | None = None) -> ResultView:
        """Add the answer of the model now in force to the run's record. The issued result stays."""
        return results.rescore(registry, run_id, (body or Signed()).operator)

    @router.get("/runs/{run_id}/results")
    def get_results(run_id: Id) -> list[ResultView]:
        """The issued result, if there is one yet, and then each rescoring."""
        return results.of_run(store, run_id)

    @router.get("/questions")
    def list_questions(assay: Assay = DEFAULT_ASSAY) -> Questions:
        """The runs whose labels would help the model most."""
        return questions.queue(registry, station.settings.questions, assay)

    @router.post("/questions/{run_id}")
    def answer_question(run_id: Id, body: Confirmation) -> RunView:
        """Say what a run was. The model learns it at once. 409 if somebody has said otherwise."""
        answered = questions.answer(registry, run_id, body)
        station.publish_status()
        return answered

    @router.delete("/questions/{run_id}", status_code=204)
    def dismiss_question(run_id: Id, query: Annotated[Versioned, Query()]) -> None:
        """Nobody knows what the run was. This goes on record too."""
        questions.dismiss(store, run_id, query)
        station.publish_status()

    return router


def run_routes(station: Station, stream: EventStream) -> APIRouter:
    router, store, engine = APIRouter(tags=["Runs"]), station.store, station.engine
    # On one thread, so that many callers take no more memory than one.
    unpacking = ThreadPoolExecutor(1, "curves")

    @router.post("/runs", status_code=202)
    def start_run(body: NewRun | None = None) -> RunView:
        """Start a cycle. 409 while the instrument is busy or not connected."""
        return engine.start(body or NewRun())

    @router.get("/runs")
    def list_runs(wanted: Annotated[search.RunQuery, Query()]) -> RunPage:
        """Newest first. `search` looks in labels, answers, groups, notes, samples, lots, operators and file names."""
        return search.page(store, wanted)

    @router.get("/runs/{run_id}")
    async def get_run(run_id: Id, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0) -> RunView:
        """With `wait`, answers as soon as the run is no longer running, or after that many seconds."""
        if wait:
            stream.require_room()
            with stream.subscribe("run") as queue, suppress(TimeoutError):
                run = await run_in_threadpool(engine.describe, run_id)
                async with asyncio.timeout(wait):
                    while run.state == "running" and (event := await queue.get()):
                        run = event[1] if isinstance(event[1], RunView) and event[1].id == run_id else run
                return run
        return await run_in_threadpool(engine.describe, run_id, provisional=True)

    @router.patch("/runs/{run_id}")
    def correct_run(run_id: Id, body: Correction) -> RunView:
        """Relabel, exclude, restore or annotate a run. If the model had learned from it, the model is rebuilt."""
        corrected = edits.correct(station.registry, run_id, body)
        station.publish_status()
        return corrected

    @router.post("/runs/{run_id}/cancel")
    def cancel_run(run_id: Id, body: Signed | None = None) -> RunView:
        """Also ends the collection of reference runs that it belongs to. Exposed sensors are still cleaned."""
        return station.worklists.cancel_run(run_id, body or Signed())

    @router.get("/runs/{run_id}/curves")
    async def get_curves(run_id: Id, most: Annotated[int | None, Query(ge=1, le=10**7)] = None) -> Frames:
        """The raw frames so far, evenly thinned to `most` if that is given."""

        def thinned() -> Frames:
            return runs.frames_view(run_id, engine.recording(run_id, most))

        return await asyncio.wrap_future(unpacking.submit(thinned))

    @router.get("/runs/{run_id}/fingerprint")
    def get_fingerprint(
        run_id: Id, exposure_s: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None
    ) -> Fingerprint:
        """As a model takes it whose training runs had a test phase of `exposure_s`. By default, the run's own."""
        return runs.fingerprint_view(store, run_id, exposure_s)

    @router.get("/runs/{run_id}/labels")
    def get_labels(run_id: Id) -> list[LabelEntry]:
        """Each label that the run has had, oldest first."""
        return edits.labels(store, run_id)

    @router.get("/edits")
    def list_edits(before: Before = None, limit: Limit = 50, run: RunFilter = None) -> EditPage:
        """Each change to a run and each dismissed question, with who and when, newest first."""
        return edits.page(store, before, limit, run)

    return router
