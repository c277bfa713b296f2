"""Which runs may teach a model, which answers a run's flags put in doubt, and when to ask for a label.

The daemon and `enose evaluate` both follow these rules, so that a study gives what the daemon would.
"""

from collections.abc import Collection, Sequence

import numpy as np

from enose_daemon.drift import DriftClassifier
from enose_daemon.features import Flag, Floats
from enose_daemon.wording import listed

# A run with more than this share of its sensors dead, at a rail or unsettled is of no use.
MOST_FAULTY = 0.5
# Baselines that differ by less than this share are the same, however little they scatter.
SAME_BASELINE = 0.005
FAILED = ("dead", "rail")
NO_RESPONSE = "it shows no response, as an empty vial or a missed prompt would"

Matrix = np.ma.MaskedArray[tuple[int, ...], np.dtype[np.float64]]


def flagged(flags: Sequence[Flag], *kinds: str) -> list[int]:
    """The sensors that have a flag of one of these kinds."""
    return [flag.sensor for flag in flags if flag.kind in kinds and flag.sensor is not None]


def masked(rows: Sequence[Floats] | Floats) -> Matrix:
    values = np.array(rows, dtype=float)
    return np.ma.MaskedArray(values, np.isnan(values))


def settled(row: Floats, flags: Sequence[Flag], sensors: int) -> Floats:
    """A run as a model may learn it: with NaN for each sensor that had not settled."""
    if unsettled := flagged(flags, "unsettled"):
        by_sensor = row.reshape(sensors, -1).copy()
        by_sensor[unsettled] = np.nan
        return by_sensor.ravel()
    return row


def lacks_response(flags: Sequence[Flag], blank: bool) -> bool:
    """`blank` says that the run's class gives no response, so that none is expected."""
    return Flag("no-response") in flags and not blank


def is_the_blank(label: str | None, blanks: Collection[str], calibration_due: bool) -> bool:
    """Whether a run with no response that was given this label is `ok`: its class is the only one that gives none.

    Such a run's fingerprint is all noise, so its distance from the class is no reason for doubt.
    """
    return set(blanks) == {label} and not calibration_due


def unfit(features: Floats, flags: Sequence[Flag], blank: bool = False) -> str | None:
    """Why a labelled run must not teach, if so."""
    if Flag("sparse") in flags:
        return "too many of its frames were lost"
    unsettled = len(flagged(flags, "unsettled"))
    if unsettled + np.count_nonzero(np.isnan(features)) > MOST_FAULTY * len(features):
        return "its sensors were still warming up" if unsettled else "most of its sensors were dead or at a rail"
    return NO_RESPONSE if lacks_response(flags, blank) else None


def sample_teaches(features: Floats, flags: Sequence[Flag]) -> bool:
    """Whether a run that nobody labelled may teach."""
    return not flagged(flags, "unsettled") and unfit(features, flags) is None


def doubt(flags: Sequence[Flag], names: Sequence[str], blank: bool = False) -> str | None:
    """Why a run's answer cannot be `ok`, whatever the model says. `blank` says that the answer is a blank."""
    if unsettled := flagged(flags, "unsettled"):
        return warming_up([names[index] for index in unsettled])
    if Flag("sparse") in flags:
        return "Too many of its frames were lost. Measure it again."
    if lacks_response(flags, blank):
        return "No sensor responded: the vial may be empty, or the sample was not put in. Measure it again."
    return None


def warming_up(names: Sequence[str]) -> str:
    return f"Warming up: {listed(names)} had not settled when the baseline's time ran out."


def question_value(classifier: DriftClassifier, x: Matrix) -> float | None:
    """What the label of this one sample is worth, or None if it is not worth asking. Call it before observing."""
    return float(classifier.question_value(x)[0]) if classifier.needs_label(x)[0] else None


def baselines_agree(earlier: Floats, later: Floats) -> bool:
    """Whether R0, with a row for each run, has stayed within its own scatter on the typical sensor."""
    with np.errstate(divide="ignore", invalid="ignore"):
        before, after = (np.ma.masked_invalid(np.log(np.abs(rows))) for rows in (earlier, later))
    moved, scatter = np.abs(after.mean(axis=0) - before.mean(axis=0)).compressed(), before.std(axis=0).compressed()
    return bool(len(moved) and np.median(moved) <= max(SAME_BASELINE, 2 * float(np.median(scatter))))
