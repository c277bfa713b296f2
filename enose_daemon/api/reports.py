"""Routes for the reports that are printed and signed."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from enose_daemon.api.parameters import Id, Text
from enose_daemon.console import policy
from enose_daemon.console.printing import render
from enose_daemon.lab import reports
from enose_daemon.lab.requests import MAX_NAME
from enose_daemon.lab.station import Station

Exact = Annotated[str, Query(min_length=1, max_length=MAX_NAME)]


def routes(station: Station) -> APIRouter:
    router = APIRouter(prefix="/reports", tags=["Reports"], default_response_class=HTMLResponse)

    def of_samples(sample_id: str | None, lot: str | None, assay: str | None) -> HTMLResponse:
        report = reports.of_samples(station.registry, sample_id, lot, assay)
        page = render("samples.html", **report._asdict(), sample_id=sample_id, lot=lot, assay=assay)
        return HTMLResponse(page, headers=policy.RECORD)

    @router.get("/sample")
    def get_sample_report(sample_id: Exact, lot: Text = None, assay: Text = None) -> HTMLResponse:
        """A page to print: the sample's results as they were issued, and all that they rest on."""
        return of_samples(sample_id, lot, assay)

    @router.get("/lot")
    def get_lot_report(lot: Exact, assay: Text = None) -> HTMLResponse:
        """The same for every sample of a lot, with those that a worklist has and nobody measured."""
        return of_samples(None, lot, assay)

    @router.get("/models/{model_id}")
    def get_model_report(model_id: Id) -> HTMLResponse:
        """A page to print: how the model did on training runs that were left out, and its checks."""
        page = render("model.html", **reports.of_model(station.registry, model_id)._asdict())
        return HTMLResponse(page, headers=policy.RECORD)

    return router
