"""Small recordings with known answers."""

import numpy as np

from enose_daemon.features import Recording
from firmware_protocol import Sensor

COUNTS = Sensor("a", "resistive", "count", 1000)
OHMS = Sensor("a", "resistive", "kohm")
CELL = Sensor("a", "signal", "mV", 1000)


def recording_of(sensor, baseline, test, clean=(), ripple=1e-9):
    readings = np.concatenate([baseline, test, clean]).astype(float)
    readings *= 1 + ripple * (-1.0) ** np.arange(len(readings))
    phases = np.repeat([0, 1, 2], [len(baseline), len(test), len(clean)]).astype(np.uint8)
    return Recording((sensor,), np.arange(len(readings), dtype=float), phases, readings[:, None])


def without_frames(recording, rows):
    kept = np.delete(np.arange(len(recording)), rows)
    return Recording(recording.sensors, recording.seconds[kept], recording.phases[kept], recording.readings[kept])


def side_by_side(*recordings):
    first = recordings[0]
    sensors = tuple(sensor for recording in recordings for sensor in recording.sensors)
    return Recording(sensors, first.seconds, first.phases, np.hstack([recording.readings for recording in recordings]))
