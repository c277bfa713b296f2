"""One result for the replicates of a sample. It is "ok" only if every replicate is, and they agree.

The functions take anything with the attributes of the results that they return, so stored results serve too.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from enose_daemon.analysis.results import ConformityResult, IdentityResult, QuantityResult
from enose_daemon.drift import DriftError, Status


def combine_identity(results: Sequence[Any]) -> IdentityResult:
    """The commonest label, with the confidence of its least sure replicate times the share that gave it."""
    status, reason = _status(results)
    votes = Counter(result.label for result in results)
    label, count = votes.most_common(1)[0]
    if len(votes) > 1 and status != "unknown":
        status, reason = "uncertain", f"The replicates disagree: {', '.join(map(str, votes))}."
    confidence = min(result.confidence for result in results if result.label == label) * count / len(results)
    return IdentityResult(label, confidence, status, reason)


def combine_conformity(results: Sequence[Any]) -> ConformityResult:
    """The verdict that all share, with the distance and limit of the replicate that comes off worst."""
    status, reason = _status(results)
    verdicts = Counter(result.verdict for result in results)
    if verdicts["pass"] and verdicts["fail"]:
        status, reason = "uncertain", f"The replicates disagree: {verdicts['pass']} passed, {verdicts['fail']} failed."
    measured = [result for result in results if result.distance is not None]
    measured.sort(key=lambda result: result.distance / result.limit, reverse=True)
    distance, limit = (measured[0].distance, measured[0].limit) if measured else (None, None)
    sensors = list(dict.fromkeys(sensor for result in measured for sensor in result.sensors))
    return ConformityResult(results[0].verdict if status == "ok" else None, status, reason, distance, limit, sensors)


def combine_quantity(results: Sequence[Any]) -> QuantityResult:
    """The mean amount and the mean interval: replicates share the calibration's error, so it does not narrow.

    They disagree if no amount lies in all their intervals, and the interval then spans them all.
    """
    status, reason = _status(results)
    measured = [(result.amount, result.low, result.high) for result in results if result.amount is not None]
    if not measured:
        return QuantityResult(None, None, None, status, reason)
    amounts, lows, highs = zip(*measured, strict=True)
    if max(lows) > min(highs):
        reason = f"The replicates disagree: {min(amounts):.3g} to {max(amounts):.3g}."
        return QuantityResult(fmean(amounts), min(lows), max(highs), "uncertain", reason)
    return QuantityResult(fmean(amounts), fmean(lows), fmean(highs), status, reason)


def _status(results: Sequence[Any]) -> tuple[Status, str]:
    if not results:
        raise DriftError("There are no replicates to combine.")
    if len(results) == 1 and results[0].status != "ok" and results[0].reason:
        return results[0].status, results[0].reason
    for number, result in enumerate(results, 1):
        if result.status != "ok":
            reason = f"Replicate {number} of {len(results)} is {result.status}. {result.reason or ''}".strip()
            return "unknown" if all(each.status == "unknown" for each in results) else "uncertain", reason
    return "ok", ""
