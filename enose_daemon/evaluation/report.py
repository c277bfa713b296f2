"""What a study found, once: as figures for JSON, and as the tables and charts that show them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from enose_daemon.evaluation.scores import Answers, balanced_accuracy, confusion, wilcoxon

# Told the steps done, their number, and what is being done.
Progress = Callable[[int, int, str], None]
# Longer tables stay in the JSON.
MAX_ROWS = 60


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Any]]


class Panel(NamedTuple):
    """Lines of percentages over `x`, with None for a gap."""

    title: str
    x_name: str
    x: Sequence[Any]
    lines: dict[str, Sequence[float | None]]
    y_name: str = "balanced accuracy (%)"
    logarithmic: bool = False


@dataclass
class Report:
    """`charts` is keyed by file name."""

    title: str
    data: dict[str, Any] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    charts: dict[str, list[Panel]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def side_by_side(title: str, unit: str, found: dict[str, dict[str, list[Answers]]], in_time: bool = True) -> Report:
    """From each method's answers in each part (a batch, a group), once for each repeat.

    `in_time`: the parts are batches, which count equally, and answers have a status. Otherwise all runs are pooled.
    """
    parts = list(next(iter(found.values())))
    pooled = {name: Answers.joined([one for part in own.values() for one in part]) for name, own in found.items()}
    classes = sorted({label for own in pooled.values() for label in [*own.truth.tolist(), *own.given.tolist()]})
    each = {
        name: [float(np.mean([balanced_accuracy(one.truth, one.given) for one in own[part]])) for part in parts]
        for name, own in found.items()
    }
    methods: list[dict[str, Any]] = []
    for name, (truth, given, ok) in pooled.items():
        methods.append(
            {
                "method": name,
                "balanced_accuracy": float(np.mean(each[name])) if in_time else balanced_accuracy(truth, given),
                "right": int(np.sum(truth == given)),
                "answers": len(truth),
                "ok_percent": 100 * float(ok.mean()) if in_time else None,
                "right_when_ok_percent": 100 * float(np.mean(truth[ok] == given[ok])) if ok.any() else None,
                "by_part": each[name],
                "confusion": confusion(truth, given, classes).tolist(),
            }
        )
    first, *rest = found
    tests = [{"first": first, "second": name, **wilcoxon(each[first], each[name])._asdict()} for name in rest]
    report = Report(title, {"classes": classes, "parts": parts, "methods": methods, "wilcoxon": tests})

    header = ["method", "balanced accuracy %", "right", "answers", 'status "ok" %', 'right when "ok" %']
    header = header if in_time else header[:4]
    report.tables.append(Table("Methods", header, [list(method.values())[: len(header)] for method in methods]))
    if unit != "run" and len(parts) <= MAX_ROWS:
        rows = [list(row) for row in zip(parts, *each.values(), strict=True)]
        report.tables.append(Table(f"Balanced accuracy % by {unit}", [unit, *found], rows))
    if in_time:
        report.charts["accuracy-by-batch"] = [Panel("", unit, parts, dict(each))]
    rows = [[label, *counts] for label, counts in zip(classes, methods[0]["confusion"], strict=True)]
    report.tables.append(Table(f"Confusion of {first}: a column for each answer", ["true class", *classes], rows))
    if tests:
        rows = [[test["second"], test["ahead"], test["behind"], f"{test['p']:.3g}"] for test in tests]
        header = ["against", "ahead in", "behind in", "p"]
        report.tables.append(Table(f"Wilcoxon signed-rank test of {first}, a pair for each {unit}", header, rows))
        if len(parts) < 6:
            report.notes.append("With fewer than six pairs, the signed-rank test cannot give p < 0.05.")
    return report
