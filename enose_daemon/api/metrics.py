"""Prometheus metrics."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, get_args

from pydantic import BaseModel

from enose_daemon.instrument import CONNECTED
from enose_daemon.lab.events import Topic
from enose_daemon.lab.responses.results import ResultView
from enose_daemon.lab.responses.runs import RunView
from enose_daemon.lab.results import age
from enose_daemon.lab.station import Station
from enose_daemon.store.tables import ResultStatus, now

if TYPE_CHECKING:
    from prometheus_client import Metric


class Metrics:
    """Counters start at zero with the daemon. No label holds a user's text."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._runs = Counter(dict.fromkeys(("done", "failed", "cancelled"), 0))
        self._answers = Counter(dict.fromkeys(get_args(ResultStatus), 0))
        self._last_counted_run = 0

    def on_event(self, topic: Topic, data: BaseModel) -> None:
        if isinstance(data, ResultView):
            self._answers[data.status] += 1
        elif isinstance(data, RunView) and data.state != "running" and data.id > self._last_counted_run:
            self._runs[data.state] += 1
            self._last_counted_run = data.id

    def text(self) -> bytes:
        from prometheus_client import generate_latest

        return generate_latest(self)

    def collect(self) -> Iterator["Metric"]:
        """prometheus_client's interface for values that are kept elsewhere."""
        from prometheus_client import ProcessCollector
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        yield from ProcessCollector(registry=None).collect()
        status = self._station.status()
        model, drift = status.model, status.drift
        gauges: dict[str, tuple[str, float | None]] = {
            "instrument_connected": ("1 if the board answers", status.instrument == CONNECTED),
            "storage_ok": ("1 if runs can be stored", status.storage == "ok"),
            "disk_free_bytes": ("Free space in the data folder", status.free_bytes),
            "busy": ("1 during a cycle", status.busy),
            "failed_sensors": ("Dead or at a rail in the latest run", len(status.failed_sensors)),
            "questions": ("Runs that wait for a label", status.questions),
            "model_id": ("The model in force", model.model_id if model else None),
            "drift_score": ("Calibration is due from 1", drift.score if drift else None),
            "calibration_due": ("1 if calibration is due", drift.calibration_due if drift else None),
            "calibration_age_seconds": (
                "Since training or calibration",
                age(model.calibrated_at, now()) if model else None,
            ),
        }
        for name, (meaning, value) in gauges.items():
            if value is not None:
                yield GaugeMetricFamily(f"enose_{name}", meaning, value)
        yield CounterMetricFamily("enose_dropped_lines", "Damaged lines from the board", status.dropped_lines)
        yield CounterMetricFamily("enose_lost_frames", "Frames that never arrived", status.lost_frames)
        for name, label, counts in (("runs", "state", self._runs), ("answers", "status", self._answers)):
            total = CounterMetricFamily(f"enose_{name}", f"Measured {name}, by {label}", labels=[label])
            for word, count in counts.items():
                total.add_metric([word], count)
            yield total
