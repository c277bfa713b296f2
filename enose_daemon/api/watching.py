"""Routes for how the instrument stands: health, status, events and metrics."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.metrics import Metrics
from enose_daemon.api.parameters import Assay
from enose_daemon.lab.events import Topic
from enose_daemon.lab.responses.status import Health, Status
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY

HEARTBEAT_S = 5
# Without the second, nginx holds a stream back until its buffer is full.
STREAM_HEADERS = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def routes(station: Station, stream: EventStream, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Status"])

    @router.get("/health")
    def get_health() -> Health:
        """200 whenever the daemon is up. It needs no token."""
        return station.health()

    @router.get("/status")
    def get_status(assay: Assay = DEFAULT_ASSAY) -> Status:
        return station.status(assay)

    @router.get("/events", response_class=StreamingResponse)
    async def stream_events(topic: Annotated[list[Topic] | None, Query()] = None) -> StreamingResponse:
        """Server-sent events of these topics, or of all. `status` comes first, and after every 5 s of silence."""
        topics = topic or get_args(Topic)
        stream.require_room()

        async def heartbeat() -> str:
            if "status" not in topics:
                return ": alive\n\n"
            return _encode("status", await run_in_threadpool(station.status))

        async def events() -> AsyncIterator[str]:
            with stream.subscribe(*topics) as queue:
                yield await heartbeat()
                while True:
                    try:
                        event = await asyncio.wait_for(queue.get(), HEARTBEAT_S)
                    except TimeoutError:
                        yield await heartbeat()
                        continue
                    if event is None:
                        return
                    yield _encode(*event)

        return StreamingResponse(events(), media_type="text/event-stream", headers=STREAM_HEADERS)

    @router.get("/metrics", response_class=Response)
    def get_metrics() -> Response:
        """For Prometheus."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    return router


def _encode(topic: Topic, data: BaseModel) -> str:
    return f"event: {topic}\ndata: {data.model_dump_json()}\n\n"
