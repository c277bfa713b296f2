"""The daily check: one run of the reference against limits from its earlier runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from enose_daemon.analysis.conformity import DEFAULT_FALSE_ALARM_RATE, Conformity
from enose_daemon.analysis.results import ReferenceCheck

# Fewer than a standard needs, since a reference series can be short. The limit is the wider for it.
MIN_REFERENCE_RUNS = 3


def check_reference(
    earlier: ArrayLike,
    run: ArrayLike,
    features_per_sensor: int = 1,
    transforms: Iterable[str] | None = None,
    groups: Iterable[Any] | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    calibration: ArrayLike | None = None,
) -> ReferenceCheck:
    """Whether `run`, one row of features, is like the `earlier` runs, whose `groups` may be their days.

    The same earlier runs give the same limit, so the distances of many checks make a control chart. With the runs
    of a later `calibration`, the reference is expected where those lie, with the scatter of both.
    """
    model = Conformity(features_per_sensor, false_alarm_rate, transforms)
    model.fit(earlier, groups, min_runs=MIN_REFERENCE_RUNS)
    if calibration is not None:
        model.calibrate(calibration)
    rows: Any = [np.ma.ravel(run) if np.ma.isMaskedArray(run) else run]
    (result,) = model.assess(rows)
    reason = result.reason
    if result.verdict == "fail":
        reason = "The reference has moved beyond its limit. Check the bottle, and calibrate."
    passed = None if result.verdict is None else result.verdict == "pass"
    return ReferenceCheck(passed, reason, result.distance, result.limit, model.changes(rows)[0], result.sensors)
