"""The questions that a lab asks of its runs: how good is each method, and how should we calibrate?"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from enose_daemon.drift import DEFAULT_METHOD, left_out
from enose_daemon.evaluation.replay import SCENARIOS, UNCALIBRATED, Rules, references_in, replay, settings
from enose_daemon.evaluation.report import Panel, Progress, Report, Table, side_by_side
from enose_daemon.evaluation.runs import Runs
from enose_daemon.evaluation.scores import Answers, balanced_accuracy

COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 20)
# Percentage points that are not worth more reference runs.
NEAR_BEST = 1.0
DESCRIBED = {
    "lifetime": "trained on the first batch, then living through the others",
    "next-batch": "trained on each batch, then serving the next",
    "jump": "trained on the first batch, then serving each other with nothing between",
}


def replay_study(
    batches: Sequence[Runs], methods: Sequence[str], rules: Rules, seeds: Sequence[int], progress: Progress
) -> Report:
    found: dict[str, dict[str, list[Answers]]] = {method: {} for method in methods}
    steps = len(batches) - 1
    for turn, (method, seed) in enumerate(product(methods, seeds)):
        progress(turn * steps, len(methods) * len(seeds) * steps, method)
        for done, (batch, answers) in enumerate(replay(method, batches, rules, seed), 1):
            found[method].setdefault(batch.name, []).append(answers)
            progress(turn * steps + done, len(methods) * len(seeds) * steps, method)
    _require_scores(len(found[methods[0]]))
    report = side_by_side(
        f"{'Test, then train' if rules.teach else 'Replay'}: {DESCRIBED[rules.scenario]}", "batch", found
    )
    report.notes += _told(batches, rules, seeds)
    if UNCALIBRATED in methods:
        report.notes.append(f"{UNCALIBRATED} is {DEFAULT_METHOD} left as it was trained.")
    return report


def left_out_study(runs: Runs, methods: Sequence[str], by_group: bool, progress: Progress) -> Report:
    groups = runs.groups if by_group else np.full(len(runs), None)
    members: dict[str, list[int]] = {}
    for row, group in enumerate(groups):
        members.setdefault(f"run {row + 1}" if group is None else group, []).append(row)
    found = {}
    for done, method in enumerate(methods):
        progress(done, len(methods), method)
        given = left_out(runs.features(), runs.labels, groups, **runs.columns, **settings(method))
        found[method] = {
            part: [Answers(runs.labels[rows], given[rows], np.zeros(len(rows), dtype=bool))]
            for part, rows in members.items()
        }
    unit = "group" if by_group else "run"
    report = side_by_side(f"Each {unit} answered by a model trained without it", unit, found, in_time=False)
    report.notes.append("Nothing is calibrated here, so this shows how well the classes separate, and not drift.")
    single = [label for label in runs.classes if len(set(groups[runs.labels == label])) == 1]
    if by_group and single:
        report.notes.append(f"Classes with only one group have their runs left out singly: {', '.join(single)}.")
    return report


def references_study(
    batches: Sequence[Runs],
    methods: Sequence[str],
    candidates: Sequence[str],
    rules: Rules,
    seeds: Sequence[int],
    progress: Progress,
) -> Report:
    """Each candidate as the reference class, then the first method's best one with more and more runs."""
    known: dict[tuple[str, str, int], float] = {}

    def score(method: str, label: str, count: int) -> float:
        if (method, label, count) not in known:
            progress(len(known), len(methods) * (len(candidates) + len(COUNTS)), f"{method}, {count} of {label}")
            own = replace(rules, reference=label, references=count)
            served = [answers for seed in seeds for _, answers in replay(method, batches, own, seed)]
            _require_scores(len(served))
            known[method, label, count] = float(np.mean([balanced_accuracy(one.truth, one.given) for one in served]))
        return known[method, label, count]

    by_class = [[label, *(score(method, label, rules.references) for method in methods)] for label in candidates]
    best = max(candidates, key=lambda label: score(methods[0], label, rules.references))
    supply = max(references_in(batch, best) for batch in batches[1:])
    counts = [count for count in COUNTS if count <= supply]
    curves = {method: [score(method, best, count) for count in counts] for method in methods}
    enough = next(n for n in counts if score(methods[0], best, n) >= max(curves[methods[0]]) - NEAR_BEST)
    return Report(
        f"Choosing the reference: {DESCRIBED[rules.scenario]}",
        {
            "advice": {"reference": best, "references": enough},
            "scores": [
                {"method": method, "reference": label, "references": count, "balanced_accuracy": value}
                for (method, label, count), value in known.items()
            ],
        },
        [
            Table(f"Balanced accuracy % with up to {rules.references} runs of", ["class", *methods], by_class),
            Table(
                f"Balanced accuracy % with up to n runs of {best}",
                ["n", *methods],
                [list(row) for row in zip(counts, *curves.values(), strict=True)],
            ),
        ],
        {"accuracy-against-n": [Panel(f"reference: {best}", "reference runs a batch", counts, dict(curves))]},
        [
            f"For {methods[0]}, calibrate with {enough} of class {best}: the fewest runs within {NEAR_BEST:g} point of"
            " the best. This was chosen on the runs that it is scored on, so expect a little less later."
        ],
    )


def _require_scores(count: int) -> None:
    if not count:
        raise ValueError("No run is left to score after training and calibrating. Add labelled runs to later batches.")


def _told(batches: Sequence[Runs], rules: Rules, seeds: Sequence[int]) -> list[str]:
    """What the models were told, and what was not scored."""
    notes = ["Every run's label was revealed after it had been answered."] if rules.teach else []
    if rules.reference is not None:
        used = {batch.name: min(rules.references, references_in(batch, rules.reference)) for batch in batches[1:]}
        notes.append(
            f"Each batch began with {rules.references} runs of class {rules.reference}"
            f"{' and of every other class' if rules.all_classes else ''}, which are not scored."
            f" Counts add up all draws of those runs ({len(seeds)})."
        )
        if short := [f"{name} ({count})" for name, count in used.items() if count < rules.references]:
            notes.append(f"Batches that could spare fewer: {', '.join(short)}.")
    if rules.questions and not rules.teach:
        notes.append(f"A model could ask for {rules.questions} labels a batch, each after its answer.")
    if rules.change_array:
        old, new = (",".join(str(sensor + 1) for sensor in sensors) for sensors in rules.change_array)
        notes.append(f"Trained on sensors {old}, then served on sensors {new}.")
    lives = SCENARIOS[rules.scenario](batches)
    if untaught := sum(np.sum(~np.isin(batch.labels, first.classes)) for first, *later in lives for batch in later):
        notes.append(f"Runs not scored, since their class was not in training: {untaught}.")
    if rules.most_runs and any(len(batch) > rules.most_runs for batch in batches[1:]):
        notes.append(f"About {rules.most_runs} runs of a larger batch were drawn to be scored.")
    return notes
