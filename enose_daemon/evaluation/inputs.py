"""Imported or stored runs as a model takes them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
from firmware_protocol import Phase, conditions, gas_sensors

DEFAULT_ASSAY = "default"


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
    """`names` are the gas sensors'. `conditions` is keyed by the channel's name."""

    run: ImportedRun
    names: tuple[str, ...]
    features: Floats
    conditions: dict[str, float]
    curves: Curves | None

    @property
    def flags(self) -> Sequence[Flag]:
        return self.curves.flags if self.curves else ()


def labelled(
    imported: Sequence[ImportedRun], blanks: Collection[str] = (), ratio_only: bool = False, assay: str = DEFAULT_ASSAY
) -> tuple[Runs, list[str]]:
    """The runs that can be scored, and notes on them and on the others. `blanks` are classes with no response."""
    if unknown := set(blanks).difference(run.label for run in imported):
        raise ValueError(f"No run is labelled {min(unknown)!r}, so it cannot be a blank.")
    usable, notes = _usable(imported, blanks, assay)
    if all(each.run.measured_at for each in usable):
        usable.sort(key=lambda each: _instant(each.run.measured_at))
    labels = [each.run.label for each in usable]
    if len(set(labels)) < 2:
        found = f"Every run is labelled {labels[0]!r}." if labels else "There are no labelled runs to evaluate."
        advice = "Label some runs, or name files with a label column or a folder for each class."
        raise ValueError(" ".join([found, "Evaluating needs at least two classes.", advice, *notes]))

    test_s = None if ratio_only else _test_s(usable)
    unfit = [learning.unfit(each.features, each.flags, each.run.label in blanks) for each in usable]
    runs, names = _as_runs(usable, test_s, unfit, blanks), usable[0].names
    notes += [f"Runs that are answered but do not teach ({why}): {n}." for why, n in Counter(unfit).items() if why]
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


def _as_runs(
    usable: Sequence[_Measured], test_s: float | None, unfit: list[str | None], blanks: Collection[str]
) -> Runs:
    first, channels = usable[0], conditions(usable[0].run.sensors)
    sound = Runs.of(
        "all runs",
        np.array([_in_order(first.names, each.names, _row(each, test_s)) for each in usable]),
        [str(each.run.label) for each in usable],
        first.run.features_per_sensor if test_s is None else len(COLUMNS),
        None if test_s is None else TRANSFORMS,
    )
    teaches = np.array([why is None for why in unfit])
    runs = replace(
        sound,
        groups=np.array([each.run.group for each in usable], dtype=object),
        purposes=np.array([each.run.purpose for each in usable], dtype=object),
        times=np.array([each.run.measured_at for each in usable], dtype=object),
        teaches=teaches,
        teaches_unlabelled=teaches.copy(),
        conditions=np.array([[each.conditions.get(channel.name, np.nan) for channel in channels] for each in usable]),
        condition_channels=channels,
        blanks=blanks,
    )
    for row, each in enumerate(usable):
        if each.flags:
            unsettled = np.isnan(learning.settled(np.zeros(runs.x.shape[1]), each.flags, len(each.names)))
            runs.unsettled[row] = _in_order(first.names, each.names, unsettled)
            runs.teaches_unlabelled[row] = learning.sample_teaches(each.features, each.flags)
            runs.doubtful[row] = learning.doubt(each.flags, each.names, blank=True) is not None
            runs.no_response[row] = learning.lacks_response(each.flags, blank=False)
    return runs


def _usable(imported: Sequence[ImportedRun], blanks: Collection[str], assay: str) -> tuple[list[_Measured], list[str]]:
    skipped: Counter[str] = Counter()
    usable, channels = [], None
    classes = {run.label for run in imported if (run.assay or assay) == assay}
    for run in imported:
        if run.excluded or run.label is None:
            skipped["excluded" if run.excluded else "no label"] += 1
            continue
        if run.purpose in ("check", "blank"):
            skipped[f"a {run.purpose}, which is neither answered nor learned"] += 1
            continue
        # Assays share their reference runs.
        if (run.assay or assay) != assay and not (run.purpose == "reference" and run.label in classes):
            skipped[f"of the assay {run.assay}; name it with --assay"] += 1
            continue
        # The rows of a table share their channels, and there may be tens of thousands of rows.
        if run.sensors != channels:
            channels = run.sensors
            names = [tuple(channel.name for channel in some(channels)) for some in (gas_sensors, conditions)]
        measured = _measure(run, *names)
        if np.isnan(measured.features).all():
            skipped["no feature could be computed"] += 1
        elif learning.lacks_response(measured.flags, run.label in blanks):
            skipped["no response"] += 1
        else:
            usable.append(measured)
    arrays = [(_whatever_the_order(each.names), each.run.features_per_sensor) for each in usable]
    commonest = mode(arrays) if arrays else None
    same = [each for each, array in zip(usable, arrays, strict=True) if array == commonest]
    skipped["other sensors than most runs have"] = len(usable) - len(same)
    notes = [f"Runs not used ({reason}): {count}." for reason, count in skipped.items() if count]
    if skipped["no response"]:
        notes.append("If a class gives no response, as clean air does, name it with --blank.")
    return same, notes


def _measure(run: ImportedRun, names: tuple[str, ...], condition_names: tuple[str, ...]) -> _Measured:
    features, levels, curves = run.features, run.conditions, run.curves if isinstance(run, StoredRun) else None
    if run.recording is not None:
        found, test_s = extract(run.recording), run.recording.during(Phase.TEST).duration
        features, levels = found.values, found.conditions
        curves = Curves(found.flags, test_s, partial(fingerprint, run.recording, features=found))
    by_name = {} if levels is None else dict(zip(condition_names, levels.tolist(), strict=True))
    return _Measured(run, names, np.empty(0) if features is None else features, by_name, curves)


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


@lru_cache
def _whatever_the_order(names: tuple[str, ...]) -> frozenset[tuple[str, int]]:
    return frozenset(Counter(name.casefold() for name in names).items())


def _in_order(order: tuple[str, ...], names: tuple[str, ...], row: NDArray[Any]) -> NDArray[Any]:
    if names == order:
        return row
    own, wanted = (np.argsort([name.casefold() for name in listed], kind="stable") for listed in (names, order))
    return row.reshape(len(names), -1)[own[np.argsort(wanted)]].ravel()


def _instant(time: datetime | None) -> datetime:
    """A time without a zone is taken for UTC, so that it can be compared with any other."""
    time = time or datetime.min
    return time if time.tzinfo else time.replace(tzinfo=UTC)
