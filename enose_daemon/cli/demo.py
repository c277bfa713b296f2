"""enose demo: a simulated board and the daemon together, through training, drift, calibration and a pass or fail."""

import argparse
import socket
import tempfile
import threading
from pathlib import Path

from pydantic import BaseModel

from enose_daemon import config
from enose_daemon.api.server import serving
from enose_daemon.cli.measure import finding_text
from enose_daemon.cli.output import table
from enose_daemon.cli.serve import start_logging, stop_signal
from enose_daemon.client import Client, Purpose
from enose_daemon.lab.events import Topic
from enose_daemon.lab.responses.runs import RunView
from enose_daemon.lab.settings import settings_from
from enose_daemon.simulator import BEVERAGES, EMPTY, STRENGTHS, Simulator, Synthetic
from enose_daemon.simulator.chemistry import UNTAUGHT

REFERENCE = "pu'erh tea"
REFERENCE_RUNS = 4
MONTHS = 3
STANDARD, STANDARD_RUNS, LOT = "wine", 10, "L1"
SAMPLES = [(beverage, strength) for strength in STRENGTHS for beverage in BEVERAGES]
# Afterwards a 16-minute cycle takes 24 s.
SPEED = 40


def run(args: argparse.Namespace) -> None:
    stop, board = stop_signal(), Synthetic(args.seed)
    start_logging("warning")
    port = args.http_port if args.http_port is not None else 0 if args.once else _usual_port()
    with (
        tempfile.TemporaryDirectory(prefix="enose-demo-") as folder,
        Simulator(Path(folder, "board"), board, None) as rig,
    ):
        settings = settings_from({"serial": str(rig.link), "data": Path(folder, "data"), "http_port": port})
        with serving(settings) as daemon:
            _story(Client(daemon.url), board, stop)
            if args.once:
                return

            def fill_vial(topic: Topic, event: BaseModel) -> None:
                if isinstance(event, RunView) and event.state == "running":
                    board.present(*_vial(event))

            rig.speed = SPEED
            _show(f"\nThe console is at {daemon.url}, and the board runs at {SPEED} times real time. Try:")
            _show(f"  curl {daemon.url}/predict\n  {daemon.url}/reports/lot?lot={LOT}")
            _show("Ctrl-C ends the demo and deletes its runs.")
            with daemon.station.events.listening(fill_vial, "run"):
                stop.wait()


def _vial(run: RunView) -> tuple[str, float]:
    """What a careful operator would put in. Of the standard's samples, every fourth has turned to vinegar."""
    if run.purpose == "blank":
        return EMPTY, STRENGTHS[1]
    if run.assay == STANDARD:
        return UNTAUGHT if run.purpose == "sample" and run.id % 4 == 0 else STANDARD, STRENGTHS[1]
    beverage, strength = SAMPLES[run.id % len(SAMPLES)]
    if (declared := run.label or run.expected) in BEVERAGES:
        beverage = str(declared)
    return beverage, STRENGTHS[1] if run.purpose in ("reference", "check") else strength


def _story(client: Client, board: Synthetic, stop: threading.Event) -> None:
    def measure(purpose: Purpose, beverage: str, strength: float, **more: str) -> int:
        if stop.is_set():
            raise KeyboardInterrupt
        board.present(beverage, strength)
        return client.measure(purpose, None if purpose == "sample" else beverage, **more)["id"]

    def score(when: str) -> tuple[str, str, int]:
        answers = [(client.predict(measure("sample", *sample)), sample[0]) for sample in SAMPLES]
        wrong = [answer for answer, beverage in answers if answer["label"] != beverage]
        right = len(answers) - len(wrong)
        return when, f"{right / len(answers):.0%} ({right} of {len(answers)})", sum(a["status"] == "ok" for a in wrong)

    next(status for _, status in client.events("status") if status["instrument"] == "connected")
    _show(f"A simulated board with {len(board.board.sensors)} sensors is on a pty. All that follows is simulated.")
    _show(f"Training on {len(BEVERAGES)} beverages at {len(STRENGTHS)} strengths, three times each ...")
    for sample in SAMPLES * 3:
        measure("training", *sample)
    _show(f"  {client.train(REFERENCE)['report']['accuracy']:.0%} right on left-out runs.")
    _show(f"The sensors age by {MONTHS} months. Measuring samples ...")
    board.age(MONTHS)
    before = score("before calibration")
    _show(f"Calibrating on {REFERENCE_RUNS} runs of {REFERENCE}, then measuring new samples ...\n")
    for _ in range(REFERENCE_RUNS):
        measure("reference", REFERENCE, STRENGTHS[1])
    client.calibrate()
    _show(table(("", "accuracy", "wrong yet confident"), [before, score("after calibration")]))

    _show(f"\nPass or fail: training on {STANDARD_RUNS} runs of good {STANDARD} alone ...\n")
    client.create_assay(STANDARD, "conformity")
    for _ in range(STANDARD_RUNS):
        measure("training", STANDARD, STRENGTHS[1], assay=STANDARD)
    client.train(assay=STANDARD)
    rows = []
    for number, beverage in enumerate((STANDARD, UNTAUGHT), 1):
        result = client.predict(
            measure("sample", beverage, STRENGTHS[1], assay=STANDARD, sample_id=f"S-{number}", lot=LOT)
        )
        rows.append((result["sample_id"], beverage, finding_text(result)))
    _show(table(("sample", "in the vial", "result"), rows))


def _usual_port() -> int:
    try:
        socket.create_server((config.HOST, config.HTTP_PORT)).close()
    except OSError:
        return 0
    return config.HTTP_PORT


def _show(text: str) -> None:
    print(text, flush=True)
