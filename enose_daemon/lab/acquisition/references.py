"""A series of reference runs that ends in a calibration."""

from typing import Literal

from enose_daemon.lab import runs
from enose_daemon.lab.errors import Invalid
from enose_daemon.lab.models import calibration, inputs
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Calibrating, NewRun
from enose_daemon.lab.responses import Collection


class ReferenceSeries:
    """Only its runs are stored. If it is interrupted, POST /calibrate still finds them."""

    def __init__(self, registry: Registry, request: Calibrating, adaptive: bool) -> None:
        snapshot = registry.trained()
        label = request.label or snapshot.model.reference
        if label is None:
            raise Invalid("label-needed", "The model was trained with no reference class. Say which in `label`.")
        if request.runs:
            raise Invalid("invalid-request", "Give `collect` or `runs`, not both.")
        snapshot.check_label(label)
        self._registry, self._request = registry, request
        self._until_enough = adaptive if request.until_enough is None else request.until_enough
        self.next_run = NewRun(purpose="reference", label=label, operator=request.operator)
        self.view = Collection(
            state="collecting", wanted=request.collect or 1, label=label, run_ids=[], message="", calibration_id=None
        )

    @property
    def going_on(self) -> bool:
        return self.view.state == "collecting"

    def stop(self, state: Literal["calibrated", "refused", "failed"], message: str, record: int | None = None) -> None:
        self.view = self.view.model_copy(update={"state": state, "message": message, "calibration_id": record})

    def calibrate_if_enough(self) -> None:
        registry, run_ids = self._registry, self.view.run_ids
        with registry.store.read() as session:
            if inputs.is_short(runs.find(session, run_ids[-1]), registry.trained().model):
                self.stop("failed", inputs.TOO_SHORT)
        try:
            all_made = len(run_ids) >= self.view.wanted
            if self.going_on and (all_made or (self._until_enough and calibration.enough(registry, run_ids))):
                done = calibration.calibrate(registry, self._request.model_copy(update={"runs": run_ids}))
                self.stop("calibrated", f"Model {done.model_id} is in force.", done.id)
        except calibration.Refused as refusal:
            self.stop("refused", str(refusal), refusal.calibration_id)
        except ValueError as error:
            self.stop("failed", str(error))
