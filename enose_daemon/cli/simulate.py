"""enose simulate: a virtual board that takes commands from its terminal."""

import argparse
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from enose_daemon.cli.serve import STOP_SIGNALS, stop_signal
from enose_daemon.simulator import Replay, Simulator, Source, Synthetic
from firmware_protocol import gas_sensors

HELP = """\
present SMELL [STRENGTH]   what the next runs smell, such as: present green tea 0.25
age MONTHS | chill         the sensors drift, or go cold
humidity PERCENT | temperature CELSIUS     the room changes, and moves the sensors
kill N | saturate N | nan N | heal     sensor N (from 0) fails, or all work again
reboot | unplug | replug | stray | flood | drop COUNT | corrupt COUNT | noise SHARE
print SHAPE | expose | remove          a board that only prints, and its operator"""


def run(args: argparse.Namespace) -> int:
    simulator = Simulator(args.link, _source(args), args.speed, on_run=lambda smell: _say(f"Run: {smell}"))
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    stop = stop_signal(STOP_SIGNALS if under_nohup else (*STOP_SIGNALS, signal.SIGHUP))
    # Reading the terminal from the background then fails, instead of suspending the board.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with simulator:
        _say(f"A simulated board with {len(gas_sensors(simulator.source.board.sensors))} sensors is at {args.link}")
        if os.isatty(0):
            _say("Type help for its commands.")
        if sys.stdin:
            threading.Thread(target=_take_commands, args=(simulator,), name="commands", daemon=True).start()
        stop.wait()
    return 0


def _take_commands(simulator: Simulator) -> None:
    # Not sys.stdin itself: Python cannot shut down while a thread holds that one's lock.
    with suppress(OSError, UnicodeDecodeError), os.fdopen(sys.stdin.fileno(), closefd=False) as terminal:
        for line in terminal:
            _say(obey(simulator, line))


def obey(simulator: Simulator, line: str) -> str:
    """Carries out one typed command, and returns the answer."""
    verb, *words = line.split() or [""]
    argument = " ".join(words)
    commands: dict[str, Callable[[], None]] = {
        "present": lambda: _present(_synthetic(simulator), words),
        "age": lambda: _synthetic(simulator).age(float(argument)),
        "chill": lambda: _synthetic(simulator).chill(),
        "humidity": lambda: _synthetic(simulator).set_room(humidity=float(argument)),
        "temperature": lambda: _synthetic(simulator).set_room(temperature=float(argument)),
        "kill": lambda: simulator.kill_sensor(int(argument)),
        "saturate": lambda: simulator.saturate_sensor(int(argument)),
        "nan": lambda: simulator.nan_sensor(int(argument)),
        "heal": simulator.heal_sensors,
        "reboot": simulator.reboot,
        "unplug": simulator.unplug,
        "replug": simulator.replug,
        "stray": simulator.stray_bytes,
        "flood": simulator.flood,
        "drop": lambda: simulator.drop_lines(int(argument or 1)),
        "corrupt": lambda: simulator.corrupt_lines(int(argument or 1)),
        "noise": lambda: simulator.noisy_cable(float(argument)),
        "print": partial(simulator.print_only, argument or "csv"),
        "expose": simulator.expose,
        "remove": partial(simulator.expose, False),
    }
    if verb not in commands:
        return HELP
    try:
        commands[verb]()
    except (ValueError, OSError) as error:
        return f"Not done: {error}"
    return "Done"


def _source(args: argparse.Namespace) -> Source:
    if args.replay:
        if args.samples or args.conditions:
            raise ValueError("a replay plays the rows of its runs.csv: leave out --samples and --conditions")
        return Replay(args.replay)
    source = Synthetic(args.seed, args.sensors, conditions=args.conditions)
    if args.samples:
        source.present(args.samples)
    return source


def _synthetic(simulator: Simulator) -> Synthetic:
    if not isinstance(simulator.source, Synthetic):
        raise ValueError("a replay plays its recordings as they are")
    return simulator.source


def _present(source: Synthetic, words: list[str]) -> None:
    if words and not words[-1][0].isalpha():
        source.present(" ".join(words[:-1]), float(words[-1]))
    else:
        source.present(" ".join(words))


def _say(text: str) -> None:
    """A line that cannot go out at once is left out: a closed or unread pipe must not stop the board."""
    with suppress(OSError):
        if select.select([], [1], [], 0)[1]:
            os.write(1, f"{text}\n".encode(errors="replace"))
