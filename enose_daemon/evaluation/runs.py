"""Labelled runs as arrays, and their division into batches in time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from enose_daemon.analysis import learning
from enose_daemon.drift.method import Bools, Floats
from firmware_protocol import Sensor

CALENDAR = {"month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}


@dataclass(frozen=True, eq=False)
class Runs:
    """Labelled runs in the order of measuring. Every array has a row for each run.

    `x` and `conditions` have NaN for what is missing, and `groups`, `purposes` and `times` None. `transforms` are
    those of a fingerprint, and None for a table. `blanks` are the classes that give no response.
    """

    name: str
    x: Floats
    labels: NDArray[Any]
    features_per_sensor: int
    transforms: tuple[str, ...] | None
    groups: NDArray[Any]
    purposes: NDArray[Any]
    times: NDArray[Any]
    # What the daemon's rules make of the quality flags. `unsettled` marks entries of `x`, which are not learned.
    unsettled: Bools
    teaches: Bools
    teaches_unlabelled: Bools
    doubtful: Bools
    no_response: Bools
    conditions: Floats
    condition_channels: tuple[Sensor, ...] = ()
    blanks: Collection[str] = ()

    @classmethod
    def of(
        cls,
        name: str,
        x: Floats,
        labels: Sequence[str] | NDArray[Any],
        features_per_sensor: int = 1,
        transforms: tuple[str, ...] | None = None,
    ) -> "Runs":
        """Sound runs of which nothing more is known."""
        unknown, every = np.full(len(x), None), np.ones(len(x), dtype=bool)
        return cls(
            name,
            x,
            np.asarray(labels, dtype=str),
            features_per_sensor,
            transforms,
            groups=unknown,
            purposes=unknown,
            times=unknown,
            unsettled=np.zeros(x.shape, dtype=bool),
            teaches=every,
            teaches_unlabelled=every,
            doubtful=~every,
            no_response=~every,
            conditions=np.empty((len(x), 0)),
        )

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: NDArray[Any]) -> "Runs":
        parts: dict[str, Any] = {
            name: value[rows] if isinstance(value, np.ndarray) else value for name, value in vars(self).items()
        }
        return Runs(**parts)

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels.tolist()))

    @property
    def columns(self) -> dict[str, Any]:
        """The arguments that describe a sensor's columns to DriftClassifier."""
        return {"features_per_sensor": self.features_per_sensor, "transforms": self.transforms}

    def on_sensors(self, sensors: Sequence[int]) -> "Runs":
        by_sensor = np.arange(self.x.shape[1]).reshape(-1, self.features_per_sensor)
        if max(sensors) >= len(by_sensor):
            raise ValueError(f"There is no sensor {max(sensors) + 1}: these runs have {len(by_sensor)}.")
        kept = by_sensor[list(sensors)].ravel()
        return replace(self, x=self.x.take(kept, axis=1), unsettled=self.unsettled.take(kept, axis=1))

    def features(self, rows: NDArray[Any] | slice = slice(None)) -> Floats:
        """These rows as DriftClassifier takes them: masked where a feature is missing."""
        x = self.x[rows]
        return learning.masked(x) if np.isnan(x).any() else x

    def settled_features(self) -> Floats:
        """As a model may learn them: also masked where a sensor had not settled."""
        return learning.masked(np.where(self.unsettled, np.nan, self.x)) if self.unsettled.any() else self.features()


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
