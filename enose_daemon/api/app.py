"""The routes put together."""

from fastapi import FastAPI

from enose_daemon import console
from enose_daemon.api import assays, learning, measuring, overviews, problems, reports, transfer, watching, worklists
from enose_daemon.api.access import Access
from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.metrics import Metrics
from enose_daemon.api.queries import QueryCheck
from enose_daemon.api.waits import CancelAbandonedWaits
from enose_daemon.lab.station import Station
from enose_daemon.lab.status import VERSION


def create_app(station: Station, stream: EventStream, metrics: Metrics) -> FastAPI:
    refusal = {
        "description": "Refused",
        "content": {problems.MEDIA_TYPE: {"schema": problems.Problem.model_json_schema()}},
    }
    # FastAPI's own reference pages load their scripts from the internet. The console serves /docs instead.
    app = FastAPI(
        title="enose",
        version=VERSION,
        docs_url=None,
        redoc_url=None,
        responses={"4XX": refusal},
        generate_unique_id_function=lambda route: route.name,
    )
    problems.install(app)
    app.add_middleware(CancelAbandonedWaits)
    app.add_middleware(QueryCheck, routes=app.routes)
    app.add_middleware(Access, settings=station.settings)
    # Routes are tried in order, and GET /predict is called most.
    app.include_router(measuring.result_routes(station))
    app.include_router(measuring.run_routes(station, stream))
    app.include_router(watching.routes(station, stream, metrics))
    app.include_router(transfer.routes(station))
    app.include_router(learning.routes(station))
    app.include_router(assays.routes(station))
    app.include_router(worklists.routes(station))
    app.include_router(overviews.routes(station))
    app.include_router(reports.routes(station))
    console.mount(app, station)
    return app
