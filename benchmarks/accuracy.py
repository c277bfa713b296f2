"""Balanced accuracy under drift on the public data sets in $ENOSE_DATA, for each method and each part of ours.

python -m benchmarks.accuracy [--methods tracking,odcm | --parts] [--seeds N] [SCENARIO ...]

Each cell is the accuracy / the share of runs that were "ok" / the share that were "ok" and wrong, in percent.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from enose_daemon import files
from enose_daemon.drift import DEFAULT_METHOD, METHOD_NAMES, DriftError
from enose_daemon.drift.period import Parts
from enose_daemon.evaluation import UNCALIBRATED, Answers, Rules, Runs, balanced_accuracy, in_batches, labelled, replay

# Gas 6 is missing from three batches, so it cannot be the reference.
GASES, TEA = ("1", "2", "3", "4", "5"), "pu'erh tea"
# Of a gas sensor's eight published columns, the first five are known when the test phase ends.
PUBLISHED_COLUMNS, COLUMNS = 8, 5
# Every calibration is made, so that each method gets the same runs whatever the guard says.
GAS = Rules(references=8, shuffle=True, most_runs=200, force=True)
BEVERAGES = Rules(references=4, shuffle=True, force=True)


@cache
def recorded(name: str, features_per_sensor: int | None = None) -> Runs:
    options = files.ReadOptions(features_per_sensor=features_per_sensor)
    return labelled(list(files.read([Path(os.environ["ENOSE_DATA"], name)], options)))[0]


@cache
def gas() -> list[Runs]:
    batches = in_batches(recorded("gas-drift", PUBLISHED_COLUMNS), "group")[0]
    early = np.arange(batches[0].x.shape[1]) % PUBLISHED_COLUMNS < COLUMNS
    return [Runs.of(batch.name, batch.x.compress(early, axis=1), batch.labels, COLUMNS) for batch in batches]


def beverages() -> list[Runs]:
    """May, July and August."""
    return in_batches(recorded("beverages"), "group")[0]


def lived(
    batches: Sequence[Runs], rules: Rules, references: Sequence[str], method: str, seed: int
) -> Iterator[Answers]:
    for number, reference in enumerate(references):
        for _, answers in replay(method, batches, replace(rules, reference=reference), 100 * seed + number):
            yield answers


def on_gas(method: str, seed: int, order: int = 1, **rules: object) -> Iterator[Answers]:
    return lived(gas()[::order], replace(GAS, **rules), GASES, method, seed)


def on_beverages(days: slice, method: str, seed: int) -> Iterator[Answers]:
    return lived(beverages()[days], BEVERAGES, [TEA] * 10, method, seed)


def on_changed(old: Sequence[int], new: Sequence[int]) -> Callable[[str, int], Iterator[Answers]]:
    return partial(on_gas, scenario="next-batch", change_array=(list(old), list(new)))


SCENARIOS: dict[str, Callable[[str, int], Iterator[Answers]]] = {
    "lifetime": on_gas,
    "lifetime-in-order": partial(on_gas, shuffle=False),
    "lifetime-3-references": partial(on_gas, references=3),
    "lifetime-12-questions": partial(on_gas, questions=12),
    "lifetime-every-run": partial(on_gas, shuffle=False, most_runs=None),
    "lifetime-backwards": partial(on_gas, order=-1),
    "next-batch": partial(on_gas, scenario="next-batch"),
    "jump": partial(on_gas, scenario="jump"),
    "jump-backwards": partial(on_gas, order=-1, scenario="jump"),
    "beverages-july-august": partial(on_beverages, slice(1, None)),
    "beverages-august-july": partial(on_beverages, slice(2, 0, -1)),
    "beverages-from-may": partial(on_beverages, slice(None)),
    "dead-sensors": on_changed(range(16), range(2, 14)),
    "swapped-sensors": on_changed(range(8), range(4, 16)),
    "new-array": on_changed(range(8), [14, 9, 12, 10, 15, 11]),
    "new-array-other-models": on_changed([0, 1, 4, 5, 8, 9, 12, 13], [15, 2, 6, 11, 7]),
}


def score(scenario: str, method: str = DEFAULT_METHOD, seeds: int = 1) -> tuple[float, float, float]:
    """In percent: the balanced accuracy, the runs that were "ok", and the runs that were "ok" and wrong."""
    served = [answers for seed in range(seeds) for answers in SCENARIOS[scenario](method, seed)]
    truth, given, ok = Answers.joined(served)
    accuracy = np.mean([balanced_accuracy(answers.truth, answers.given) for answers in served])
    return float(accuracy), 100 * float(ok.mean()), 100 * float(np.mean(ok & (truth != given)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--methods", default=",".join([*METHOD_NAMES, UNCALIBRATED]))
    parser.add_argument("--parts", action="store_true", help="the default method, with each part off in turn")
    parser.add_argument("--seeds", type=int, default=1)
    asked = parser.parse_args()
    if "ENOSE_DATA" not in os.environ or not set(asked.scenarios) <= set(SCENARIOS):
        parser.error("set ENOSE_DATA (see docs/accuracy.md), and name only the scenarios that --help lists")
    parts = [DEFAULT_METHOD, *(f"{DEFAULT_METHOD}:no-{part}" for part in Parts._fields)]
    methods = parts if asked.parts else asked.methods.split(",")
    print("| Scenario |", " | ".join(methods), "|\n|" + "---|" * (len(methods) + 1))
    for scenario in asked.scenarios or SCENARIOS:
        cells = []
        for method in methods:
            try:
                cells.append("{:.1f} / {:.0f} / {:.1f}".format(*score(scenario, method, asked.seeds)))
            except DriftError:
                cells.append("refused")
        print(f"| {scenario} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
