"""How far the statuses, the guard and "calibration due" can be trusted, on the public data sets in $ENOSE_DATA.

python -m benchmarks.trust
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections.abc import Iterable, Sequence
from copy import deepcopy
from itertools import pairwise

import numpy as np

from benchmarks.accuracy import GASES, SCENARIOS, TEA, beverages, gas, recorded
from enose_daemon.drift import DEFAULT_METHOD, DriftClassifier, left_out
from enose_daemon.evaluation import Answers, Runs, balanced_accuracy

ALCOHOLIC = ("beer", "liquor", "wine")
WITHIN_RUNS, COSTLY_POINTS, SERVED_RUNS = 20, 10, 400


def trained(runs: Runs) -> DriftClassifier:
    return DriftClassifier(runs.features_per_sensor).fit(runs.features(), runs.labels)


def statuses(served: Iterable[Answers]) -> tuple[float, float]:
    """The share of runs that are "ok", and the share of those that are right."""
    truth, given, ok = Answers.joined(list(served))
    return float(ok.mean()), float(np.mean(truth[ok] == given[ok]))


def guard(steps: Iterable[Sequence[Runs]], references: Sequence[str], wrong: Sequence[str], count: int) -> list[float]:
    """The share of true calibrations that pass, and of those with a wrong bottle that are refused."""
    rng, passed, refused = np.random.default_rng(0), [], []
    for before, after in steps:
        model = trained(before)
        for reference in references:
            for bottle in [reference] * 10 + [label for label in wrong if label != reference] * 2:
                rows = rng.permutation(np.flatnonzero(after.labels == bottle))[:count]
                if len(rows) == count:
                    verdict = model.check_calibration(after.features(rows), reference)
                    passed += [verdict.passed] * (bottle == reference)
                    refused += [not verdict.passed] * (bottle != reference)
    return [float(np.mean(passed)), float(np.mean(refused))]


def untaught(batch: Runs) -> list[list[float]]:
    """For each class left out of training: its share that is not "ok", and the known runs' share that is "unknown"."""
    rng, shares = np.random.default_rng(0), []
    for label in batch.classes:
        others = rng.permutation(np.flatnonzero(batch.labels != label))
        taught, known = np.split(others, [len(others) * 2 // 3])
        model = trained(batch[taught])
        strangers = [answer.status != "ok" for answer in model.assess(batch.features(batch.labels == label))]
        unknown = [answer.status == "unknown" for answer in model.assess(batch.features(known))]
        shares.append([float(np.mean(strangers)), float(np.mean(unknown))])
    return shares


def alarms(model: DriftClassifier, runs: Runs) -> int:
    """How often calibration falls due while the model observes these runs."""
    due = [model.observe(runs.features(slice(row, row + 1))).drift().due for row in range(len(runs))]
    return sum(now and not before for before, now in pairwise([False, *due]))


def calibration_due(references: Sequence[str], retrain: bool) -> tuple[list[bool], int, int]:
    """Whether each costly change to a later batch is noticed in time; the false alarms, and the runs they came in.

    The model is trained on half of each batch, or else on half of the first only, and calibrated in each.
    """
    rng, batches, noticed, false, observed = np.random.default_rng(0), gas(), [], 0, 0
    for reference in references:
        for number, batch in enumerate(batches[:-1]):
            rows = rng.permutation(len(batch))
            if retrain or not number:
                model, rows = trained(batch[rows[::2]]), rows[1::2]
            drawn = rows[batch.labels[rows] == reference][:8]
            model.calibrate(batch.features(drawn), reference)
            served = batch[rows[~np.isin(rows, drawn)][:SERVED_RUNS]]
            false, observed = false + alarms(model, served), observed + len(served)
            for later in batches[number + 1 : None if retrain else number + 2]:
                coming = later[rng.permutation(np.flatnonzero(np.isin(later.labels, model.classes_)))[:SERVED_RUNS]]
                now, then = (
                    balanced_accuracy(runs.labels, model.predict(runs.features())) for runs in (served, coming)
                )
                # An alarm that is already on says nothing about the change.
                if now - then >= COSTLY_POINTS and not model.drift().due:
                    noticed.append(alarms(deepcopy(model), coming[np.arange(WITHIN_RUNS)]) > 0)
    return noticed, false, observed


def recognised(runs: Runs, by_group: bool) -> int:
    return int(np.sum(left_out(runs.features(), runs.labels, runs.groups if by_group else None) == runs.labels))


def main() -> None:
    for scenario in ("lifetime", "lifetime-in-order", "jump", "beverages-july-august", "swapped-sensors"):
        ok, right = statuses(SCENARIOS[scenario](DEFAULT_METHOD, 0))
        print(f'{scenario}: {ok:.1%} of runs are "ok", and {right:.1%} of those are right', flush=True)
    every_gas, first = gas()[0].classes, gas()[0]
    for name, (passed, refused) in {
        "next-batch": guard(pairwise(gas()), GASES, every_gas, 8),
        "jump": guard([(first, later) for later in gas()[1:]], GASES, every_gas, 8),
        "beverages-july-august": guard([beverages()[1:]], [TEA] * 10, ALCOHOLIC, 4),
    }.items():
        print(f"guard, {name}: {passed:.1%} of true calibrations pass, {refused:.1%} of wrong ones are refused")
    for name, batches in {"gas batch 1": [first], "every gas batch": gas(), "beverages": beverages()[1:]}.items():
        shares = np.vstack([untaught(batch) for batch in batches])
        caught, unknown = shares.mean(axis=0)
        print(
            f'untaught, {name}: {caught:.1%} not "ok" (worst {shares[:, 0].min():.0%}); known "unknown" {unknown:.1%}'
        )
    for name, retrain in {"trained on each batch": True, "lifetime": False}.items():
        noticed, false, runs = calibration_due(GASES, retrain)
        print(f"due, {name}: {sum(noticed)} of {len(noticed)} changes noticed; {false} false alarms in {runs} runs")
    for name, runs in {
        "wine": recorded("wine"),
        "four-drinks": recorded("four-drinks"),
        "July": beverages()[1],
    }.items():
        print(f"left out, {name}: {recognised(runs, by_group=name == 'wine')} of {len(runs)} right")


if __name__ == "__main__":
    main()
