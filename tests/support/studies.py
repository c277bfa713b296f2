"""Simulated runs as the files layer would give them."""

from dataclasses import replace

from support.smells import smells

from enose_daemon.files import ImportedRun
from firmware_protocol import Sensor

SENSORS = tuple(Sensor(f"s{number}") for number in range(8))


def imported(each=12, seed=0, drift=0.0, **fields):
    x, y = smells(each, seed, drift)
    return [
        replace(ImportedRun("table", SENSORS, features=row, label=str(label)), **fields)
        for row, label in zip(x, y, strict=True)
    ]


def months(drifts=(0, 0.6, 1.2), each=12):
    return [run for n, drift in enumerate(drifts) for run in imported(each, n, drift, group=f"month {n + 1}")]
