"""A series of reference runs that ends in a calibration."""

from typing import Literal

from enose_daemon.lab import runs
from enose_daemon.lab.acquisition import planning
from enose_daemon.lab.errors import Invalid
from enose_daemon.lab.models import calibration, inputs
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Calibrating, NewRun
from enose_daemon.lab.responses import Collection
from enose_daemon.lab.settings import CycleSettings


class ReferenceSeries:
    """Only its runs are stored. If it is interrupted, POST /calibrate still finds them."""

    def __init__(self, registry: Registry, request: Calibrating, configured: CycleSettings) -> None:
        model = registry.trained(request.assay).model
        label = request.label or model.reference
        if label is None:
            raise Invalid("label-needed", "The model was trained with no reference class. Say which in `label`.")
        if request.runs:
            raise Invalid("invalid-request", "Give `collect` or `runs`, not both.")
        if model.assay_kind == "quantity":
            raise Invalid("amount-needed", calibration.MEASURE_STANDARDS)
        run = NewRun(assay=request.assay, purpose="reference", label=label, operator=request.operator)
        self.next_run, self.cycle = planning.checked(registry, run, configured)
        self._registry, self._request = registry, request
        self._until_enough = self.cycle.adaptive if request.until_enough is None else request.until_enough
        self.view = Collection(
            state="collecting",
            assay=request.assay,
            wanted=request.collect or 1,
            label=label,
            run_ids=[],
            message="",
            calibration_id=None,
        )

    @property
    def going_on(self) -> bool:
        return self.view.state == "collecting"

    def stop(self, state: Literal["calibrated", "refused", "failed"], message: str, record: int | None = None) -> None:
        self.view = self.view.model_copy(update={"state": state, "message": message, "calibration_id": record})

    def calibrate_if_enough(self) -> None:
        registry, run_ids, assay = self._registry, self.view.run_ids, self.view.assay
        try:
            with registry.store.read() as session:
                if inputs.is_short(runs.find(session, run_ids[-1]), registry.trained(assay).model):
                    self.stop("failed", inputs.TOO_SHORT)
            all_made = len(run_ids) >= self.view.wanted
            if self.going_on and (all_made or (self._until_enough and calibration.enough(registry, run_ids, assay))):
                done = calibration.calibrate(registry, self._request.model_copy(update={"runs": run_ids}))
                others = [f"{other.assay}: {other.message}" for other in done.shared]
                self.stop("calibrated", " ".join([f"Model {done.model_id} is in force.", *others]), done.id)
        except calibration.Refused as refusal:
            self.stop("refused", str(refusal), refusal.calibration_id)
        except ValueError as error:
            self.stop("failed", str(error))
