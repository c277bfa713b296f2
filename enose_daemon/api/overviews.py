"""Routes that only read, for a person who has to judge or to choose."""

from typing import Annotated

from fastapi import APIRouter, Query

from enose_daemon.api.parameters import Assay, Id, Limit
from enose_daemon.lab import band, labelled
from enose_daemon.lab.models import choices, projection, provenance
from enose_daemon.lab.requests import MAX_BLANKS, MAX_NAME
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Overviews"]), station.store, station.registry

    @router.get("/training/choices")
    def get_training_choices(
        blank: Annotated[list[str] | None, Query(max_length=MAX_BLANKS)] = None, assay: Assay = DEFAULT_ASSAY
    ) -> choices.TrainingChoices:
        """Each array that has training runs, with those that a training with these blanks would use and leave out."""
        return choices.to_train_on(registry, station.connected_array(), blank or [], assay)

    @router.get("/labelled-runs")
    def list_labelled_runs(
        since: Annotated[int, Query(ge=0, le=2**53)] = 0,
        limit: Limit = 1000,
        exposure_s: Annotated[float | None, Query(ge=0, allow_inf_nan=False)] = None,
    ) -> labelled.LabelledPage:
        """The finished runs that have a label and are not excluded, oldest first, as `enose evaluate` takes them."""
        return labelled.page(store, since, limit, exposure_s)

    @router.get("/references")
    def list_waiting_references(assay: Assay = DEFAULT_ASSAY) -> list[choices.WaitingReference]:
        """The reference runs that no attempt to calibrate has used, oldest first."""
        return choices.to_calibrate_from(registry, assay)

    @router.get("/models/{model_id}/provenance")
    def get_provenance(model_id: Id) -> provenance.Provenance:
        """The training and the last calibration behind a model."""
        return provenance.of_model(store, model_id)

    @router.get("/runs/{run_id}/use")
    def get_use(run_id: Id) -> provenance.RunUse:
        """Whether the model in force has learned from the run, or why not."""
        return provenance.use_of_run(registry, run_id)

    @router.get("/runs/{run_id}/band")
    def get_band(run_id: Id, label: Annotated[str, Query(max_length=MAX_NAME)]) -> band.Band:
        """The run's test phase, and the lowest and highest response of the latest 20 runs with that label."""
        return band.of_run(store, run_id, label)

    @router.get("/class-map")
    def get_class_map(assay: Assay = DEFAULT_ASSAY) -> projection.ClassMap:
        """The training runs and the latest samples, placed by their class scores."""
        return projection.class_map(registry, assay)

    return router
