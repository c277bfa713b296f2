"""Living through batches as a lab does: a run is answered before the model may learn from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from enose_daemon.drift import DEFAULT_METHOD, DriftClassifier
from enose_daemon.drift.method import Ints
from enose_daemon.evaluation.runs import Runs
from enose_daemon.evaluation.scores import Answers

# The default method, left as it was trained.
UNCALIBRATED = "uncalibrated"
# Runs answered between two chances to learn.
BLOCK = 5

SCENARIOS: dict[str, Callable[[Sequence[Runs]], list[Sequence[Runs]]]] = {
    "lifetime": lambda batches: [batches],
    "next-batch": lambda batches: [batches[k : k + 2] for k in range(len(batches) - 1)],
    "jump": lambda batches: [[batches[0], later] for later in batches[1:]],
}


@dataclass(frozen=True)
class Rules:
    """What the model is told in each batch after its first.

    It is calibrated on `references` runs of the class `reference`, and with `all_classes` is told as many of each
    other class. It may ask for `questions` labels. With `teach`, every label is revealed after the answer.
    With `change_array`, it is trained on the first list of sensors, numbered from 0, and then serves on the second.
    """

    reference: str | None = None
    references: int = 8
    all_classes: bool = False
    questions: int = 0
    teach: bool = False
    shuffle: bool = False
    most_runs: int | None = None
    scenario: str = "lifetime"
    change_array: tuple[Sequence[int], Sequence[int]] | None = None


def settings(method: str) -> dict[str, Any]:
    """DriftClassifier's arguments for a name such as `odcm`, or `fuzzy:no-select` with a part switched off."""
    name, *parts = method.split(":no-")
    return {part.replace("-", "_"): False for part in parts} | {
        "method": DEFAULT_METHOD if name == UNCALIBRATED else name
    }


def replay(method: str, batches: Sequence[Runs], rules: Rules, seed: int = 0) -> Iterator[tuple[Runs, Answers]]:
    """Each batch that has runs to score, and the answers. One seed gives every method the same runs."""
    for start, (training, *later) in enumerate(SCENARIOS[rules.scenario](batches)):
        if len(training.classes) < 2:
            continue
        model = DriftClassifier(**training.columns, **settings(method))
        if rules.change_array:
            old, new = rules.change_array
            model.fit(training.on_sensors(old).features(), training.labels)
            model.change_array([old.index(sensor) if sensor in old else None for sensor in new])
            later = [batch.on_sensors(new) for batch in later]
        else:
            model.fit(training.features(), training.labels)
        for number, batch in enumerate(later):
            rng = np.random.default_rng([seed, start + number])
            answers = serve(model, batch, rules, rng, learn=method != UNCALIBRATED)
            if len(answers.truth):
                yield batch, answers


def serve(model: DriftClassifier, batch: Runs, rules: Rules, rng: np.random.Generator, learn: bool = True) -> Answers:
    """Runs that the model is told in advance are not scored, nor are those of a class that it was never taught."""
    references, others, scored = _divide(batch, model.classes_.tolist(), rules, rng)
    if learn and len(references):
        model.calibrate(batch.features(references), rules.reference)
    if learn and len(others):
        model.confirm(batch.features(others), batch.labels[others])

    answers, questions, step = [], rules.questions, BLOCK if learn else len(batch)
    for start in range(0, len(scored), step):
        block = scored[start : start + step]
        x = batch.features(block)
        answers += model.assess(x)
        if not learn:
            continue
        told = np.full(len(block), rules.teach)
        if questions and not rules.teach:
            told[np.flatnonzero(model.needs_label(x))[:questions]] = True
            questions -= int(told.sum())
        if told.any():
            model.confirm(x[told], batch.labels[block[told]])
        if not told.all():
            model.observe(x[~told])
    given, ok = [answer.label for answer in answers], [answer.status == "ok" for answer in answers]
    return Answers(batch.labels[scored], np.array(given, dtype=str), np.array(ok, dtype=bool))


def references_in(batch: Runs, label: str) -> int:
    """How many runs can be references: those measured as such, or else half, so that the class is still scored."""
    purposes = batch.purposes[batch.labels == label]
    return int(np.count_nonzero(purposes == "reference")) or max(len(purposes) // 2, min(len(purposes), 1))


def _divide(batch: Runs, known: list[str], rules: Rules, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """The reference runs, the runs of other classes told in advance, and those to score."""
    drawn = rng.permutation(len(batch))
    drawn = drawn[np.argsort(batch.purposes[drawn] != "reference", kind="stable")]
    references, others, scored = drawn[:0], [drawn[:0]], []
    for label in known:
        own = drawn[batch.labels[drawn] == label]
        wanted = rules.references if rules.all_classes or label == rules.reference else 0
        told = min(wanted, references_in(batch, label))
        if label == rules.reference:
            references = own[:told]
        else:
            others.append(own[:told])
        # From the far end, so that the scored runs stay the same as the number of references changes.
        share = len(own) if rules.most_runs is None else -(-len(own) * rules.most_runs // len(batch))
        scored.append(own[told:][::-1][:share])
    in_order = np.sort(np.concatenate(scored))
    return references, np.concatenate(others), rng.permutation(in_order) if rules.shuffle else in_order
