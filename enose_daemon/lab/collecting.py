"""A series of reference runs that ends in a calibration."""

from typing import Literal

from enose_daemon.lab import calibration, quality, runs
from enose_daemon.lab.asks import Calibrating, NewRun
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Invalid
from enose_daemon.lab.views import Collection


class Collecting:
    """Only its runs are stored. If it is interrupted, POST /calibrate still finds them."""

    def __init__(self, lab: Lab, ask: Calibrating) -> None:
        model = lab.trained().model
        label = ask.label or model.reference
        if label is None:
            raise Invalid("label-needed", "The model was trained with no reference class. Say which in `label`.")
        if ask.runs:
            raise Invalid("invalid-request", "Give `collect` or `runs`, not both.")
        lab.check_label(label)
        self._lab, self._ask = lab, ask
        self._until_enough = lab.settings.cycle.adaptive if ask.until_enough is None else ask.until_enough
        self.next_run = NewRun(purpose="reference", label=label, operator=ask.operator)
        self.view = Collection(
            state="collecting", wanted=ask.collect or 1, label=label, run_ids=[], message="", calibration_id=None
        )

    @property
    def going_on(self) -> bool:
        return self.view.state == "collecting"

    def stop(self, state: Literal["calibrated", "refused", "failed"], message: str, record: int | None = None) -> None:
        self.view = self.view.model_copy(update={"state": state, "message": message, "calibration_id": record})
        self._lab.on_change()

    def calibrate_if_enough(self) -> None:
        run_ids = self.view.run_ids
        try:
            with self._lab.store.read() as session:
                if quality.is_short(runs.find(session, run_ids[-1]), self._lab.trained().model):
                    raise ValueError(quality.TOO_SHORT)
            all_made = len(run_ids) >= self.view.wanted
            if self.going_on and (all_made or (self._until_enough and calibration.enough(self._lab, run_ids))):
                done = calibration.calibrate(self._lab, self._ask.model_copy(update={"runs": run_ids}))
                self.stop("calibrated", f"Model {done.model_id} is in force.", done.id)
        except calibration.Refused as refusal:
            self.stop("refused", str(refusal), refusal.calibration_id)
        except ValueError as error:
            self.stop("failed", str(error))
