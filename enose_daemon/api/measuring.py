"""Routes for runs and their answers."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.parameters import Before, Id, Limit
from enose_daemon.lab import review, runs
from enose_daemon.lab.asks import MAX_NAME, Confirmation, Correction, FeatureList, NewRun
from enose_daemon.lab.station import Station
from enose_daemon.lab.views import Answer, Frames, LabelEntry, Questions, RunPage, RunView
from enose_daemon.store.tables import Purpose, RunState

MAX_WAIT_S = 3600
Text = Annotated[str | None, Query(max_length=MAX_NAME)]


def answer_routes(station: Station) -> APIRouter:
    router, lab, answers = APIRouter(tags=["Answers"]), station.lab, station.answers

    @router.get("/predict", response_model=Answer)
    async def predict(run: Annotated[int | None, Query(ge=0, le=2**53)] = None) -> Response:
        """What the latest sample run, or that one, smelled of. 409 if it is still going on, or if it failed."""
        answer = answers.remembered(run) or await run_in_threadpool(answers.for_run, run)
        return Response(answer.model_dump_json(), media_type="application/json")

    @router.post("/predict")
    def predict_features(ask: FeatureList) -> Answer:
        """The same for features that were measured elsewhere. They teach the model nothing."""
        return answers.for_features(ask.features)

    @router.get("/questions")
    def list_questions() -> Questions:
        """The runs whose labels would help the model most."""
        return review.questions(lab)

    @router.post("/questions/{run_id}")
    def answer_question(run_id: Id, ask: Confirmation) -> RunView:
        """Say what a run was. The model learns it at once."""
        return review.correct(lab, run_id, Correction(label=ask.label, operator=ask.operator))

    @router.delete("/questions/{run_id}", status_code=204)
    def dismiss_question(run_id: Id) -> None:
        review.dismiss(lab, run_id)

    return router


def run_routes(station: Station, stream: EventStream) -> APIRouter:
    router, lab, bench = APIRouter(tags=["Runs"]), station.lab, station.bench

    @router.post("/runs", status_code=202)
    def start_run(ask: NewRun | None = None) -> RunView:
        """Start a cycle. 409 while the instrument is busy or not connected."""
        return bench.start(ask or NewRun())

    @router.get("/runs")
    def list_runs(
        before: Before = None,
        limit: Limit = 50,
        purpose: Purpose | None = None,
        state: RunState | None = None,
        label: Text = None,
        search: Text = None,
    ) -> RunPage:
        """Newest first. `search` looks in labels, answers, groups, notes, operators and file names."""
        return runs.page(lab, before, limit, purpose, state, label, search)

    @router.get("/runs/{run_id}")
    async def get_run(run_id: Id, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0) -> RunView:
        """With `wait`, answers as soon as the run is no longer running, or after that many seconds."""
        if wait:
            stream.require_room()
            with stream.subscribe("run") as queue, suppress(TimeoutError):
                run = await run_in_threadpool(bench.describe, run_id)
                async with asyncio.timeout(wait):
                    while run.state == "running" and (event := await queue.get()):
                        run = event[1] if isinstance(event[1], RunView) and event[1].id == run_id else run
                return run
        return await run_in_threadpool(bench.describe, run_id, provisional=True)

    @router.patch("/runs/{run_id}")
    def correct_run(run_id: Id, ask: Correction) -> RunView:
        """Relabel, exclude, restore or annotate a run. If the model had learned from it, the model is rebuilt."""
        return review.correct(lab, run_id, ask)

    @router.post("/runs/{run_id}/cancel")
    def cancel_run(run_id: Id) -> RunView:
        """Also ends the collection of reference runs that it belongs to. Exposed sensors are still cleaned."""
        return bench.cancel(run_id)

    @router.get("/runs/{run_id}/curves")
    def get_curves(run_id: Id, most: Annotated[int | None, Query(ge=1, le=10**7)] = None) -> Frames:
        """The raw frames so far, evenly thinned to `most` if that is given."""
        return runs.frames_view(run_id, bench.curves(run_id), most=most)

    @router.get("/runs/{run_id}/labels")
    def get_labels(run_id: Id) -> list[LabelEntry]:
        """Each label that the run has had, oldest first."""
        return runs.labels(lab, run_id)

    return router
