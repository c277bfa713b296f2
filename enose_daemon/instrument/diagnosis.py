"""Finds out what is on a serial port."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from enose_daemon.instrument.interface import NotConnected, with_hint
from enose_daemon.instrument.port import Port
from enose_daemon.instrument.proposal import MIN_LINES, propose
from enose_daemon.instrument.protocol_driver import ProtocolDriver
from enose_daemon.instrument.settings import LineSettings
from enose_daemon.instrument.shapes import Splitter, fields, row
from firmware_protocol import Board, Decoder

MAX_LINES = 500
STEADY_NAMES = Path("/dev/serial/by-id")


@dataclass
class Diagnosis:
    """One of `board` (it speaks the protocol), `settings` (it only prints) and `problem` is set."""

    port: str
    steady_name: str | None = None
    board: Board | None = None
    settings: LineSettings | None = None
    problem: str | None = None
    lines: list[str] = field(default_factory=list)
    fitting_lines: int = 0


def diagnose(name: str, baud: int, seconds: float) -> Diagnosis:
    """A port that a daemon holds is reported as busy, and not a byte of it is read."""
    steady = (str(link) for link in sorted(STEADY_NAMES.glob("*")) if link.resolve() == Path(name).resolve())
    diagnosis = Diagnosis(name, next(steady, None))
    try:
        with closing(Port(name, baud)) as port:
            _listen(port, seconds, diagnosis)
    except NotConnected as problem:
        diagnosis.problem = with_hint(str(problem), problem.hint)
    return diagnosis


def _listen(port: Port, seconds: float, diagnosis: Diagnosis) -> None:
    splitter, decoder, conversation = Splitter(), Decoder(), ProtocolDriver()
    lines, opened = diagnosis.lines, time.monotonic()
    speaks = prints = False
    while (elapsed := time.monotonic() - opened) < seconds and len(lines) < MAX_LINES:
        data = port.read(min(0.05, seconds - elapsed))
        speaks = speaks or bool(decoder.feed(data)) or decoder.other_version is not None
        new = splitter.feed(data)[: MAX_LINES - len(lines)]
        lines += new
        prints = prints or any(map(fields, new))
        # Other firmware may take any letter for a command, so a board that prints numbers is not spoken to.
        if speaks or not prints:
            try:
                port.write(conversation.step(data, time.monotonic(), None))
            except NotConnected:
                conversation = ProtocolDriver()
            if conversation.board:
                diagnosis.board, diagnosis.lines = conversation.board, []
                return
    if not speaks and (settings := propose(lines)):
        diagnosis.settings, diagnosis.fitting_lines = settings, sum(row(line, settings) is not None for line in lines)
    elif speaks or not (lines or splitter.dropped):
        raise conversation.silence()
    elif sum("\ufffd" in line for line in lines) >= len(lines) / 2:
        diagnosis.problem = "what the board prints is garbled: try another --baud, such as 9600"
    else:
        diagnosis.problem = f"no {MIN_LINES} lines of readings have the same shape: listen for longer with --seconds"
