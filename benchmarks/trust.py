"""How often "ok" is wrong in the weeks that labs have, by the daemon's rules, on the public data sets in $ENOSE_DATA.

python -m benchmarks.trust [--questions N] [SCENARIO ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.accuracy import GASES, gas
from enose_daemon.drift import DEFAULT_METHOD
from enose_daemon.evaluation import Answers, Runs
from enose_daemon.evaluation.model import Model

REFERENCES, BLOCK = 8, 5
Served = Iterator[Answers]


def answered(model: Model, runs: Runs, questions: int) -> Answers:
    """Runs of a class that the model does not know count too."""
    answers = []
    for start in range(0, len(runs), BLOCK):
        block = runs[np.arange(start, min(start + BLOCK, len(runs)))]
        answers.append(model.answer(block))
        asked = model.questions(block)[:questions] if questions else np.empty(0, dtype=int)
        questions -= len(asked)
        model.observe(block)
        model.confirm(block[asked])
    return Answers.joined(answers)


def calibrated(model: Model, batch: Runs, reference: str, rng: np.random.Generator) -> Runs:
    """Offers the model its reference runs, and gives the batch's other runs, shuffled."""
    rows = rng.permutation(len(batch))
    drawn = rows[batch.labels[rows] == reference][:REFERENCES]
    model.calibrate(batch[drawn], force=False)
    return batch[rows[~np.isin(rows, drawn)]]


def lives(
    references: Sequence[str],
    questions: int,
    most_runs: int = 100,
    one_product: bool = False,
    untaught: bool = False,
    jump: bool = False,
) -> Served:
    """From batch 1 on. The gas after the reference is nine runs in ten with `one_product`, or else `untaught`."""
    first, *later = gas()
    for reference in references:
        rng, other = np.random.default_rng(int(reference)), GASES[int(reference) % len(GASES)]
        training = first[first.labels != other] if untaught else first
        model = Model.trained(DEFAULT_METHOD, training)
        for batch in later:
            model = Model.trained(DEFAULT_METHOD, training) if jump else model
            samples = calibrated(model, batch, reference, rng)
            if one_product:
                usual = samples.labels == other
                rare = rng.choice(np.flatnonzero(~usual), np.count_nonzero(usual) // 9, replace=False)
                samples = samples[rng.permutation([*np.flatnonzero(usual), *rare])]
            yield answered(model, samples[np.arange(min(most_runs, len(samples)))], questions)


def spoiling(references: Sequence[str], questions: int) -> Served:
    """No drift. A product is blended into an untaught gas in six steps (simulated). Only the pure runs after count."""
    for batch in gas()[5:7]:
        for reference in references:
            rng = np.random.default_rng(int(reference))
            product, spoiled = (GASES[(int(reference) + step) % len(GASES)] for step in (0, 1))
            taught = (rng.random(len(batch)) < 0.3) & (batch.labels != spoiled)
            model = Model.trained(DEFAULT_METHOD, batch[taught])
            for share in np.linspace(1 / 6, 1, 6):
                samples = calibrated(model, batch[~taught], reference, rng)
                sound, bad = (samples[rng.choice(np.flatnonzero(samples.labels == c), 40)] for c in (product, spoiled))
                answers = answered(
                    model, replace(bad, x=(1 - share) * sound.x + share * bad.x), questions * (share == 1)
                )
            yield answers


def no_drift(references: Sequence[str], questions: int) -> Served:
    """Trained on half of a batch, and serving some of the rest with no calibration."""
    for number, batch in enumerate(gas()):
        taught, rest = np.array_split(np.random.default_rng(number).permutation(len(batch)), 2)
        yield answered(Model.trained(DEFAULT_METHOD, batch[taught]), batch[rest[:100]], questions)


SCENARIOS: dict[str, Callable[[Sequence[str], int], Served]] = {
    "mixed": partial(lives, most_runs=200),
    "few-runs": partial(lives, most_runs=30),
    "one-product": partial(lives, one_product=True),
    "untaught": partial(lives, untaught=True),
    "jump": partial(lives, jump=True),
    "spoiling": spoiling,
    "no-drift": no_drift,
}


def shares(served: Iterable[Answers]) -> tuple[float, float]:
    """Of all runs, in percent: those that were "ok", and those that were "ok" and wrong."""
    truth, given, ok = Answers.joined(list(served))
    return 100 * float(ok.mean()), 100 * float(np.mean(ok & (truth != given)))


def guard(steps: Iterable[Sequence[Runs]]) -> tuple[Counter[str], Counter[str]]:
    """The outcomes for true references and for wrong bottles, from the reference runs alone."""
    rng, true, wrong = np.random.default_rng(0), Counter[str](), Counter[str]()
    for before, after in steps:
        classifier = Model.trained(DEFAULT_METHOD, before).classifier
        for reference in GASES:
            for bottle in [reference] * 3 + list(GASES):
                rows = rng.permutation(np.flatnonzero(after.labels == bottle))[:REFERENCES]
                outcome = classifier.check_calibration(after.features(rows), reference).outcome
                (true if bottle == reference else wrong)[outcome] += 1
    return true, wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join([*SCENARIOS, "guard"]))
    parser.add_argument("--questions", type=int, default=0, help="labels that the model may ask for in each batch")
    asked = parser.parse_args()
    if "ENOSE_DATA" not in os.environ or not set(asked.scenarios) <= {*SCENARIOS, "guard"}:
        parser.error("set ENOSE_DATA (see docs/accuracy.md), and name only the scenarios that --help lists")
    print("ok / wrong ok, in percent of the runs")
    for name in asked.scenarios or [*SCENARIOS, "guard"]:
        if name == "guard":
            for way, steps in {"next-batch": pairwise(gas()), "jump": [(gas()[0], b) for b in gas()[1:]]}.items():
                print("guard, {}: true references {}, wrong bottles {}".format(way, *map(dict, guard(steps))))
            continue
        print("{}: {:.0f} / {:.1f}".format(name, *shares(SCENARIOS[name](GASES, asked.questions))), flush=True)


if __name__ == "__main__":
    main()
