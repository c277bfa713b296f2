"""Imported or stored runs as a model takes them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

import numpy as np

from enose_daemon.analysis import learning
from enose_daemon.evaluation.runs import Runs
from enose_daemon.features import (
    COLUMNS,
    TRANSFORMS,
    Flag,
    Floats,
    extract,
    fingerprint,
    fingerprint_of_ratios,
    giveaway_channels,
    usual_test_s,
)
from enose_daemon.files import ImportedRun
from firmware_protocol import Phase, gas_sensors


class Curves(NamedTuple):
    """What is needed of a run's curves. `fingerprint` takes the length of a whole test phase."""

    flags: Sequence[Flag]
    test_s: float
    fingerprint: Callable[[float], Floats]


@dataclass(frozen=True, eq=False)
class StoredRun(ImportedRun):
    """A run of the daemon's: its features are here, and its curves, if it has any, stay there."""

    curves: Curves | None = None


class _Measured(NamedTuple):
    run: ImportedRun
    features: Floats
    curves: Curves | None

    @property
    def names(self) -> list[str]:
        return [sensor.name for sensor in gas_sensors(self.run.sensors)]

    @property
    def array(self) -> tuple[tuple[str, ...], int]:
        return tuple(sorted(name.casefold() for name in self.names)), self.run.features_per_sensor


def labelled(
    imported: Sequence[ImportedRun], blanks: Collection[str] = (), ratio_only: bool = False
) -> tuple[Runs, list[str]]:
    """The runs that can be scored, and notes on them and on the others. `blanks` are classes with no response."""
    if unknown := set(blanks).difference(run.label for run in imported):
        raise ValueError(f"No run is labelled {min(unknown)!r}, so it cannot be a blank.")
    usable, notes = _usable(imported, blanks)
    if all(each.run.measured_at for each in usable):
        usable.sort(key=lambda each: _instant(each.run.measured_at))
    labels = [each.run.label for each in usable]
    if len(set(labels)) < 2:
        found = f"Every run is labelled {labels[0]!r}." if labels else "There are no labelled runs to evaluate."
        advice = "Label some runs, or name files with a label column or a folder for each class."
        raise ValueError(" ".join([found, "Evaluating needs at least two classes.", advice, *notes]))

    test_s = None if ratio_only else _test_s(usable)
    names = usable[0].names
    runs = Runs(
        "all runs",
        np.array([_in_order(names, each.names, _row(each, test_s)) for each in usable]),
        np.array(labels),
        usable[0].run.features_per_sensor if test_s is None else len(COLUMNS),
        np.array([each.run.group for each in usable], dtype=object),
        np.array([each.run.purpose for each in usable], dtype=object),
        np.array([each.run.measured_at for each in usable], dtype=object),
        None if test_s is None else TRANSFORMS,
    )
    if test_s is not None:
        notes.append(f"The features are the fingerprint, for a test phase of {test_s:.4g} s.")
    elif any(each.curves for each in usable):
        notes.append(f"The features are (Rs−R0)/R0 alone{'' if ratio_only else ', since a class has no curves'}.")
    notes += [
        f"{names[index]} alone gives the label away. If it is no gas sensor, but a copy of the label or a lab value,"
        " the accuracy is inflated: leave it out with --columns."
        for index in giveaway_channels(runs.x, runs.labels, runs.features_per_sensor)
    ]
    return runs, notes


def _usable(imported: Sequence[ImportedRun], blanks: Collection[str]) -> tuple[list[_Measured], list[str]]:
    skipped: Counter[str] = Counter()
    usable = []
    for run in imported:
        if run.excluded or run.label is None:
            skipped["excluded" if run.excluded else "no label"] += 1
            continue
        measured = _measure(run)
        if np.isnan(measured.features).all():
            skipped["no feature could be computed"] += 1
        elif measured.curves and learning.lacks_response(measured.curves.flags, run.label in blanks):
            skipped["no response"] += 1
        else:
            usable.append(measured)
    arrays = Counter(each.array for each in usable)
    commonest = max(arrays, key=arrays.__getitem__, default=None)
    same = [each for each in usable if each.array == commonest]
    skipped["other sensors than most runs have"] = len(usable) - len(same)
    notes = [f"Runs not used ({reason}): {count}." for reason, count in skipped.items() if count]
    if skipped["no response"]:
        notes.append("If a class gives no response, as clean air does, name it with --blank.")
    return same, notes


def _measure(run: ImportedRun) -> _Measured:
    if run.recording is None:
        features = np.empty(0) if run.features is None else run.features
        return _Measured(run, features, run.curves if isinstance(run, StoredRun) else None)
    found, test_s = extract(run.recording), run.recording.during(Phase.TEST).duration
    return _Measured(run, found.values, Curves(found.flags, test_s, partial(fingerprint, run.recording)))


def _test_s(usable: Sequence[_Measured]) -> float | None:
    """The length of a whole test phase. None if some class has no curves, so that fingerprints cannot be used."""
    timed = [(each.run, each.curves.test_s) for each in usable if each.curves]
    if {run.label for run, _ in timed} != {each.run.label for each in usable}:
        return None
    # A sample's test phase may have been ended early.
    training = [test_s for run, test_s in timed if run.purpose == "training"]
    return usual_test_s(training or [test_s for _, test_s in timed])


def _row(measured: _Measured, test_s: float | None) -> Floats:
    if test_s is None:
        return measured.features
    return measured.curves.fingerprint(test_s) if measured.curves else fingerprint_of_ratios(measured.features)


def _in_order(order: list[str], names: list[str], row: Floats) -> Floats:
    if names == order:
        return row
    own, wanted = (np.argsort([name.casefold() for name in listed], kind="stable") for listed in (names, order))
    return row.reshape(len(names), -1)[own[np.argsort(wanted)]].ravel()


def _instant(time: datetime | None) -> datetime:
    """A time without a zone is taken for UTC, so that it can be compared with any other."""
    time = time or datetime.min
    return time if time.tzinfo else time.replace(tzinfo=UTC)
