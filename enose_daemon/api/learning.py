"""Routes for training, calibration, models and the array."""

from fastapi import APIRouter, Response

from enose_daemon.api.parameters import Before, Id, Limit
from enose_daemon.lab import arrays, calibration, health, models, training, views
from enose_daemon.lab.asks import ArrayChange, Calibrating, Signed, Training
from enose_daemon.lab.station import Station


def routes(station: Station) -> APIRouter:
    router, lab = APIRouter(tags=["Models"]), station.lab

    @router.get("/training")
    def get_training_set() -> views.TrainingSet:
        """How many training runs each class has."""
        return training.training_set(lab)

    @router.post("/train")
    def train(ask: Training | None = None) -> views.ModelDetail:
        """Train on the training runs, and put the model in force."""
        return training.train(lab, ask or Training())

    @router.post("/calibrate", responses={202: {"model": views.Collection, "description": "Collecting"}})
    def calibrate(response: Response, ask: Calibrating | None = None) -> views.CalibrationView | views.Collection:
        """Calibrate from the reference runs since the last calibration, or 409 with the reason.

        With `collect`, 202: it measures them first, and `collection` in GET /status tells how that goes.
        """
        if ask and ask.collect:
            response.status_code = 202
            return station.bench.collect(ask)
        return calibration.calibrate(lab, ask or Calibrating())

    @router.get("/calibrations")
    def list_calibrations(before: Before = None, limit: Limit = 50) -> views.CalibrationPage:
        """Every attempt, the refused ones too, newest first."""
        return calibration.page(lab, before, limit)

    @router.get("/calibrations/{calibration_id}")
    def get_calibration(calibration_id: Id) -> views.CalibrationView:
        return calibration.view(lab, calibration_id)

    @router.get("/calibrations/{calibration_id}/projection")
    def get_projection(calibration_id: Id) -> views.Projection:
        """Where the reference runs lay among the training runs, before and after."""
        return calibration.projection(lab, calibration_id)

    @router.get("/models")
    def list_models(before: Before = None, limit: Limit = 50) -> views.ModelPage:
        return models.page(lab, before, limit)

    @router.get("/models/{model_id}")
    def get_model(model_id: Id, runs: bool = True) -> views.ModelDetail:
        """With `runs=false`, its two lists of runs are left empty."""
        return models.detail(lab, model_id, runs)

    @router.post("/models/{model_id}/activate")
    def activate_model(model_id: Id, ask: Signed | None = None) -> views.ModelView:
        """Go back to this model. If its runs were corrected since, a rebuild of it comes into force."""
        return models.activate(lab, model_id, (ask or Signed()).operator)

    @router.get("/array")
    def get_array() -> views.ArrayView:
        return arrays.view(lab)

    @router.post("/array")
    def change_array(ask: ArrayChange) -> views.ArrayView:
        """Declare replaced sensors, or which old sensor each one continues. Calibrate afterwards."""
        with station.bench.idle():
            return arrays.declare(lab, ask)

    @router.get("/sensors")
    def get_sensor_history() -> views.SensorHistory:
        """Each sensor's baseline and faults, and the drift score, over time."""
        return health.history(lab)

    return router
