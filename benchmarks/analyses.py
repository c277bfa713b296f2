"""The figures of docs/analyses.md, on the public data sets in $ENOSE_DATA and on the simulator.

python -m benchmarks.analyses [TABLE ...]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from enose_daemon import files
from enose_daemon.analysis import Conformity, Quantifier, check_reference
from enose_daemon.features import COLUMNS, TRANSFORMS, Floats, extract, fingerprint, usual_test_s
from enose_daemon.simulator.chemistry import SMELLS
from enose_daemon.simulator.synthetic import DEFAULT_DURATIONS, Synthetic
from firmware_protocol import Phase

# The methods were worked out on the first set of gases.
GASES = {"gases 1, 3, 5": ("1", "3", "5"), "gases 2, 4": ("2", "4")}
# Counting from 0: batches with enough runs to halve, and later ones with many concentrations.
LARGE_BATCHES, DOSED_BATCHES = (0, 1, 2, 5, 6), (1, 2, 5)
# Of a gas sensor's eight published features, these are known when the test phase ends.
GAS_COLUMNS = 5
SEEDS = range(3)

Figures = Iterator[tuple[str, float]]


@cache
def read(name: str, features_per_sensor: int | None = None) -> list[Any]:
    options = files.ReadOptions(features_per_sensor=features_per_sensor)
    return list(files.read([Path(os.environ["ENOSE_DATA"], name)], options))


@cache
def gas(batch: int) -> tuple[Floats, Any]:
    runs = read(f"gas-drift/batch{batch + 1}.dat", 8)
    x = np.array([run.features for run in runs]).reshape(len(runs), -1, 8)[:, :, :GAS_COLUMNS]
    return x.reshape(len(runs), -1), np.array([run.label for run in runs])


@cache
def concentrations(batch: int) -> Floats:
    table = np.loadtxt(Path(os.environ["ENOSE_DATA"], "gas-drift/concentrations.csv"), delimiter=",", skiprows=1)
    return table[table[:, 0] == batch + 1, 2]


@cache
def recorded(name: str) -> tuple[Any, Any, Any]:
    """The daemon's fingerprints, the labels and the groups."""
    runs = read(name)
    test_s = usual_test_s(run.recording.during(Phase.TEST).duration for run in runs)
    x = np.ma.masked_invalid([fingerprint(run.recording, test_s) for run in runs])
    return x, np.array([run.label for run in runs]), np.array([run.group for run in runs])


def record(
    board: Synthetic, count: int, smell: str = "wine", strength: float = 1, vinegar: float = 0
) -> tuple[Any, Any]:
    """Fingerprints and baselines."""
    with patch.dict(SMELLS, blend=(1 - vinegar) * np.array(SMELLS[smell]) + vinegar * np.array(SMELLS["vinegar"])):
        board.present("blend", strength)
        recordings = [board.record() for _ in range(count)]
    x = [fingerprint(recording, DEFAULT_DURATIONS[Phase.TEST]) for recording in recordings]
    return np.ma.masked_invalid(x), np.ma.masked_invalid([extract(recording).baseline for recording in recordings])


def simulate(board: Synthetic, count: int, *sample: Any, **blend: float) -> Any:
    return record(board, count, *sample, **blend)[0]


def standard(x: Any, groups: Any = None) -> Conformity:
    return Conformity(len(COLUMNS), transforms=TRANSFORMS).fit(x, groups)


def given(model: Conformity, x: Any, verdict: str | None = "pass") -> float:
    return float(np.mean([result.verdict == verdict for result in model.assess(x)]))


def scored(name: str, model: Quantifier, x: Any, truth: Floats) -> Figures:
    results = model.assess(x)
    amount, low, high = np.array([result[:3] for result in results]).T
    within, ok = (low <= truth) & (truth <= high), np.array([result.status == "ok" for result in results])
    yield f"{name}: median error", np.median(np.abs(amount - truth) / truth)
    yield f"{name}: within the interval", within.mean()
    yield f"{name}: the interval's width", np.median((high - low) / truth)
    yield f"{name}: ok", ok.mean()
    yield f"{name}: ok and outside the interval", np.mean(ok & ~within)


def gas_standards(gases: Sequence[str], taught: int = 40) -> Iterator[tuple[Conformity, int, str, Any, Any]]:
    """A model of one gas in one batch; that batch and gas; its other runs; and its runs in the next batch."""
    for seed in SEEDS:
        for batch in LARGE_BATCHES:
            for label in gases:
                rng = np.random.default_rng((seed, batch, int(label), 1))
                good, later = (rng.permutation(x[y == label]) for x, y in (gas(batch), gas(batch + 1)))
                # Gas 6 is missing from some batches.
                if min(len(good), len(later)) < 12:
                    continue
                count = min(taught, len(good) // 2)
                yield Conformity(GAS_COLUMNS).fit(good[:count]), batch, label, good[count:], later


def others(batch: int, label: str) -> Floats:
    x, y = gas(batch)
    return x[y != label][::3]


def conformity() -> Figures:
    for name, gases in {**GASES, "gas 6 (set aside)": ("6",)}.items():
        for taught in (40, 10):
            row = f"{name}, {taught} runs"
            for model, batch, label, good, later in gas_standards(gases, taught):
                yield f"{row}: same batch, good", given(model, good)
                yield f"{row}: same batch, other", given(model, others(batch, label))
                yield f"{row}: next batch uncalibrated, good", given(model, later[8:])
                model.calibrate(later[:8])
                yield f"{row}: next batch, good", given(model, later[8:])
                yield f"{row}: next batch, good, no verdict", given(model, later[8:], None)
                yield f"{row}: next batch, other", given(model, others(batch + 1, label))


def guard() -> Figures:
    for name, gases in GASES.items():
        for model, batch, label, good, later in gas_standards(gases):
            x, y = gas(batch + 1)
            wrong = np.random.default_rng(len(good)).choice(np.setdiff1d(y, [label]))
            bottle = np.random.default_rng(0).permutation(x[y == wrong])[:8]
            yield f"{name}: the standard accepted", model.check_calibration(later[:8]).passed
            yield f"{name}: another gas refused", not model.check_calibration(bottle).passed
            mixed = np.vstack([later[:7], bottle[:1]])
            yield f"{name}: one run of another gas refused", not model.check_calibration(mixed).passed
    for seed in SEEDS:
        board = Synthetic(seed)
        x, then = record(board, 20)
        model = standard(x)
        offers = [(0, smell, 0) for smell in ("empty", "vinegar", "green tea", "beer", "liquor")]
        offers += [(months, "wine", vinegar) for months in (0, 0.25, 1, 3) for vinegar in (0, 0.2)]
        for months, smell, vinegar in offers:
            board.age(months - board.months)
            x, now = record(board, 4, smell, vinegar=vinegar)
            row = f"simulated, month {months}, {smell}, {vinegar:.0%} vinegar"
            yield f"{row}: refused", not model.check_calibration(x).passed
            yield f"{row}: refused with baselines", not model.check_calibration(x, (then[-4:], now)).passed


def another_reference() -> Figures:
    """What would happen if samples were corrected by the change in another smell's response."""
    for model, batch, label, _, later in gas_standards(sum(GASES.values(), ())):
        reference = "2" if label == "1" else "1"
        then, now = (np.median(x[y == reference], axis=0) for x, y in (gas(batch), gas(batch + 1)))
        yield "gas: good passed, uncorrected", given(model, later)
        yield "gas: good passed, corrected", given(model, later * then / now)
    for seed in SEEDS:
        board = Synthetic(seed)
        model, then = standard(simulate(board, 20)), simulate(board, 8, "beer").mean(axis=0)
        board.age(1)
        now = simulate(board, 8, "beer").mean(axis=0)
        yield "simulated, a month, beer for wine: good passed", given(model, simulate(board, 20) * then / now)


def wine() -> Figures:
    x, y, bottles = recorded("wine")
    column, sensor = np.arange(x.shape[1]) % len(COLUMNS), np.arange(x.shape[1]) // len(COLUMNS)
    late = np.array([each.moment > 0.25 for each in COLUMNS])[column]
    masks = {"whole": column < 0, "a quarter of the test": late, "ratios alone": column > 0}
    masks |= {f"sensor {lost + 1} lost": sensor == lost for lost in range(6)}
    masks |= {"sensors 1 to 3 lost": sensor < 3, "sensors 4 to 6 lost": sensor >= 3}
    for bottle in np.unique(bottles[y == "high"]):
        taught = (y == "high") & (bottles != bottle)
        model = standard(x[taught], bottles[taught])
        for name, mask in masks.items():
            masked = np.ma.array(x, mask=np.broadcast_to(mask, x.shape))
            yield f"{name}: the left-out bottle passed", given(model, masked[bottles == bottle])
            yield f"{name}: the left-out bottle failed", given(model, masked[bottles == bottle], "fail")
            yield f"{name}: average and low passed", given(model, masked[y != "high"])
        model.calibrate(x[bottles == bottles[taught][0]][:4])
        yield "calibrated on one bottle: the left-out bottle passed", given(model, x[bottles == bottle])
        yield "calibrated on one bottle: average and low passed", given(model, x[y != "high"])


def spoiling() -> Figures:
    for seed in SEEDS:
        for taught in (30, 8):
            board = Synthetic(seed)
            model = standard(simulate(board, taught))
            for percent in range(0, 22, 2):
                x = simulate(board, 10, vinegar=percent / 100)
                yield f"{taught} runs: {percent} % vinegar failed", given(model, x, "fail")
            for _ in range(12):
                board.age(0.25)
                yield f"{taught} runs, ageing: sound wine passed before calibration", given(model, simulate(board, 5))
                x = simulate(board, 4)
                yield f"{taught} runs, ageing: calibration accepted", model.check_calibration(x).passed
                model.calibrate(x)
                yield f"{taught} runs, ageing: sound wine passed", given(model, simulate(board, 10))
                x = simulate(board, 5, vinegar=0.2)
                yield f"{taught} runs, ageing: 20 % vinegar failed", given(model, x, "fail")


def quantity() -> Figures:
    for name, gases in GASES.items():
        for label in gases:
            x, y = gas(0)
            model = Quantifier(GAS_COLUMNS).fit(x[y == label], concentrations(0)[y == label])
            for seed in SEEDS:
                for batch in DOSED_BATCHES:
                    x, y = gas(batch)
                    x, amounts = x[y == label], concentrations(batch)[y == label]
                    chosen = three_standards(amounts, seed, batch)
                    yield f"{name}: standards accepted", model.check_calibration(x[chosen], amounts[chosen]).passed
                    model.calibrate(x[chosen], amounts[chosen])
                    yield from scored(name, model, np.delete(x, chosen, axis=0), np.delete(amounts, chosen))
                    yield (
                        f"{name}: other gases ok",
                        np.mean([r.status == "ok" for r in model.assess(others(batch, label))]),
                    )
    yield from unseen_batches()
    for seed in range(2 * len(SEEDS)):
        board = Synthetic(seed)

        def diluted(amounts: Floats, board: Synthetic = board) -> Any:
            return np.ma.vstack([simulate(board, 1, "wine" if a else "empty", a / 100 or 1) for a in amounts])

        taught, unknown = np.repeat([0.0, 10, 25, 50, 100], 2), np.geomspace(11, 95, 30)
        model = Quantifier(len(COLUMNS), TRANSFORMS).fit(diluted(taught), taught)
        yield from scored("simulated, 10 runs", model, diluted(unknown), unknown)
        yield (
            "simulated: blanks ok and from 0",
            np.mean([r.status == "ok" and r.low == 0 for r in model.assess(diluted(np.zeros(10)))]),
        )
        for smell in ("beer", "liquor", "black tea"):
            x = simulate(board, 5, smell, 0.4)
            yield f"simulated: {smell} ok", np.mean([result.status == "ok" for result in model.assess(x)])
        board.age(3)
        standards = np.array([10.0, 30, 100])
        model.calibrate(diluted(standards), standards)
        yield from scored("simulated, after 3 months", model, diluted(unknown), unknown)


def unseen_batches() -> Figures:
    """Runs that played no part in choosing any constant. Most hold a gas at only a few concentrations."""
    for label in "123456":
        x, y = gas(0)
        model = Quantifier(GAS_COLUMNS).fit(x[y == label], concentrations(0)[y == label])
        for batch in (3, 4, 7, 8) if label != "6" else (5, 7, 8):
            x, y = gas(batch)
            x, amounts = x[y == label], concentrations(batch)[y == label]
            for seed in SEEDS:
                chosen = three_standards(amounts, seed, batch)
                model.calibrate(x[chosen], amounts[chosen])
                yield from scored("set aside", model, np.delete(x, chosen, axis=0), np.delete(amounts, chosen))


def three_standards(amounts: Floats, *seed: int) -> list[int]:
    rng = np.random.default_rng((*seed, 1))
    return [rng.choice(third) for third in np.array_split(np.argsort(amounts, kind="stable"), 3)]


def daily_check() -> Figures:
    for seed in SEEDS:
        for count in (3, 4, 8):
            board = Synthetic(seed)
            earlier = simulate(board, count, "black tea")
            for days in (0, 2, 7):
                board.age(days / 30 - board.months)
                for run in simulate(board, 20, "black tea"):
                    check = check_reference(earlier, run, len(COLUMNS), TRANSFORMS)
                    yield f"simulated, {count} earlier runs: passed on day {days}", check.passed is True


def speed() -> Figures:
    """In milliseconds, at 32 sensors of 5 columns."""
    rng = np.random.default_rng(0)
    for count in (40, 1000):
        amounts = rng.uniform(10, 100, count)
        x = np.sqrt(amounts)[:, None] * rng.lognormal(0, 0.05, (count, 160))
        yield from timed(f"Conformity, {count} runs", Conformity(5), x)
        yield from timed(f"Quantifier, {count} runs", Quantifier(5), x, amounts)


def timed(row: str, model: Any, x: Floats, *amounts: Floats) -> Figures:
    masked = iter(np.ma.array(x[:3], mask=np.eye(3, x.shape[1]))[:, None])
    yield f"{row}: fit", milliseconds(lambda: model.fit(x, *amounts), 1)
    yield f"{row}: assess", milliseconds(lambda: model.assess(x[:1]), 20)
    yield f"{row}: assess with a new mask", milliseconds(lambda: model.assess(next(masked)), 1)
    yield f"{row}: deepcopy", milliseconds(lambda: deepcopy(model), 20)


def milliseconds(call: Callable[[], object], number: int) -> float:
    return 1000 * min(timeit.repeat(call, number=number, repeat=3)) / number


def means(figures: Figures) -> dict[str, float]:
    found = defaultdict(list)
    for name, value in figures:
        found[name].append(value)
    return {name: float(np.mean(values)) for name, values in found.items()}


TABLES = {
    table.__name__: table
    for table in (conformity, wine, spoiling, guard, another_reference, quantity, daily_check, speed)
}

if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        print(f"\n{table}", flush=True)
        for name, value in means(TABLES[table]()).items():
            print(f"  {name:76}{value:8.2f} ms" if table == "speed" else f"  {name:76}{100 * value:6.1f} %")
