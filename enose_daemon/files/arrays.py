"""Settles what one file cannot show alone, over all the recordings that come from the same array."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from enose_daemon.files.limits import FileError
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.phases.unmarked import with_phases
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.tables import non_sensors
from enose_daemon.files.tables.sensors import numbered
from enose_daemon.files.text.numbers import words
from firmware_protocol import MAX_SENSORS, Phase, Sensor, gas_sensors

_DIVIDER_UNIT = re.compile(r"m?v|volts?|counts?|raw|adc", re.IGNORECASE)

Step = Callable[[list[ImportedRun], ReadOptions], list[ImportedRun]]


def settled(runs: list[ImportedRun], options: ReadOptions, sensors_known: bool = False) -> list[ImportedRun]:
    """Each run in its place, with its final channels and phases, or else reduced to its levels."""
    steps: list[Step] = [with_phases] if sensors_known else [_without_non_sensors, with_phases, _with_kinds]
    runs = list(runs)
    for step in steps:
        for places in _by_array(runs):
            members = [runs[place] for place in places]
            for place, run in zip(places, step(members if sensors_known else _alike(members), options), strict=True):
                runs[place] = run
    return runs


def _by_array(runs: list[ImportedRun]) -> Iterable[list[int]]:
    """The places of the recordings that have the same columns, in any order or letter case."""
    arrays, keys = defaultdict(list), dict[tuple[Sensor, ...], object]()
    for place, run in enumerate(runs):
        if run.recording is not None:
            if run.sensors not in keys:
                own = frozenset(map(_key, run.sensors))
                keys[run.sensors] = own if len(own) == len(run.sensors) else run.sensors
            arrays[keys[run.sensors]].append(place)
    return arrays.values()


def _key(sensor: Sensor) -> tuple[object, ...]:
    return replace(sensor, name=""), *words(sensor.name)


def _alike(runs: list[ImportedRun]) -> list[ImportedRun]:
    """With the channels of the first."""
    sensors = runs[0].sensors
    order = [_key(sensor) for sensor in sensors]
    return [
        run if run.sensors == sensors else run.with_channels(sensors, [*map([*map(_key, run.sensors)].index, order)])
        for run in runs
    ]


def _without_non_sensors(runs: list[ImportedRun], options: ReadOptions) -> list[ImportedRun]:
    channels, source = runs[0].sensors, runs[0].source
    gases, found = gas_sensors(channels), {}
    if options.columns is None and len(gases) <= 2 * MAX_SENSORS:
        readings = [run.recording.gas().readings for run in runs if run.recording is not None]
        found = {gases[place]: why for place, why in non_sensors.in_recordings(source, gases, readings).items()}
    if len(gases) - len(found) > MAX_SENSORS:
        raise FileError(
            f"{source}: {len(gases)} columns are more than the {MAX_SENSORS} sensors of an array. "
            "Choose some with --columns, or give --layout transposed (a row is a sensor) or features (a row is a run)."
        )
    kept = [place for place, channel in enumerate(channels) if channel not in found]
    sensors, said = numbered([channels[place] for place in kept]), non_sensors.remarks(found)
    return [run.with_channels(sensors, kept).remarked(*said) for run in runs]


def _with_kinds(runs: list[ImportedRun], options: ReadOptions) -> list[ImportedRun]:
    sensors = runs[0].sensors
    if options.kind is None and options.full_scale is None and options.supply is None and _rest_at_zero(runs):
        sensors = tuple(s if s.unit or s.kind == "condition" else Sensor(s.name, "signal") for s in sensors)
        remark = "the readings rest around zero, so they are taken as signals, not resistances (see --kind)"
    elif any(
        s.kind == "resistive" and not (s.full_scale or s.supply) and _DIVIDER_UNIT.fullmatch(s.unit) for s in sensors
    ):
        remark = "volts or counts are used as they stand; with --full-scale they become resistances"
    else:
        return runs
    return [run.with_channels(sensors, list(range(len(sensors)))).remarked(remark) for run in runs]


def _rest_at_zero(runs: list[ImportedRun]) -> bool:
    """Whether most baselines reach zero, as differences do. A few dead channels among resistances are not enough."""
    baselines = [run.recording.during(Phase.BASELINE).gas().readings for run in runs if run.recording is not None]
    return bool(np.mean([np.mean(part <= 0, axis=0) > 0.2 for part in baselines]) > 0.5)
