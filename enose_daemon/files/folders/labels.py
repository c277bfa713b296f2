"""Labels and groups from the names of files, and of the folders that they are sorted into."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import PurePosixPath

from enose_daemon.files.limits import FileError, shown
from enose_daemon.files.options import ReadOptions
from enose_daemon.files.runs import ImportedRun
from enose_daemon.files.text.dates import has_date

_NOT_A_SMELL = re.compile(
    r"(day|batch|session|week|month|run|trial|bottle|data(set)?|log(ger)?|raw|csv|txt|recording|measurement|group|part"
    r"|rep(eat|licate)?|exp(eriment)?|file|output|result|export|copy|board|device|unit|e?nose|sensor|reading)"
    r"s?[ _-]?\d*"
    r"|samples?|train(ing)?|test(ing)?|val(idation)?|new|old|final|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|january|february|march|april|may|june|july|august|september|october|november|december|",
    re.IGNORECASE,
)

Labels = dict[PurePosixPath, str]
Levels = dict[PurePosixPath, int]


def labelled(
    files: list[tuple[PurePosixPath, list[ImportedRun]]], options: ReadOptions
) -> list[tuple[PurePosixPath, list[ImportedRun]]]:
    """Gives a label to the runs that have none. The folders that give no label become the group."""
    # A file that was named beside a folder lies in none.
    folders = {path: _folders(path) for path, _ in files if path.parent.parts}
    shared = _shared_depth(set(folders.values()))
    wanting = [path for path, runs in files if all(run.label is None for run in runs)]
    if options.label or options.label_from == "none" or not wanting:
        # Nothing is asked about labels that are not needed.
        levels, names = {} if options.label_from == "none" else _levels(folders, shared), dict[PurePosixPath, str]()
    else:
        levels, names = _choose({path: _folders(path) for path in wanting}, folders, shared, options.label_from)
    strays = _strays(list(levels))

    found: list[tuple[PurePosixPath, list[ImportedRun]]] = []
    for path, runs in files:
        level, label, remark = levels.get(path), names.get(path), "label from the file's name (see --label-from)"
        if level is not None:
            label, remark = folders[path][level], "label from the folder's name"
        if path in strays:
            label = None
            remark = f"no label: unlike the other files in {path.parent.name}, it is not named after its folder"
        group = "/".join(part for n, part in enumerate(_folders(path)) if n >= shared and n != level) or None
        found.append((path, own := []))
        for run in runs:
            if run.label is None and (label or path in strays) and not options.label:
                run = replace(run.remarked(remark), label=label)
            own.append(replace(run, group=group) if group and run.group is None else run)
    return found


def _choose(
    wanting: dict[PurePosixPath, tuple[str, ...]],
    every: dict[PurePosixPath, tuple[str, ...]],
    shared: int,
    given: str | None,
) -> tuple[Levels, Labels]:
    names = _from_file_names(list(wanting))
    if given == "file":
        return {}, names or {path: path.stem for path in wanting}
    if given is not None:
        depth = shared if len(set(every.values())) > 1 else shared - 1
        return {p: level for p, parts in every.items() if 0 <= (level := depth + int(given) - 1) < len(parts)}, {}
    levels = _levels(every, shared)
    counts = Counter(names.values())
    repeated = len(counts) > 1 and 2 * sum(count for count in counts.values() if count > 1) > len(wanting)
    source = str(next(iter(wanting)))
    if not levels.keys() & wanting.keys():
        # Files that were named one by one may well be samples to look at.
        if repeated or len(counts) < 2 or len(names) < len(wanting) or not all(wanting.values()):
            return levels, names if repeated else {}
        raise FileError(
            f"{source}: do the files' names give the labels {_listed(names)}? "
            "If so, give --label-from file. If not, give --label-from none."
        )
    in_folders = {path: every[path][levels[path]] for path in wanting if path in levels}
    deeper = {path: found[1] for path in in_folders if (found := _smell_levels(every[path], shared))[1:]}
    if len(deeper) == len(in_folders) and not any(_named_after(path, label) for path, label in in_folders.items()):
        others = {path: every[path][level] for path, level in deeper.items()}
        if len(set(others.values())) > 1:
            first = next(iter(deeper))
            raise FileError(
                f"{source}: which folders give the labels? Give --label-from {deeper[first] - shared + 1} for "
                f"{_listed(others)}, or --label-from {levels[first] - shared + 1} for {_listed(in_folders)}."
            )
    # The same names in every folder, as in Ann/mint_1, Ann/clove_1, Bob/mint_1 and Bob/clove_1.
    crossed = Counter(name for name, _ in {(name, in_folders.get(path)) for path, name in names.items()})
    if repeated and min(crossed.values()) > 1:
        raise FileError(
            f"{source}: do the files' names give the labels, or the folders'? Give --label-from file for "
            f"{_listed(names)}, or --label-from {next(iter(levels.values())) - shared + 1} for {_listed(in_folders)}."
        )
    return levels, {}


def _folders(path: PurePosixPath) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", part) for part in path.parent.parts)


def _shared_depth(folders: set[tuple[str, ...]]) -> int:
    """The folders that every file lies in say nothing."""
    differing = (n for n, names in enumerate(zip(*folders, strict=False)) if len(set(names)) > 1)
    return next(differing, min(map(len, folders), default=0))


def _levels(folders: dict[PurePosixPath, tuple[str, ...]], shared: int) -> Levels:
    """For each file, the folder that it is named after, or else the outermost that may name a smell."""
    if len(set(folders.values())) == 1:
        alike = sum(_named_after(path, path.parent.name) for path in folders)
        is_label = shared and 5 * alike >= 4 * len(folders) and _may_be_smell(next(iter(folders)).parent.name)
        return dict.fromkeys(folders, shared - 1) if is_label else {}
    candidates = {parts: _smell_levels(parts, shared) for parts in set(folders.values())}
    votes = Counter(n for path, parts in folders.items() for n in candidates[parts] if _named_after(path, parts[n]))
    # A level's names must differ: tea/fresh/ and beer/fresh/ are not both `fresh`.
    named = [
        n
        for n, count in sorted(votes.items())
        if 2 * count > len(folders) and len({p[n : n + 1] for p in candidates}) > 1
    ]
    found = {
        path: next((n for n in named if n in candidates[parts]), candidates[parts][0])
        for path, parts in folders.items()
        if candidates[parts]
    }
    # Among days or batches, one folder with a name of its own is no class.
    return (
        found
        if 2 * sum(map(bool, candidates.values())) >= len([parts for parts in candidates if parts[shared:]])
        else {}
    )


def _smell_levels(parts: tuple[str, ...], shared: int) -> list[int]:
    """Words go before numbering: in `fish/fish 2` and `board 1/tea`, the numbered folder is a group."""
    levels = [n for n in range(shared, len(parts)) if _may_be_smell(parts[n])]
    worded = [n for n in levels if not re.search(r"(^|[ _#-]|[^\W\d_]{3})\d+$", parts[n])] or levels[:1]
    return [n for n in worded if n == worded[0] or parts[n].casefold() != parts[worded[0]].casefold()]


def _may_be_smell(name: str) -> bool:
    return not has_date(name) and not _NOT_A_SMELL.fullmatch(name)


def _named_after(path: PurePosixPath, folder: str) -> bool:
    return not folder.isdigit() and folder.casefold() in unicodedata.normalize("NFC", path.stem).casefold()


def _strays(paths: list[PurePosixPath]) -> set[PurePosixPath]:
    """Among tea/tea1.txt to tea/tea9.txt, a tea/trial.txt may be anything; and a wrong label is worse than none."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.parent].append(path)
    strays = set()
    for folder, members in folders.items():
        others = [path for path in members if not _named_after(path, unicodedata.normalize("NFC", folder.name))]
        if 5 * len(others) <= len(members):
            strays.update(others)
    return strays


def _from_file_names(paths: list[PurePosixPath]) -> Labels:
    """What is left of each name without its numbers, and without the words that all the names have."""
    # Edge Impulse writes the label, a point, and anything at all.
    pointed = all(re.match(r"[^.]*[^\W\d][^.]*\.", path.stem) for path in paths)
    found = {path: _words(path.stem.partition(".")[0] if pointed else path.stem) for path in paths}
    common = Counter(word for own in found.values() for word in {word.casefold() for word in own})
    names = {path: " ".join(w for w in own if common[w.casefold()] < len(paths)) for path, own in found.items()}
    spellings = {name.casefold(): name for name, _ in reversed(Counter(names.values()).most_common())}
    return {path: spellings[name.casefold()] for path, name in names.items() if name}


def _words(stem: str) -> list[str]:
    found = []
    for word in re.findall(r"[^\W_]+", unicodedata.normalize("NFC", stem)):
        # `tea3` is tea, but `CO2` and `H2S` are as they stand. `R01` and `50ppm` are numbers.
        if not re.fullmatch(r"(?![A-Z]{3})(?:[CHNOS][1-9]?){2,}", word):
            word = re.sub(r"\d.*", "", word)
        if (len(word) > 2 or (len(word) == 2 and word.isupper()) or not word.isascii()) and _may_be_smell(word):
            found.append(word)
    return found


def _listed(labels: Labels) -> str:
    names = list(dict.fromkeys(labels.values()))
    return ", ".join(map(shown, names[:4])) + (" and more" if names[4:] else "")
