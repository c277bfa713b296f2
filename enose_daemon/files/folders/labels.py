"""Labels and groups from the folders that files are sorted into."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.text.dates import has_date

_NOT_A_SMELL = re.compile(
    r"(day|batch|session|week|month|run|trial|bottle|data(set)?|log|raw|csv|recording|measurement)s?[ _-]?\d*"
    r"|samples?|train(ing)?|test(ing)?|val(idation)?|",
    re.IGNORECASE,
)


def labelled(files: list[tuple[PurePosixPath, list[ImportedRun]]]) -> list[ImportedRun]:
    """Gives runs that have no label their folder's name, if there are several or the file is named after it."""
    folders = {path.parent.parts for path, _ in files}
    named, strays = _named_after_folder([path for path, _ in files])
    level = _label_level(folders)
    if len(folders) == 1 and named and _may_be_smell(files[0][0].parent.name):
        level = len(files[0][0].parent.parts) - 1
    # The folders that every file shares say nothing.
    shared = next(
        (n for n, names in enumerate(zip(*folders, strict=False)) if len(set(names)) > 1),
        min(map(len, folders), default=0),
    )

    found = []
    for path, runs in files:
        parts = [unicodedata.normalize("NFC", part) for part in path.parent.parts]
        label = parts[level] if level is not None and level < len(parts) else None
        group = "/".join(part for n, part in enumerate(parts) if n >= shared and n != level) or None
        remark = "label from the folder's name"
        if label and path in strays:
            label, remark = (
                None,
                f"no label: unlike the other files in {path.parent.name}, it is not named after its folder",
            )
        for run in runs:
            if run.label is None and level is not None and level < len(parts):
                run = replace(run, label=label, remarks=(*run.remarks, remark))
            found.append(replace(run, group=group) if group and run.group is None else run)
    return found


def _label_level(folders: set[tuple[str, ...]]) -> int | None:
    """The deepest level whose names differ and are no dates or batches; words go before mere numbering."""
    levels: dict[int, set[str]] = defaultdict(set)
    for parts in folders:
        for level, name in enumerate(parts):
            levels[level].add(name)
    fitting = [
        (len({re.sub(r"\d+", "", name) for name in names}) > 1, level)
        for level, names in levels.items()
        if len(names) > 1 and any(map(_may_be_smell, names))
    ]
    return max(fitting)[1] if fitting else None


def _may_be_smell(name: str) -> bool:
    return not has_date(name) and not _NOT_A_SMELL.fullmatch(name)


def _named_after_folder(paths: list[PurePosixPath]) -> tuple[bool, set[PurePosixPath]]:
    """Whether some folder's files are named after it, and the odd ones out in such folders.

    Among tea/tea1.txt to tea/tea9.txt, a tea/trial.txt may be anything; and a wrong label is worse than none.
    """
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    named, strays = False, set()
    for folder, members in folders.items():
        others = [path for path in members if folder.name.casefold() not in path.stem.casefold()]
        if 5 * len(others) <= len(members):
            named = True
            strays.update(others)
    return named, strays
