"""What a study found, once: as figures for JSON, and as the tables and charts that show them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from enose_daemon.evaluation.scores import Answers, confusion, wilcoxon

# Told the steps done, their number, and what is being done.
Progress = Callable[[int, int, str], None]
# Longer tables stay in the JSON.
MAX_ROWS = 60
STATUS_HEADER = ('status "ok" %', 'wrong and "ok" %')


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


class Scored(NamedTuple):
    """One method's answers, and its balanced accuracy: over all, and in each part (a batch, a group or a run)."""

    answers: Answers
    balanced_accuracy: float
    by_part: list[float]


def side_by_side(title: str, unit: str, parts: list[str], found: dict[str, Scored]) -> Report:
    """`unit` says what the parts are."""
    classes = sorted({label for own in found.values() for labels in own.answers[:2] for label in labels.tolist()})
    each = {name: own.by_part for name, own in found.items()}
    methods: list[dict[str, Any]] = [
        {
            "method": name,
            "balanced_accuracy": accuracy,
            "right": int(np.sum(answers.truth == answers.given)),
            "answers": len(answers.truth),
            **answers.statuses(),
            "by_part": by_part,
            "confusion": confusion(answers.truth, answers.given, classes).tolist(),
        }
        for name, (answers, accuracy, by_part) in found.items()
    ]
    first, *rest = found
    tests = [{"first": first, "second": name, **wilcoxon(each[first], each[name])._asdict()} for name in rest]
    report = Report(title, {"classes": classes, "parts": parts, "methods": methods, "wilcoxon": tests})

    header = ["method", "balanced accuracy %", "right", "answers", *STATUS_HEADER, 'right when "ok" %']
    report.tables.append(Table("Methods", header, [list(method.values())[: len(header)] for method in methods]))
    if unit != "run" and len(parts) <= MAX_ROWS:
        rows = [list(row) for row in zip(parts, *each.values(), strict=True)]
        report.tables.append(Table(f"Balanced accuracy % by {unit}", [unit, *found], rows))
    if unit == "batch":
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
