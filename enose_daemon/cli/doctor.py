"""enose doctor: what is on the serial ports, and what stands in the way of using it."""

import argparse
import json
from dataclasses import asdict

from enose_daemon.instrument.diagnosis import Diagnosis, diagnose
from enose_daemon.instrument.port import AUTO, NO_PORT, usb_ports
from enose_daemon.instrument.proposal import as_toml

SHOWN_LINES = 8
MAX_SECONDS = 3600


def run(args: argparse.Namespace) -> int:
    """0 if there is a board that enose can use."""
    if not 0 < args.seconds <= MAX_SECONDS or args.baud <= 0:
        raise ValueError(f"--seconds must be over 0 and at most {MAX_SECONDS}, and --baud over 0")
    ports = usb_ports() if args.serial == AUTO else {args.serial: ""}
    found = []
    for name, description in ports.items():
        if not args.json:
            print(_printable(f"{name} {description}".strip()), flush=True)
        found.append(diagnose(name, args.baud, args.seconds))
        if not args.json:
            print(*map(_printable, _report(found[-1], args.baud)), "", sep="\n")
    if args.json:
        print(json.dumps({"ports": [_as_json(each) for each in found], "problem": None if ports else NO_PORT}))
    elif not ports:
        print(NO_PORT)
    return 0 if any(each.problem is None for each in found) else 1


def _as_json(diagnosis: Diagnosis) -> dict[str, object]:
    return asdict(diagnosis) | {"toml": diagnosis.settings and as_toml(diagnosis.settings)}


def _report(diagnosis: Diagnosis, baud: int) -> list[str]:
    text = [f"  Its name across replugging is {diagnosis.steady_name}"] if diagnosis.steady_name else []
    if diagnosis.lines:
        text += [f"  At {baud} baud it prints:", *(f"    {line[:200]}" for line in diagnosis.lines[-SHOWN_LINES:])]
    if board := diagnosis.board:
        text.append(f"  {board.model} {board.serial}".rstrip() + " speaks enose's protocol and needs no settings.")
        names = ", ".join(sensor.name for sensor in board.sensors)
        text.append(f"  {len(board.sensors)} sensors at {board.rate_hz:g} Hz: {names}")
    if diagnosis.settings:
        text.append(f"  These settings read {diagnosis.fitting_lines} of its {len(diagnosis.lines)} lines.")
        text += ["  Check that only gas sensors are left, and add them to the configuration file:", ""]
        text += as_toml(diagnosis.settings).split("\n")
        text.append("# full_scale = 1023  # if the readings are counts or volts from dividers: the highest possible")
    if diagnosis.problem:
        text.append(f"  Problem: {diagnosis.problem}")
    return text


def _printable(text: str) -> str:
    """A board's bytes must not reach the terminal as its commands."""
    return "".join(letter if letter.isprintable() or letter == "\t" else "?" for letter in text)
