"""Living through batches as a lab does, by the daemon's rules: a run is answered before the model learns from it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from enose_daemon.drift.method import Ints
from enose_daemon.evaluation.model import UNCALIBRATED, Model
from enose_daemon.evaluation.runs import Runs
from enose_daemon.evaluation.scores import Answers

# The model gets this many chances to learn in a batch: after each run, as in the daemon, unless there are more runs.
STEPS = 100
# While it may still ask questions, it answers at most this many runs between two chances.
BLOCK_WHILE_ASKING = 5

SCENARIOS: dict[str, Callable[[Sequence[Runs]], list[Sequence[Runs]]]] = {
    "lifetime": lambda batches: [batches],
    "next-batch": lambda batches: [batches[k : k + 2] for k in range(len(batches) - 1)],
    "jump": lambda batches: [[batches[0], later] for later in batches[1:]],
}


@dataclass(frozen=True)
class Rules:
    """What the model is told in each batch after its first.

    It is calibrated on `references` runs of the class `reference`, unless the guard refuses them and there is no
    `force`. With `all_classes` it is told as many of each other class. It may ask for `questions` labels. With
    `teach`, every label is revealed after the answer. With `one_product`, each class is served by a model of its own.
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
    force: bool = False
    one_product: bool = False


def replay(
    method: str, batches: Sequence[Runs], rules: Rules, seed: int = 0, calibrations: Counter[str] | None = None
) -> Iterator[tuple[Runs, Answers]]:
    """Each batch that has runs to score, and the answers. One seed gives every method the same runs.

    The guard's outcomes are counted in `calibrations`.
    """
    for start, (training, *later) in enumerate(SCENARIOS[rules.scenario](batches)):
        if len(training[training.teaches].classes) < 2:
            continue
        if rules.change_array:
            old, new = rules.change_array
            model = Model.trained(method, training.on_sensors(old))
            model.classifier.change_array([old.index(sensor) if sensor in old else None for sensor in new])
            later = [batch.on_sensors(new) for batch in later]
        else:
            model = Model.trained(method, training)
        models: dict[str | None, Model] = {None: model}
        if rules.one_product:
            models = {label: deepcopy(model) for label in model.classes}
        for number, batch in enumerate(later):
            served = []
            for product, own in models.items():
                rng = np.random.default_rng([seed, start + number])
                served.append(serve(own, batch, rules, rng, method != UNCALIBRATED, product))
            if len((answers := Answers.joined(served)).truth):
                yield batch, answers
        if calibrations is not None:
            calibrations.update(outcome for own in models.values() for outcome in own.calibrations)


def serve(
    model: Model, batch: Runs, rules: Rules, rng: np.random.Generator, learn: bool = True, product: str | None = None
) -> Answers:
    """Runs that the model is told in advance are not scored, nor are those of a class that it was never taught.

    With a `product`, the model sees no samples of other classes.
    """
    references, others, scored = _divide(batch, model.classes, rules, rng)
    if product is not None:
        scored = scored[batch.labels[scored] == product]
    if not learn:
        return model.answer(batch[scored])
    model.calibrate(batch[references], rules.force)
    model.confirm(batch[others])

    answers, waiting, questions = [], scored, 0 if rules.teach else rules.questions
    step = max(-(-len(scored) // STEPS), 1)
    while len(waiting):
        rows, waiting = np.split(waiting, [min(step, BLOCK_WHILE_ASKING) if questions else step])
        block = batch[rows]
        answers.append(model.answer(block))
        asked = model.questions(block)[:questions] if questions else rows[:0]
        questions -= len(asked)
        model.observe(block)
        if rules.teach or len(asked):
            model.confirm(block if rules.teach else block[asked])
    return Answers.joined(answers or [model.answer(batch[scored])])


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
