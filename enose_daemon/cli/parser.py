"""Every command and its flags. `handler` names the module and the function that carry a command out."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from enose_daemon import config

PURPOSES = ("sample", "training", "reference")
Add = Callable[..., object]


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="enose", description="Drives an electronic nose, and keeps its answers right while the sensors drift."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, *shared: Callable[[Add], None]) -> Add:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(handler=handler)
        for flags in shared:
            flags(sub.add_argument_group(flags.__doc__).add_argument)
        return sub.add_argument

    for define in (
        _instrument_commands,
        _measuring_commands,
        _model_commands,
        _assay_commands,
        _quality_commands,
        _file_commands,
    ):
        define(command)
    # These two have flags that are defined beside their work, which is too much to import for every command.
    if arguments[:1] == ["evaluate"]:
        from enose_daemon.cli.evaluate import configure

        configure(commands.choices["evaluate"])
    elif arguments[:1] == ["import"]:
        from enose_daemon.cli.sources import add_read_options

        add_read_options(commands.choices["import"])
    return parser.parse_args(arguments or ["--help"])


def _instrument_commands(command: Callable[..., Add]) -> None:
    add = command("demo", "demo.run", "train, drift and calibrate on a simulated board, then keep serving")
    add("--once", action="store_true", help="exit after the result")
    add("--http-port", type=int, metavar="N", help=f"default {config.HTTP_PORT}, or any free port")
    add("--seed", type=int, default=0, metavar="N", help="of the simulated board")

    add = command("serve", "serve.run", "run the daemon", _folder)
    add("--serial", metavar="PORT", help="the board's port; auto (the default) takes the only USB one, none takes none")
    add("--baud", type=int, metavar="N", help="default 115200")
    add("--host", metavar="ADDRESS", help=f"default {config.HOST}; any but loopback needs a token")
    add("--http-port", type=int, metavar="N", help=f"default {config.HTTP_PORT}; 0 takes a free one")

    add = command("simulate", "simulate.run", "run a virtual board")
    add("--link", type=Path, required=True, metavar="PATH", help="becomes a link to its pty")
    add("--replay", type=Path, metavar="DIR", help="each run plays the next row of this recording folder")
    add("--speed", type=_speed, default=1.0, metavar="X|max", help="times real time (default 1)")
    add("--sensors", type=int, default=32, metavar="N", help="1 to 128 (default 32)")
    add("--conditions", action="store_true", help="also report temperature, humidity and pressure")
    add("--samples", type=_names, metavar="A,B", help="beverages to go through (default: all seven)")
    add("--seed", type=int, default=0, metavar="N")

    add = command("doctor", "doctor.run", "find the board, show what it prints, and propose settings", _output)
    add("--serial", default="auto", metavar="PORT", help="default: every USB serial port")
    add("--baud", type=int, default=115200, metavar="N")
    add("--seconds", type=_positive, metavar="S", help="how long to listen (default: 6 to 90, as it needs)")
    command("status", "measure.status", "show how the instrument and the model stand", *_CLIENT, _assay)


def _measuring_commands(command: Callable[..., Add]) -> None:
    add = command("run", "measure.run", "measure a run, and give a sample's answer", *_SIGNED, _assay, _sample)
    add("--purpose", choices=PURPOSES, help="default: training with --label, else sample")
    add("--label", help="the class that it is known to be. For a sample's own name, use --sample-id")
    add("--group", help="the bottle or the day")
    add("--note")
    add("--no-wait", action="store_true", help="return once it has started")

    command("cancel", "measure.cancel", "cancel the run in progress", *_CLIENT)

    add = command("predict", "measure.predict", "tell what the latest sample was", *_CLIENT, _assay)
    add("--run", type=int, metavar="ID", help="that run instead")
    add("--features", type=_numbers, metavar="A,B", help="features measured elsewhere, as --features=-0.4,0.1")

    add = command("rescore", "measure.rescore", "add the answer of the model in force to a run's record", *_SIGNED)
    add("run", type=int, metavar="RUN")

    add = command("runs", "review.runs", "list runs, newest first", *_CLIENT, _assay)
    add("--purpose", choices=PURPOSES)
    add("--search", metavar="TEXT")
    add("--limit", type=int, default=20, metavar="N", help="default 20")

    add = command(
        "label", "review.label", "answer a question, or relabel, exclude or annotate a run", *_SIGNED, _sample
    )
    add("run", type=int, metavar="RUN")
    add("label", nargs="?", metavar="LABEL")
    add("--exclude", dest="excluded", action="store_const", const=True, help="take it out of the model")
    add("--include", dest="excluded", action="store_const", const=False, help="put it back")
    add("--group")
    add("--note")
    command("questions", "review.questions", "list the runs whose labels would help most", *_CLIENT, _assay)


def _model_commands(command: Callable[..., Add]) -> None:
    add = command("train", "learn.train", "train on the training runs", *_SIGNED, _assay)
    add("--reference", metavar="LABEL", help="the class that you will calibrate with")
    add("--blank", dest="blanks", action="append", metavar="LABEL", help="a class that gives no response, such as air")
    add("--from-scratch", action="store_true", help="keep nothing that the model in force has learned")
    add("--method", metavar="NAME", help="default: the configuration's")
    add("--array", type=int, metavar="ID", help="whose training runs (default: the board's, or else the newest)")

    add = command(
        "calibrate", "learn.calibrate", "calibrate from the reference runs since the last time", *_SIGNED, _assay
    )
    add("--collect", type=int, metavar="N", help="measure N reference runs first")
    add("--until-enough", action=argparse.BooleanOptionalAction, help="stop once another run would add little")
    add("--label", help="what is collected, if not the model's reference")
    add("--runs", type=int, nargs="+", metavar="ID", help="use these reference runs")
    add("--shared", action="store_true", help="also calibrate every other assay that has the same reference")
    add("--make-reference", action="store_true", help="these runs' class is the reference from now on")
    add("--force", action="store_true", help="even if the guard objects")

    add = command("models", "learn.models", "list models, go back to one, or import one", *_SIGNED, _assay)
    add("--activate", type=int, metavar="ID")
    add("--import", dest="file", type=Path, metavar="FILE", help="a file from `enose export model`")

    add = command("array", "learn.array", "show the sensors, or declare that some were replaced", *_SIGNED)
    add("--replaced", type=_names, metavar="A,B", help="sensors that are new in their sockets")
    add("--like-for-like", action="store_true", help="the new sensors are of the same models as the old")
    add("--origin", type=_names, metavar="A,B", help="for each sensor, the old one that it continues, or none")
    command("evaluate", "evaluate.run", "score methods on stored runs or on files", *_CLIENT)


def _assay_commands(command: Callable[..., Add]) -> None:
    add = command("assay", "assays.assay", "list the assays, or create or retire one", *_SIGNED)
    add("name", nargs="?", metavar="NAME", help="with --kind, the new assay; alone, show that one")
    add("--kind", choices=("identity", "conformity", "quantity"), help="which class, pass or fail, or how much")
    add("--reference", metavar="LABEL", help="of its reference runs; assays with the same one share them")
    add("--unit", help="of a quantity assay's amounts")
    add("--false-alarm-rate", type=_positive, metavar="SHARE", help="of good runs that may fail (default 0.01)")
    for phase in ("baseline", "test", "clean"):
        add(f"--{phase}-s", type=float, metavar="S", help="default: the configuration's")
    add("--adaptive", action=argparse.BooleanOptionalAction, help="default: the configuration's")
    add("--retire", action="store_true", help="it takes no more runs, and keeps its results")
    add("--retired", action="store_true", help="list the retired ones too")

    add = command("results", "assays.results", "list results, oldest first", *_CLIENT, _assay)
    add("--sample-id", metavar="ID")
    add("--lot")
    add("--date", metavar="YYYY-MM-DD", help="the day of measuring")
    add("--since", type=int, default=0, metavar="ID", help="only those after the result with this id")
    add("--combined", action="store_true", help="one for each sample's replicates; needs --sample-id or --lot")


def _quality_commands(command: Callable[..., Add]) -> None:
    add = command("worklist", "worklists.worklist", "plan runs, and measure them in order", *_SIGNED, _assay)
    add("action", nargs="?", default="show", choices=("show", "list", "new", "run", "skip", "cancel"))
    add("samples", nargs="*", metavar="SAMPLE", help="for new: sample ids, and the words blank and check, in order")
    add("--name")
    add("--lot")
    add("--expected", metavar="LABEL", help="the class that the typed samples are declared to be")
    add("--replicates", type=int, metavar="N", help="of each typed sample")
    add("--file", type=Path, metavar="FILE", help="read the rows from a CSV file or a workbook")
    add("--sheet", metavar="NAME", help="of that workbook")
    add("--encoding", metavar="NAME", help="of that CSV file, if not UTF-8")
    add("--decimal", choices=(".", ","), metavar="SIGN", help="the decimal sign of its amounts")
    add("--repeats", type=int, metavar="N", help="a training plan of this many rounds")
    add("--classes", type=_names, metavar="A,B", help="of that plan")
    add("--amounts", type=_numbers, metavar="A,B", help="of that plan, for a quantity assay")
    add("--groups", type=_names, metavar="A,B", help="of that plan: bottles or days, which share its rounds")
    add("--references", type=int, metavar="N", help="a series of this many reference runs, which then calibrates")
    add("--standards", type=_numbers, metavar="A,B", help="the same for a quantity assay: the standards' amounts")
    add("--shared", action="store_true", help="the series also calibrates every assay that has the same reference")
    add("--id", type=int, metavar="ID", help="which worklist (default: the open one)")
    add("--row", type=int, metavar="N", help="the row to skip, or the one row to run with no question asked")
    add("--reason", default="", help="for skipping or cancelling")

    add = command("check", "checks.check", "measure the reference against its limits", *_SIGNED, _assay)
    add("--amount", type=float, metavar="X", help="of the standard, for a quantity assay")
    add("--list", action="store_true", help="show the latest checks instead")

    add = command("report", "checks.report", "write a page to print and sign", *_CLIENT, _assay)
    add("output", type=Path, metavar="OUTPUT", help="an HTML file")
    add("--sample-id", metavar="ID")
    add("--lot")
    add("--model", type=int, nargs="?", const=0, metavar="ID", help="a model's validation (default: the one in force)")


def _file_commands(command: Callable[..., Add]) -> None:
    add = command("import", "transfer.import_runs", "read recordings or feature tables", *_SIGNED, _assay)
    add("paths", type=Path, nargs="+", metavar="PATH", help="files, folders or zips")
    add("--dry-run", action="store_true", help="show what would be added, skipped and excluded, and store nothing")
    add(
        "--replace",
        action="store_true",
        help="redo an import: exclude what it stored of these files, and add them anew",
    )
    add("--purpose", choices=PURPOSES, help="default: training for a labelled run, else sample")

    add = command("export", "transfer.export", "write a table, the recordings or the model", *_CLIENT, _assay)
    add("what", choices=("runs", "features", "fingerprints", "predictions", "recordings", "model"))
    add("output", type=Path, metavar="OUTPUT", help="a .csv or .xlsx file; for recordings, a new folder or a .zip")
    add("--model", type=int, metavar="ID", help="default: the one in force")

    add = command("backup", "transfer.backup", "copy the database, even while the daemon runs", *_CLIENT)
    add("output", type=Path, nargs="?", default=Path(), metavar="OUTPUT", help="a file or a folder (default: here)")

    add = command("verify", "transfer.verify", "look for damage in the database or in a backup", _folder, _output)
    add("file", type=Path, nargs="?", metavar="FILE", help="a backup (default: the lab's database)")

    add = command("restore", "transfer.restore", "put a backup in force; stop the daemon first", _folder, _output)
    add("backup", type=Path, metavar="FILE")


def _folder(add: Add) -> None:
    """which lab"""
    add("--data", type=Path, metavar="DIR", help=f"the data folder (default {config.DATA})")
    add("--config", type=Path, metavar="FILE", help=f"default {config.SYSTEM_CONFIG}, if it can be read")


def _address(add: Add) -> None:
    """another machine"""
    add("--url", default=os.environ.get("ENOSE_URL"), help="the daemon's address (ENOSE_URL); its token is ENOSE_TOKEN")


def _output(add: Add) -> None:
    """output"""
    add("--json", action="store_true", help="print JSON")


def _operator(add: Add) -> None:
    """the record"""
    add("--operator", default=os.environ.get("USER", ""), metavar="NAME", help="who did it (default: your login)")


def _assay(add: Add) -> None:
    """with several assays"""
    add("--assay", metavar="NAME", help="which one")


def _sample(add: Add) -> None:
    """the sample"""
    add("--sample-id", metavar="ID", help="runs with the same id and lot are replicates")
    add("--lot")
    add("--expected", metavar="LABEL", help="the class that it is declared to be: it then passes or fails")
    add("--amount", type=float, metavar="X", help="for a quantity assay's training and reference runs")


_CLIENT = (_output, _folder, _address)
_SIGNED = (*_CLIENT, _operator)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"enose {version('enose')}")
        parser.exit()


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _numbers(text: str) -> list[float | None]:
    try:
        return [None if name in ("", "null") else float(name) for name in _names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError("give numbers between commas, and null for a missing one") from None


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")


def _speed(text: str) -> float | None:
    return None if text.lower() == "max" else _positive(text)
