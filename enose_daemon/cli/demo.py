"""enose demo: a simulated board and the daemon together, through training, drift and calibration."""

import argparse
import socket
import tempfile
import threading
from pathlib import Path

from pydantic import BaseModel

from enose_daemon import config
from enose_daemon.api.server import serving
from enose_daemon.cli.output import table
from enose_daemon.cli.serve import start_logging, stop_signal
from enose_daemon.client import Client, Purpose
from enose_daemon.lab.events import Topic
from enose_daemon.lab.responses import RunView
from enose_daemon.lab.settings import settings_from
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic

REFERENCE = "pu'erh tea"
REFERENCE_RUNS = 4
MONTHS = 3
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

            def fill_vial(topic: Topic, news: BaseModel) -> None:
                if isinstance(news, RunView) and news.state == "running":
                    board.present(news.label if news.label in BEVERAGES else SAMPLES[news.id % len(SAMPLES)][0])

            rig.speed = SPEED
            _show(f"\nThe console is at {daemon.url}, and the board runs at {SPEED} times real time. Try:")
            _show(f"  curl {daemon.url}/predict\nCtrl-C ends the demo and deletes its runs.")
            with daemon.station.events.listening(fill_vial, "run"):
                stop.wait()


def _story(client: Client, board: Synthetic, stop: threading.Event) -> None:
    def measure(purpose: Purpose, beverage: str, strength: float) -> int:
        if stop.is_set():
            raise KeyboardInterrupt
        board.present(beverage, strength)
        return client.measure(purpose, None if purpose == "sample" else beverage)["id"]

    def score(when: str) -> tuple[str, str, int]:
        answers = [(client.predict(measure("sample", *sample)), sample[0]) for sample in SAMPLES * 2]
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


def _usual_port() -> int:
    try:
        socket.create_server((config.HOST, config.HTTP_PORT)).close()
    except OSError:
        return 0
    return config.HTTP_PORT


def _show(text: str) -> None:
    print(text, flush=True)
