"""Routes for how the instrument stands: health, status, events and metrics."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.metrics import Metrics
from enose_daemon.lab.events import Topic
from enose_daemon.lab.responses import Health, Status
from enose_daemon.lab.station import Station

HEARTBEAT_S = 5


def routes(station: Station, stream: EventStream, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["Status"])

    @router.get("/health")
    def get_health() -> Health:
        """200 whenever the daemon is up. It needs no token."""
        return station.health()

    @router.get("/status")
    def get_status() -> Status:
        return station.status()

    @router.get("/events", response_class=StreamingResponse)
    async def stream_events(topic: Annotated[list[Topic] | None, Query()] = None) -> StreamingResponse:
        """Server-sent events of these topics, or of all. `status` comes first, and after every 5 s of silence."""
        topics = topic or get_args(Topic)
        stream.require_room()

        async def pulse() -> str:
            if "status" not in topics:
                return ": alive\n\n"
            return f"event: status\ndata: {(await run_in_threadpool(station.status)).model_dump_json()}\n\n"

        async def events() -> AsyncIterator[str]:
            with stream.subscribe(*topics) as queue:
                yield await pulse()
                while True:
                    try:
                        event = await asyncio.wait_for(queue.get(), HEARTBEAT_S)
                    except TimeoutError:
                        yield await pulse()
                        continue
                    if event is None:
                        return
                    yield f"event: {event[0]}\ndata: {event[1].model_dump_json()}\n\n"

        return StreamingResponse(events(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})

    @router.get("/metrics", response_class=Response)
    def get_metrics() -> Response:
        """For Prometheus."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")

    return router
