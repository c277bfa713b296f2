"""Routes for training, calibration, models and the array."""

from fastapi import APIRouter, Response

from enose_daemon.api.parameters import Assay, Before, Id, Limit, Text
from enose_daemon.lab import health
from enose_daemon.lab.models import arrays, calibration, catalogue, projection, training_runs
from enose_daemon.lab.requests import ArrayChange, Calibrating, Signed, Training
from enose_daemon.lab.responses.calibrations import CalibrationPage, CalibrationView, Collection, Projection
from enose_daemon.lab.responses.models import ActivationPage, ModelDetail, ModelPage, ModelView
from enose_daemon.lab.responses.status import ArrayView, SensorHistory
from enose_daemon.lab.responses.training import TrainingSet
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import DEFAULT_ASSAY


def routes(station: Station) -> APIRouter:
    router, store, registry = APIRouter(tags=["Models"]), station.store, station.registry

    @router.get("/training")
    def get_training_set(assay: Assay = DEFAULT_ASSAY) -> TrainingSet:
        """How many training runs each class has."""
        return training_runs.summary(store, assay, station.connected_array())

    @router.post("/train")
    def train(body: Training | None = None) -> ModelDetail:
        """Train on the training runs, and put the model in force."""
        return station.train(body or Training())

    @router.post("/calibrate", responses={202: {"model": Collection, "description": "Collecting"}})
    def calibrate(response: Response, body: Calibrating | None = None) -> CalibrationView | Collection:
        """Calibrate from the reference runs since the last calibration, or 409 with the reason.

        With `collect`, 202: it measures them first, and `collection` in GET /status tells how that goes.
        """
        if body and body.collect:
            response.status_code = 202
            return station.worklists.collect(body)
        done = calibration.calibrate(registry, body or Calibrating())
        station.worklists.finish_complete_lists()
        return done

    @router.get("/calibrations")
    def list_calibrations(before: Before = None, limit: Limit = 50, assay: Text = None) -> CalibrationPage:
        """Every attempt, the refused ones too, newest first."""
        return calibration.page(store, before, limit, assay)

    @router.get("/calibrations/{calibration_id}")
    def get_calibration(calibration_id: Id) -> CalibrationView:
        return calibration.view(store, calibration_id)

    @router.get("/calibrations/{calibration_id}/projection")
    def get_projection(calibration_id: Id) -> Projection:
        """Where the reference runs lay among the training runs, before and after."""
        return projection.of_calibration(store, calibration_id)

    @router.get("/models")
    def list_models(before: Before = None, limit: Limit = 50, assay: Text = None) -> ModelPage:
        return catalogue.page(registry, before, limit, assay)

    @router.get("/models/{model_id}")
    def get_model(model_id: Id, runs: bool = True) -> ModelDetail:
        """With `runs=false`, its two lists of runs are left empty."""
        return catalogue.detail(registry, model_id, runs)

    @router.post("/models/{model_id}/activate")
    def activate_model(model_id: Id, body: Signed | None = None) -> ModelView:
        """Go back to this model. If its runs or the sensors have changed since, a child of it comes into force."""
        return catalogue.activate(registry, model_id, (body or Signed()).operator)

    @router.get("/activations")
    def list_activations(before: Before = None, limit: Limit = 50) -> ActivationPage:
        """Each time that a model came into force, with who and why, newest first."""
        return catalogue.activations(store, before, limit)

    @router.get("/array")
    def get_array() -> ArrayView:
        return arrays.view(registry)

    @router.post("/array")
    def change_array(body: ArrayChange) -> ArrayView:
        """Declare replaced sensors, or which old sensor each one continues. Calibrate afterwards."""
        with station.engine.idle():
            return arrays.declare(registry, body)

    @router.get("/sensors")
    def get_sensor_history() -> SensorHistory:
        """Each sensor's baseline and faults, and the drift score, over time."""
        return health.history(store, station.connected_array())

    return router
