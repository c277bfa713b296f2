"""The questions that a lab asks of its runs: how good is each method, and how should we calibrate?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from enose_daemon.drift import DEFAULT_METHOD
from enose_daemon.drift.method import Ints
from enose_daemon.drift.validation import folds
from enose_daemon.evaluation.model import VARIANTS, Model
from enose_daemon.evaluation.replay import SCENARIOS, Rules, references_in, replay
from enose_daemon.evaluation.report import STATUS_HEADER, Panel, Progress, Report, Scored, Table, side_by_side
from enose_daemon.evaluation.runs import Runs
from enose_daemon.evaluation.scores import Answers, balanced_accuracies, balanced_accuracy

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
    calibrations: dict[str, Counter[str]] = {method: Counter() for method in methods}
    steps = len(batches) - 1
    for turn, (method, seed) in enumerate(product(methods, seeds)):
        progress(turn * steps, len(methods) * len(seeds) * steps, method)
        for done, (batch, answers) in enumerate(replay(method, batches, rules, seed, calibrations[method]), 1):
            found[method].setdefault(batch.name, []).append(answers)
            progress(turn * steps + done, len(methods) * len(seeds) * steps, method)
    report = side_by_side(
        f"{'Test, then train' if rules.teach else 'Replay'}: {DESCRIBED[rules.scenario]}",
        "batch",
        list(found[methods[0]]),
        {method: _over_batches(list(own.values())) for method, own in found.items()},
    )
    for method in report.data["methods"]:
        method["calibrations"] = dict(calibrations[method["method"]])
    report.notes += _told(batches, rules, seeds)
    if outcomes := calibrations[methods[0]]:
        report.notes.append(f"Calibrations of {methods[0]}: {', '.join(f'{n} {how}' for how, n in outcomes.items())}.")
    if outcomes["refused"]:
        report.notes.append("A refused calibration leaves the model as it was. With --force, it is made anyway.")
    report.notes += [f"{name} is {DEFAULT_METHOD} {VARIANTS[name]}." for name in methods if name in VARIANTS]
    return report


def _over_batches(batches: list[list[Answers]]) -> Scored:
    """From each batch's answers in each repeat. Batches count equally."""
    if not batches:
        raise ValueError("No run is left to score after training and calibrating. Add labelled runs to later batches.")
    by_batch = [float(np.mean([balanced_accuracy(one.truth, one.given) for one in repeats])) for repeats in batches]
    return Scored(Answers.joined([one for repeats in batches for one in repeats]), float(np.mean(by_batch)), by_batch)


def left_out_study(runs: Runs, methods: Sequence[str], by_group: bool, progress: Progress) -> Report:
    groups = runs.groups.tolist() if by_group else [None] * len(runs)
    parts: dict[str, int] = {}
    names = (f"run {row + 1}" if group is None else group for row, group in enumerate(groups))
    part = np.array([parts.setdefault(name, len(parts)) for name in names])
    fold, ungrouped = folds(runs.labels.tolist(), groups)
    found = {}
    for done, method in enumerate(methods):
        progress(done, len(methods), method)
        truth, given, _ = answers = _left_out(method, runs, fold)
        by_part = balanced_accuracies(truth, given, part).tolist()
        found[method] = Scored(answers, balanced_accuracy(truth, given), by_part)
    unit = "group" if by_group else "run"
    report = side_by_side(f"Each {unit} answered by a model trained without it", unit, list(parts), found)
    report.data["ungrouped"] = ungrouped
    report.notes.append("Nothing is calibrated here, so this shows how well the classes separate, and not drift.")
    if ungrouped:
        which = f"Runs of classes with only one group ({', '.join(ungrouped)})" if by_group else "Runs"
        report.notes.append(f"{which} were left out singly, which flatters if several are of one bottle or day.")
    return report


def _left_out(method: str, runs: Runs, fold: Ints) -> Answers:
    given, ok = runs.labels.copy(), np.zeros(len(runs), dtype=bool)
    for held in (fold == number for number in np.unique(fold)):
        training = runs[~held & runs.teaches]
        if len(training.classes) > 1:
            _, given[held], ok[held] = Model.trained(method, training).answer(runs[held])
        else:
            # There is no model of one class, so each of these runs is taken for that class, if there is one.
            given[held] = training.labels[0] if len(training) else ""
    return Answers(runs.labels, given, ok)


def references_study(
    batches: Sequence[Runs],
    methods: Sequence[str],
    candidates: Sequence[str],
    rules: Rules,
    seeds: Sequence[int],
    progress: Progress,
) -> Report:
    """Each candidate as the reference class, then the first method's best one with more and more runs."""
    known: dict[tuple[str, str, int], Scored] = {}

    def score(method: str, label: str, count: int) -> float:
        if (method, label, count) not in known:
            progress(len(known), len(methods) * (len(candidates) + len(COUNTS)), f"{method}, {count} of {label}")
            own = replace(rules, reference=label, references=count)
            served = [[answers] for seed in seeds for _, answers in replay(method, batches, own, seed)]
            known[method, label, count] = _over_batches(served)
        return known[method, label, count].balanced_accuracy

    def cells(label: str, count: int) -> list[float | None]:
        accuracies = [score(method, label, count) for method in methods]
        statuses = known[methods[0], label, count].answers.statuses()
        return [*accuracies, statuses["ok_percent"], statuses["wrong_ok_percent"]]

    header = [*methods, *(f"{methods[0]}: {name}" for name in STATUS_HEADER)]
    by_class = [[label, *cells(label, rules.references)] for label in candidates]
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
                {"method": method, "reference": label, "references": count, "balanced_accuracy": accuracy}
                | answers.statuses()
                for (method, label, count), (answers, accuracy, _) in known.items()
            ],
        },
        [
            Table(f"Balanced accuracy % with up to {rules.references} runs of", ["class", *header], by_class),
            Table(
                f"Balanced accuracy % with up to n runs of {best}",
                ["n", *header],
                [[count, *cells(best, count)] for count in counts],
            ),
        ],
        {"accuracy-against-n": [Panel(f"reference: {best}", "reference runs a batch", counts, dict(curves))]},
        [
            f"For {methods[0]}, calibrate with {enough} of class {best}: the fewest runs within {NEAR_BEST:g} point of"
            " the best. This was chosen on the runs that it is scored on, so expect a little less later."
        ],
    )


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
    if rules.one_product:
        notes.append("Each class was served alone, by a model of its own that saw no other samples.")
    if rules.change_array:
        old, new = (",".join(str(sensor + 1) for sensor in sensors) for sensors in rules.change_array)
        notes.append(f"Trained on sensors {old}, then served on sensors {new}.")
    lives = SCENARIOS[rules.scenario](batches)
    if untaught := sum(np.sum(~np.isin(batch.labels, first.classes)) for first, *later in lives for batch in later):
        notes.append(f"Runs not scored, since their class was not in training: {untaught}.")
    if rules.most_runs and any(len(batch) > rules.most_runs for batch in batches[1:]):
        notes.append(f"About {rules.most_runs} runs of a larger batch were drawn to be scored.")
    return notes
