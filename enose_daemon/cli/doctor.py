"""enose doctor: what is on the serial ports, and what stands in the way of using it."""

import argparse
import json
import sys
from dataclasses import asdict

from enose_daemon.cli.wiring import ask_wiring, wiring_questions
from enose_daemon.instrument.diagnosis import Diagnosis, diagnose
from enose_daemon.instrument.port import AUTO, NO_PORT, usb_ports
from enose_daemon.instrument.proposal import as_toml, raw_columns
from firmware_protocol import Sensor, conditions, gas_sensors

SHOWN_LINES = 8
MAX_SECONDS = 3600


def run(args: argparse.Namespace) -> int:
    """0 if there is a board that enose can use."""
    if (args.seconds is not None and not 0 < args.seconds <= MAX_SECONDS) or args.baud <= 0:
        raise ValueError(f"--seconds must be over 0 and at most {MAX_SECONDS}, and --baud over 0")
    ports = usb_ports() if args.serial == AUTO else {args.serial: ""}
    found = []
    for name, description in ports.items():
        if not args.json:
            _show(f"{name} {description}".strip())
        found.append(diagnosis := diagnose(name, args.baud, args.seconds))
        if not args.json:
            _show(*_findings(diagnosis, args.baud))
            _show(*_advice(diagnosis), "")
    if args.json:
        print(json.dumps({"ports": [_as_json(each) for each in found], "problem": None if ports else NO_PORT}))
    elif not ports:
        print(NO_PORT)
    return 0 if any(each.problem is None for each in found) else 1


def _as_json(diagnosis: Diagnosis) -> dict[str, object]:
    toml = diagnosis.settings and as_toml("lines", diagnosis.settings)
    return asdict(diagnosis) | {"toml": toml, "questions": diagnosis.questions + wiring_questions(diagnosis)}


def _findings(diagnosis: Diagnosis, baud: int) -> list[str]:
    text = [f"  Its name across replugging is {diagnosis.steady_name}"] if diagnosis.steady_name else []
    if diagnosis.lines:
        text += [f"  At {baud} baud it prints:", *(f"    {line[:200]}" for line in diagnosis.lines[-SHOWN_LINES:])]
    if board := diagnosis.board:
        text.append(f"  {board.model} {board.serial}".rstrip() + f" speaks enose's protocol, at {board.rate_hz:g} Hz.")
        text += _channels(board.sensors)
    if diagnosis.settings:
        text.append(f"  Readings were found on {diagnosis.fitting_lines} of its {len(diagnosis.lines)} lines.")
        text += _channels(diagnosis.settings.sensors)
    if diagnosis.problem:
        text.append(f"  Problem: {diagnosis.problem}")
    return text


def _channels(channels: tuple[Sensor, ...]) -> list[str]:
    kinds = {"sensors": gas_sensors(channels), "conditions": conditions(channels)}
    return [f"  {len(of)} {kind}: {', '.join(each.name for each in of)}" for kind, of in kinds.items() if of]


def _advice(diagnosis: Diagnosis) -> list[str]:
    """At a terminal, the questions on a print-only board's wiring are asked. Otherwise they are printed."""
    settings, divider = diagnosis.settings, None
    questions = diagnosis.questions + wiring_questions(diagnosis)
    at_terminal = sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()
    if at_terminal and settings and raw_columns(settings) and (answers := ask_wiring(settings)):
        (settings, divider), questions = answers, diagnosis.questions
    text = [f"  Question: {question}" for question in questions]
    if settings:
        text += ["  Add this to the configuration file:", "", *as_toml("lines", settings).split("\n")]
    if divider and (divider.supply or divider.side):
        text += ["", *as_toml("dividers", divider).split("\n")]
    return text


def _show(*lines: str) -> None:
    """A board's bytes must not reach the terminal as its commands."""
    for line in lines:
        print("".join(letter if letter.isprintable() or letter == "\t" else "?" for letter in line), flush=True)
