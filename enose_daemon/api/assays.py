"""Routes for assays, and for finding results by sample and lot."""

from typing import Annotated

from fastapi import APIRouter, Query

from enose_daemon.api.parameters import Text
from enose_daemon.lab import assays, samples, status
from enose_daemon.lab.requests import NewAssay, ResultQuery, Signed
from enose_daemon.lab.responses.models import AssayList, AssayView
from enose_daemon.lab.responses.results import ResultPage, SampleResults
from enose_daemon.lab.station import Station


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Assays and samples"]), station.store, station.registry

    @router.post("/assays", status_code=201)
    def create_assay(body: NewAssay) -> AssayView:
        """A named question, with its own training runs, cycle, reference and model."""
        return get_assay(assays.create(store, body).name)

    @router.get("/assays")
    def list_assays(retired: bool = False) -> AssayList:
        """Oldest first. With `retired`, those too."""
        with store.read() as session:
            found = assays.every(session, retired)
        return AssayList(items=status.assay_views(station.settings, registry, found))

    @router.get("/assays/{name}")
    def get_assay(name: str) -> AssayView:
        with store.read() as session:
            found = assays.find(session, name)
        return status.assay_views(station.settings, registry, [found])[0]

    @router.delete("/assays/{name}")
    def retire_assay(name: str, query: Annotated[Signed, Query()]) -> AssayView:
        """It takes no more runs. Its runs, results and models can still be read."""
        with registry.commit() as commit:
            commit.retire(name, query.operator)
        return get_assay(name)

    @router.get("/results")
    def list_results(query: Annotated[ResultQuery, Query()]) -> ResultPage:
        """The issued results of runs. To poll for new ones, give the highest `id` that you have as `since`."""
        return samples.result_page(store, query)

    @router.get("/samples")
    def list_samples(sample_id: Text = None, lot: Text = None, assay: Text = None) -> SampleResults:
        """One result for each sample and assay, with its replicates combined. Give `sample_id`, `lot` or both."""
        return SampleResults(items=samples.combined(registry, sample_id, lot, assay))

    return router
