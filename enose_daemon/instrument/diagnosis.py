"""Finds out what is on a serial port."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from enose_daemon.instrument.frame_reader import FrameReader
from enose_daemon.instrument.greeting import BOOT_S, BOOTLOADER_EXIT_S
from enose_daemon.instrument.interface import NotConnected, with_hint
from enose_daemon.instrument.port import Port
from enose_daemon.instrument.printed_table import MIN_MOMENTS
from enose_daemon.instrument.proposal import Proposal, propose
from enose_daemon.instrument.protocol_driver import ProtocolDriver
from enose_daemon.instrument.settings import LineSettings
from enose_daemon.instrument.splitter import Splitter, is_garbled, parse_list
from enose_daemon.lines import parse_named
from firmware_protocol import Board, Decoder

# How long to listen if no time is given: usually, to a silent board that may be in its bootloader, and at the most.
USUAL_S, SILENT_S, LONGEST_S = 6.0, BOOT_S + BOOTLOADER_EXIT_S + 2, 90.0
# A pause this long between two lines is taken for the end of a moment.
PAUSE_S = 0.2
MAX_LINES = 500
SERIAL_LINKS = Path("/dev/serial")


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
    questions: list[str] = field(default_factory=list)


def diagnose(name: str, baud: int, seconds: float | None = None) -> Diagnosis:
    """A port that a daemon holds is reported as busy, and not a byte of it is read."""
    diagnosis = Diagnosis(name, steady_name(name))
    try:
        with closing(Port(name, baud)) as port:
            _listen(port, seconds, diagnosis)
    except NotConnected as problem:
        diagnosis.problem = with_hint(str(problem), problem.hint)
    return diagnosis


def steady_name(port: str) -> str | None:
    """The port's name across replugging. A CH340 has no serial number, so its name by id would fit any other too."""
    by_id, by_path = (
        [link for link in sorted((SERIAL_LINKS / kind).glob("*")) if link.resolve() == Path(port).resolve()]
        for kind in ("by-id", "by-path")
    )
    unique = [link for link in by_id if not link.name.startswith("usb-1a86_")]
    return next(map(str, unique + by_path + by_id), None)


def _listen(port: Port, seconds: float | None, diagnosis: Diagnosis) -> None:
    # A header is often the very first line, and one torn line does not mislead a proposal.
    splitter, decoder, driver = Splitter(keep_first=True), Decoder(), ProtocolDriver()
    # The lines, with an empty one for each pause.
    heard: list[str] = []
    opened = heard_at = time.monotonic()
    speaks = prints = False
    deadline = seconds or USUAL_S
    while len(diagnosis.lines) < MAX_LINES:
        data, now = port.read(0.05), time.monotonic()
        speaks = speaks or bool(decoder.feed(data)) or decoder.other_version is not None
        if new := splitter.feed(data)[: MAX_LINES - len(diagnosis.lines)]:
            heard += ["", *new] if now - heard_at > PAUSE_S else new
            diagnosis.lines += new
            heard_at, prints = now, prints or any(map(_has_numbers, new))
        # Other firmware may take any letter for a command, so a board that prints numbers is not spoken to.
        if speaks or not prints:
            port.write(driver.step(data, now, None))
            if driver.board:
                diagnosis.board, diagnosis.lines = driver.board, []
                return
        if now - opened < deadline:
            continue
        if speaks or not prints:
            # Whatever time was given, the greeting has to wait for the bootloader.
            limit = BOOT_S + 1 if seconds else SILENT_S
        else:
            limit = 0 if seconds or ((found := _proposal(heard)) and found.is_settled) else LONGEST_S
        if now - opened >= limit:
            break
        deadline += 1
    if speaks or not (diagnosis.lines or splitter.dropped):
        raise driver.silence()
    if not (proposal := _proposal(heard)):
        raise NotConnected(_why_unreadable(diagnosis.lines))
    reader = FrameReader(proposal.settings)
    for line in diagnosis.lines:
        reader.read(line)
    diagnosis.settings, diagnosis.questions = proposal.settings, proposal.questions
    diagnosis.fitting_lines = len(diagnosis.lines) - reader.dropped


def _proposal(lines: list[str]) -> Proposal | None:
    try:
        return propose(lines)
    except ValueError as error:
        raise NotConnected(f"the board prints more than enose can take: {error}") from error


def _has_numbers(line: str) -> bool:
    cells = parse_list(line)[1]
    return not is_garbled(line) and bool(parse_named(line).fields or (cells and cells[-1] is not None))


def _why_unreadable(lines: list[str]) -> str:
    if 2 * sum(bool(is_garbled(line)) for line in lines) >= len(lines):
        return "what the board prints is garbled: try another --baud, such as 9600"
    numbered = sum(map(_has_numbers, lines))
    if not numbered:
        return "the board prints text, but no readings: see what it says. It may be warming up, or lack its sensor"
    if numbered < MIN_MOMENTS * 3:
        return f"fewer than {MIN_MOMENTS} moments of readings came: listen for longer with --seconds"
    return (
        "no gas reading comes again and again in the same form. Counters, temperatures, humidities and pressures "
        "do not count. If the board is still warming up, listen for longer with --seconds"
    )
