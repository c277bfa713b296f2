"""Labelled runs as arrays, and their division into batches in time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enose_daemon.drift.method import Floats

CALENDAR = {"month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}


@dataclass(frozen=True, eq=False)
class Runs:
    """Labelled runs in the order of measuring, with NaN for a missing feature.

    `groups`, `purposes` and `times` may hold None. `transforms` are those of a fingerprint, and None for a table.
    """

    name: str
    x: Floats
    labels: NDArray[Any]
    features_per_sensor: int
    groups: NDArray[Any]
    purposes: NDArray[Any]
    times: NDArray[Any]
    transforms: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        name: str,
        x: Floats,
        labels: Sequence[str] | NDArray[Any],
        features_per_sensor: int = 1,
        transforms: tuple[str, ...] | None = None,
    ) -> "Runs":
        unknown = np.full(len(x), None)
        return cls(name, x, np.asarray(labels, dtype=str), features_per_sensor, unknown, unknown, unknown, transforms)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: NDArray[Any]) -> "Runs":
        columns = {name: getattr(self, name)[rows] for name in ("x", "labels", "groups", "purposes", "times")}
        return replace(self, **columns)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels.tolist()))

    @property
    def columns(self) -> dict[str, Any]:
        """The arguments that describe a sensor's columns to DriftClassifier."""
        return {"features_per_sensor": self.features_per_sensor, "transforms": self.transforms}

    def on_sensors(self, sensors: Sequence[int]) -> "Runs":
        by_sensor = self.x.reshape(len(self), -1, self.features_per_sensor)
        if max(sensors) >= by_sensor.shape[1]:
            raise ValueError(f"There is no sensor {max(sensors) + 1}: these runs have {by_sensor.shape[1]}.")
        return replace(self, x=by_sensor[:, list(sensors)].reshape(len(self), -1))

    def features(self, rows: NDArray[Any] | slice = slice(None)) -> Floats:
        """These rows as DriftClassifier takes them: masked where a feature is missing."""
        x = self.x[rows]
        return np.ma.masked_invalid(x) if np.isnan(x).any() else x


def in_batches(runs: Runs, by: str | None = None) -> tuple[list[Runs], str]:
    """The batches, oldest first, and what divided them. With no `by`, the first way that makes sense, or no batches.

    Groups that are bottles, with one class each, are no batches in time.
    """
    ways: dict[str, Callable[[], list[Any]]] = {
        "calibration": lambda: _periods(runs),
        "group": lambda: runs.groups.tolist(),
        **{unit: partial(_dates, runs, unit) for unit in CALENDAR},
    }
    for way in [by] if by else ways:
        names = ways[way]()
        if None in names:
            fault = f"{names.count(None)} of the runs have no {'time' if way in CALENDAR else way}"
        else:
            members: dict[str, list[int]] = {}
            for row, name in enumerate(names):
                members.setdefault(name, []).append(row)
            batches = [replace(runs[np.array(rows)], name=name) for name, rows in members.items()]
            if not (fault := _fault(batches, every_class=by is None and way != "calibration")):
                return batches, way
    if by:
        raise ValueError(f"The runs cannot be replayed by {by}: {fault}. Try other --batches, or --study left-out.")
    return [], ""


def _fault(batches: list[Runs], every_class: bool) -> str:
    known = set(batches[0].classes)
    if len(batches) < 2:
        return f"they all lie in {batches[0].name}"
    if len(known) < 2:
        return f"the first batch, {batches[0].name}, has only one class to train on"
    later = [batch for batch in batches[1:] if len(known.intersection(batch.classes)) > 1]
    if not later:
        return "no later batch has two of the classes of the first"
    if every_class and 2 * len(known) <= len({label for batch in batches for label in batch.classes}):
        return "the first batch lacks half of the classes"
    return ""


def _dates(runs: Runs, unit: str) -> list[str | None]:
    return [time and time.strftime(CALENDAR[unit]) for time in runs.times]


def _periods(runs: Runs) -> list[str | None]:
    """Training, then a batch from each string of reference runs on."""
    references = runs.purposes == "reference"
    if not references.any():
        return [None] * len(runs)
    number = np.cumsum(references & ~np.append(False, references[:-1]))
    return [f"calibration {n}" if n else "training" for n in number]


def reference_classes(batches: Sequence[Runs]) -> list[str]:
    """The first batch's classes that recur: those measured as references first, then the best supplied."""

    def supply(label: str) -> tuple[int, int, int]:
        own = [batch.purposes[batch.labels == label] for batch in batches[1:]]
        counts = [len(purposes) for purposes in own if len(purposes)]
        return sum(purposes.tolist().count("reference") for purposes in own), len(counts), min(counts, default=0)

    return sorted((label for label in batches[0].classes if any(supply(label))), key=supply, reverse=True)
