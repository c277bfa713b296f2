"""What a run will be, checked before any sample is spent."""

from enose_daemon.instrument import frame_limit
from enose_daemon.lab import assays, checks
from enose_daemon.lab.errors import Conflict, Invalid
from enose_daemon.lab.models import calibration
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import NewRun
from enose_daemon.lab.settings import CycleSettings
from firmware_protocol import Board


def checked(registry: Registry, request: NewRun, configured: CycleSettings) -> tuple[NewRun, CycleSettings]:
    """The request with a reference run's label filled in, and the cycle to measure it with."""
    label, snapshot = request.label, registry.snapshot(request.assay)
    with registry.store.read() as session:
        assay = assays.find_active(session, request.assay)
        cycle = assays.cycle(assay, configured)
        if request.purpose in ("reference", "check"):
            label = label or (snapshot.model.reference if snapshot else assay.reference)
            if label is None and assay.kind != "identity":
                label = assay.name
        if request.purpose in ("check", "blank"):
            # A response that comes late must not be missed.
            cycle = cycle.model_copy(update={"adaptive": False})
        if request.purpose == "reference" and label:
            # Each assay reads a test phase only as far as its own goes, so the longest serves them all.
            sharers = [assays.find(session, name) for name in calibration.sharing(registry, assay.name, label)]
            for other in (assays.cycle(sharer, configured) for sharer in sharers):
                if other.test_s > cycle.test_s:
                    cycle = cycle.model_copy(
                        update={"test_s": other.test_s, "clean_s": max(other.clean_s, cycle.clean_s)}
                    )
    if request.purpose == "check":
        checks.require_limits(registry.store, registry.trained(assay.name), label, request.amount)
    if request.purpose == "blank" and label is not None:
        raise Invalid("invalid-request", "A blank has no label. To teach clean air as a class, make a training run.")
    assays.check_run(assay, request.purpose, label, request.amount)
    if request.expected is not None and assay.kind == "quantity":
        raise Invalid("invalid-request", f"{assay.name} is a quantity assay, with no class to expect. Give `amount`.")
    if snapshot and label is not None and request.purpose != "training":
        snapshot.check_label(label)
    if snapshot and request.expected is not None:
        snapshot.check_label(request.expected)
    return request.model_copy(update={"label": label}), cycle


def check_fits(cycle: CycleSettings, board: Board) -> None:
    """The baseline and the test must be kept whole. Of a cleaning that does not fit, the end is dropped."""
    longest = frame_limit(len(board.sensors)) / board.rate_hz
    if (seconds := cycle.baseline_s + cycle.test_s) > longest:
        raise Conflict(
            "cycle-too-long",
            f"The baseline and the test take {seconds:g} s, and a run of {len(board.sensors)} channels at "
            f"{board.rate_hz:g} Hz can hold {longest:.0f} s. Shorten them, or lower the board's rate.",
        )
