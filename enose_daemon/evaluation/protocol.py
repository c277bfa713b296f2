"""The one-class paper's protocol, which searches for the weights that do best on the test set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from enose_daemon.drift.method import Floats
from enose_daemon.drift.published import METHODS, NoMinimumError, linear
from enose_daemon.drift.published.transfer import MAX_REFERENCES, Transfer
from enose_daemon.evaluation.replay import SCENARIOS
from enose_daemon.evaluation.report import Panel, Progress, Report, Table
from enose_daemon.evaluation.runs import Runs

GRID = tuple(10.0**power for power in range(-4, 5))
TUNABLE = {name: method for name, method in METHODS.items() if issubclass(method, Transfer)}
# The paper's Setting 2 and Setting 1.
SETTINGS = {"jump": "first batch → each later one", "next-batch": "each batch → the next"}
ROWS = {
    "best_for_each_test_set": "best weights for each test set",
    "reference_recognised": "reference class recognised at those",
    "best_single": "best single set of weights",
    "median": "median weights",
    "default": "our default weights",
}
Lambdas = tuple[float, ...]


class Trial:
    """A method trained on one batch and tested on another, as often as wanted."""

    def __init__(self, method: type[Transfer], source: Runs, target: Runs, reference: str, seed: int) -> None:
        classes, labels = np.unique(source.labels, return_inverse=True)
        self.model = method(source.features_per_sensor)
        self.model.fit(source.x, labels)
        self.default, self.x, self.z = self.model.lambdas, target.x, self.model.features(target.x)
        # A class that the source lacks counts as wrong, as the paper's figures imply.
        self.truth = np.where(np.isin(target.labels, classes), np.searchsorted(classes, target.labels), -1)
        self.reference = int(np.searchsorted(classes, reference))
        self.drawn = np.random.default_rng(seed).permutation(len(target))

    def scores(self, count: int, all_classes: bool, settings: Sequence[Lambdas]) -> Floats:
        """For each set of weights, the percent right without the reference class, and on it. NaN: no minimum."""
        own = self.truth == self.reference
        self.model.reweigh(self.default)
        self.model.calibrate(self.x[self.drawn[own[self.drawn]][:count]], self.reference)
        tested = ~own
        if all_classes:
            others = [self.drawn[self.truth[self.drawn] == label] for label in np.unique(self.truth[tested])]
            told = np.concatenate([rows[: min(count, len(rows) // 2)] for rows in others])
            if len(told := told[self.truth[told] >= 0]):
                self.model.confirm(self.x[told], self.truth[told])
            tested[told] = False
        found = np.full((len(settings), 2), np.nan)
        for row, lambdas in zip(found, settings, strict=True):
            try:
                self.model.reweigh(lambdas)
            except NoMinimumError:
                continue
            right = linear.scores(self.z, self.model.weights).argmax(axis=1) == self.truth
            row[:] = 100 * right[tested].mean(), 100 * right[own].mean()
        return found


@dataclass(frozen=True)
class Search:
    """`tries` sets of weights are drawn from the grid. `references` is the paper's n."""

    reference: str
    references: int
    all_classes: bool
    tries: int
    seed: int

    def trials(self, name: str, batches: Sequence[Runs], scenario: str) -> Iterator[Trial]:
        for source, target in self.pairs(batches, scenario):
            yield Trial(TUNABLE[name], source, target, self.reference, self.seed)

    def pairs(self, batches: Sequence[Runs], scenario: str) -> list[Sequence[Runs]]:
        return [
            pair
            for pair in SCENARIOS[scenario](batches)
            if all(self.reference in batch.classes and len(batch.classes) > 1 for batch in pair)
        ]

    def weights(self, name: str) -> list[Lambdas]:
        shape = (len(GRID),) * len(TUNABLE[name].LAMBDAS)
        size = int(np.prod(shape))
        chosen = np.random.default_rng(self.seed).choice(size, min(self.tries, size), replace=False)
        return [tuple(GRID[index] for index in np.unravel_index(flat, shape)) for flat in chosen]


def paper_study(batches: Sequence[Runs], methods: Sequence[str], search: Search, progress: Progress) -> Report:
    if others := [name for name in methods if name not in TUNABLE]:
        raise ValueError(f"The paper's protocol is for {', '.join(TUNABLE)}. Leave out {', '.join(others)}.")
    if search.references > MAX_REFERENCES:
        raise ValueError(f"These methods keep at most {MAX_REFERENCES} reference runs. Lower --references.")
    scenarios = [scenario for scenario in SETTINGS if search.pairs(batches, scenario)]
    if not scenarios:
        raise ValueError(f"No two batches both have class {search.reference} and another. Choose another --reference.")
    report = Report("The paper's protocol: TUNED ON THE TEST SET, so not what a lab will get", {"results": []})
    for turn, scenario in enumerate(scenarios):
        found = {}
        for done, name in enumerate(methods, turn * len(methods)):
            progress(done, len(scenarios) * len(methods), f"{name}, {scenario}")
            found[name] = _tune(name, batches, scenario, search)
        report.data["results"] += found.values()
        _show(report, SETTINGS[scenario], found)
    report.notes.append(
        f"Up to {search.tries} sets of weights from 1e-4 to 1e4, with up to {search.references} runs of class"
        f" {search.reference}{' and of every other class' if search.all_classes else ''}. Figures are plain accuracy"
        " without that class. Weights whose loss has no minimum for some test set have no single score."
        " The protocol gives no answer a status."
    )
    return report


def _tune(name: str, batches: Sequence[Runs], scenario: str, search: Search) -> dict[str, Any]:
    """The default weights come last among those tried, so that there is always a set with a minimum."""
    trials, tried, n = list(search.trials(name, batches, scenario)), search.weights(name), search.references
    scores = np.array([trial.scores(n, search.all_classes, [*tried, trial.default]) for trial in trials])
    best = scores[np.arange(len(trials)), np.nanargmax(scores[:, :, 0], axis=1)]
    single = scores[:, :, 0].mean(axis=0)
    lambdas = [*tried, trials[0].default][int(np.nanargmax(single))]

    def mean(count: int, settings: Sequence[Lambdas]) -> list[float | None]:
        values = np.mean([trial.scores(count, search.all_classes, settings)[:, 0] for trial in trials], axis=0)
        return [None if np.isnan(value) else float(value) for value in values]

    counts = sorted({min(count, n) for count in (1, *range(2, 21, 2), n)})
    return {
        "method": name,
        "scenario": scenario,
        "best_for_each_test_set": float(best[:, 0].mean()),
        "reference_recognised": float(best[:, 1].mean()),
        "best_single": float(np.nanmax(single)),
        "median": float(np.nanmedian(single)),
        "default": float(single[-1]),
        "best_lambdas": lambdas,
        "without_minimum": int(np.isnan(single).sum()),
        "pairs": [f"{source.name} → {target.name}" for source, target in search.pairs(batches, scenario)],
        "best_by_pair": best[:, 0].tolist(),
        "sensitivity": [
            {
                "weight": weight,
                "values": GRID,
                "accuracy": mean(n, [(*lambdas[:place], value, *lambdas[place + 1 :]) for value in GRID]),
            }
            for place, weight in enumerate(TUNABLE[name].LAMBDAS)
        ],
        "against_n": {"n": counts, "accuracy": [mean(count, [lambdas])[0] for count in counts]},
    }


def _show(report: Report, setting: str, found: dict[str, dict[str, Any]]) -> None:
    first, y_name = next(iter(found.values())), "accuracy without the reference class (%)"
    rows = [[text, *(result[key] for result in found.values())] for key, text in ROWS.items()]
    rows += [
        [f"best for {pair}", *(result["best_by_pair"][place] for result in found.values())]
        for place, pair in enumerate(first["pairs"])
    ]
    report.tables.append(Table(f"Accuracy %, {setting}", ["", *found], rows))
    curves = {name: result["against_n"]["accuracy"] for name, result in found.items()}
    panel = Panel(setting, "transfer runs, n", first["against_n"]["n"], curves, y_name)
    report.charts.setdefault("accuracy-against-n", []).append(panel)
    for name, result in found.items():
        curves = {line["weight"]: line["accuracy"] for line in result["sensitivity"]}
        panel = Panel(f"{name}: {setting}", "one weight, the others at their best", GRID, curves, y_name, True)
        report.charts.setdefault("sensitivity", []).append(panel)
