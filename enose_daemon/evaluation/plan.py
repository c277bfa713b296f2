"""From a lab's runs and what it asked for to a report, with a default for whatever it left open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from enose_daemon.drift import DEFAULT_METHOD, METHOD_NAMES
from enose_daemon.evaluation import plots, protocol, simulated, studies
from enose_daemon.evaluation.inputs import DEFAULT_ASSAY, labelled
from enose_daemon.evaluation.model import UNCALIBRATED, VARIANTS
from enose_daemon.evaluation.replay import Rules
from enose_daemon.evaluation.report import Progress, Report
from enose_daemon.evaluation.runs import Runs, in_batches, reference_classes
from enose_daemon.files import ImportedRun

# Choosing the reference replays everything a few dozen times.
RUNS_WHEN_CHOOSING = 400
SERVING = ("scenario", "change_array", "questions", "shuffle", "most_runs", "one_product", "force")
# Ignoring a flag would pass off one figure for another.
NO_EFFECT = {
    "replay": ("leave_out", "tries"),
    "left-out": ("simulate", "reference", "references", "all_classes", "tries", *SERVING),
    "references": ("leave_out", "tries"),
    "stream": ("leave_out", "tries", "questions", "all_classes"),
    "paper": ("leave_out", "repeats", *SERVING),
}


@dataclass(frozen=True)
class Plan:
    """The flags of `enose evaluate`, which docs/evaluate.md describes."""

    study: str | None = None
    methods: Sequence[str] = ()
    assay: str = DEFAULT_ASSAY
    ratio_only: bool = False
    blanks: Sequence[str] | None = None
    batches: str | None = None
    leave_out: str | None = None
    simulate: str | None = None
    scenario: str = "lifetime"
    change_array: tuple[Sequence[int], Sequence[int]] | None = None
    reference: str | None = None
    references: int = 8
    all_classes: bool = False
    questions: int = 0
    shuffle: bool = False
    one_product: bool = False
    force: bool = False
    most_runs: int | None = None
    repeats: int = 3
    tries: int = 100
    seed: int = 0
    plots: Path | None = None
    plot_format: str = "svg"


def evaluate(imported: Sequence[ImportedRun], plan: Plan, progress: Progress = lambda *_: None) -> Report:
    runs, notes = labelled(imported, plan.blanks or (), plan.ratio_only, plan.assay)
    batches, divided_by = in_batches(runs, plan.batches)
    if plan.simulate:
        batches = simulated.drifting(batches[0] if batches else runs, plan.simulate, plan.seed)
        notes.append("The drift is simulated: real runs, blended and with each sensor's gain changed.")
    in_time = batches or plan.reference or plan.questions or plan.change_array or plan.one_product
    study = plan.study or ("replay" if in_time and not plan.leave_out else "left-out")
    if not (plan.study or plan.leave_out or in_time):
        notes.append("These runs have no groups or dates that make batches in time, so they were not replayed.")
    if idle := [name for name in NO_EFFECT[study] if getattr(plan, name) != getattr(Plan, name)]:
        raise ValueError(f"--{idle[0].replace('_', '-')} has no effect on the study {study}. Drop it, or set --study.")
    if study != "left-out" and not batches:
        raise ValueError(
            f"The study {study} needs batches in time, and these runs have no groups or dates that make any."
            " Give each day or month its own group, or add --simulate gradual, or use --study left-out."
        )
    if study != "left-out" and not plan.simulate:
        dated = all(runs.times)
        notes.append(f"Batches are by {divided_by}, in {'time order' if dated else 'the order read (no times given)'}.")
    methods = _methods(plan.methods, study, notes)
    if plan.plots:
        plots.prepare(plan.plots)

    if study == "left-out":
        report = studies.left_out_study(runs, methods, _by_group(runs, plan.leave_out), progress)
    else:
        report = _in_time(study, batches, methods, plan, progress)
    if plan.simulate:
        report.title = f"SIMULATED {plan.simulate} drift. {report.title}"
    report.notes += notes
    report.data = {
        "study": study,
        "simulated": plan.simulate,
        "tuned_on_test_set": study == "paper",
        "runs": len(runs),
        "fingerprint": runs.transforms is not None,
        **report.data,
        "notes": report.notes,
        "plots": [],
    }
    if plan.plots:
        report.data["plots"] = list(map(str, plots.draw(report, batches or [runs], plan.plots, plan.plot_format)))
        report.notes.append(f"Plots: {', '.join(report.data['plots'])}")
    return report


def _in_time(study: str, batches: list[Runs], methods: list[str], plan: Plan, progress: Progress) -> Report:
    candidates = reference_classes(batches)
    if plan.reference is not None:
        if plan.reference not in candidates:
            raise ValueError(
                f"{plan.reference!r} cannot be the reference: it must be in the first batch and in a later one."
                f" Choose from {', '.join(map(repr, candidates))}."
            )
        candidates = [plan.reference]
    seeds = range(plan.seed, plan.seed + plan.repeats)
    rules = Rules(
        candidates[0],
        plan.references,
        plan.all_classes,
        plan.questions,
        shuffle=plan.shuffle,
        most_runs=plan.most_runs,
        scenario=plan.scenario,
        change_array=plan.change_array,
        force=plan.force,
        one_product=plan.one_product,
    )
    if study == "references":
        rules = replace(rules, most_runs=plan.most_runs or RUNS_WHEN_CHOOSING)
        return studies.references_study(batches, methods, candidates, rules, seeds, progress)
    if study == "stream":
        rules = replace(rules, reference=plan.reference, teach=True)
        seeds = seeds if plan.reference or plan.shuffle or plan.most_runs else seeds[:1]
    if study == "paper":
        search = protocol.Search(candidates[0], plan.references, plan.all_classes, plan.tries, plan.seed)
        report = protocol.paper_study(batches, methods, search, progress)
    else:
        report = studies.replay_study(batches, methods, rules, seeds, progress)
    report.data["reference"] = rules.reference
    return report


def _methods(asked: Sequence[str], study: str, notes: list[str]) -> list[str]:
    every = [*METHOD_NAMES, *VARIANTS]
    if wrong := [name for name in asked if name != "all" and name.partition(":no-")[0] not in every]:
        raise ValueError(f"There is no method {wrong[0]!r}. Choose from {', '.join(every)}, or all.")
    if "all" in asked:
        asked = {"paper": list(protocol.TUNABLE), "left-out": list(METHOD_NAMES)}.get(study, every)
        if find_spec("sklearn") is None:
            asked = [name for name in asked if name != "ccpca"]
            notes.append("ccpca was left out: it needs the extra enose[svm].")
    usual = {"paper": ["odcm"], "references": [DEFAULT_METHOD], "left-out": [DEFAULT_METHOD, "odcm"]}
    return list(dict.fromkeys(asked)) or usual.get(study, [DEFAULT_METHOD, "odcm", UNCALIBRATED])


def _by_group(runs: Runs, leave_out: str | None) -> bool:
    grouped = len(set(runs.groups)) > 1
    if leave_out == "groups" and not grouped:
        raise ValueError("These runs are not in two or more groups. Give them groups, or use --leave-out runs.")
    return grouped and leave_out != "runs"
