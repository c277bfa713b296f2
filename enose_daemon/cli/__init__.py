"""The `enose` command. A subcommand's module is imported only to run it, so that the light ones start at once."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from enose_daemon.cli.output import printable
from enose_daemon.cli.parser import parse


def main(arguments: Sequence[str] | None = None) -> int:
    # The matrices are small: more threads only cost memory and take cores from the serial link.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    args = parse(sys.argv[1:] if arguments is None else arguments)
    module, _, function = args.handler.partition(".")
    try:
        return getattr(import_module(f"{__name__}.{module}"), function)(args) or 0
    except BrokenPipeError:
        # Whoever read the output, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError) as error:
        print(printable(f"enose: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
