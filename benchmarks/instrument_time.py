"""How much of the instrument's time the adaptive cycle saves, and what it costs in accuracy.

ENOSE_DATA=FOLDER python -m benchmarks.instrument_time [wine] [beverages] [simulator]
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import mean

import numpy as np

from enose_daemon import files
from enose_daemon.api.server import serving
from enose_daemon.client import Client
from enose_daemon.features import Recording, extract
from enose_daemon.features.levels import change, levels, median, window
from enose_daemon.lab import early, exchange, quality, runs, training
from enose_daemon.lab.asks import Training
from enose_daemon.lab.context import Lab
from enose_daemon.lab.settings import settings_from
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic
from firmware_protocol import Durations, Phase

ADAPTIVE = {"cycle": {"adaptive": True}}
TEA = "pu'erh tea"


def left_out(recorded: list[files.ImportedRun], unit: Callable[[files.ImportedRun], object]) -> dict[str, float]:
    """A lab is trained without each unit in turn, and meets that unit's curves moment by moment."""
    shares, right_early, right_in_full = [], 0, 0
    for held in dict.fromkeys(map(unit, recorded)):
        with tempfile.TemporaryDirectory() as data, closing(Lab(settings_from({"data": data, **ADAPTIVE}))) as lab:
            exchange.store(lab, [run for run in recorded if unit(run) != held])
            training.train(lab, Training())
            moments = early.Early(lab).prepare(lab.trained())
            for run in recorded:
                if unit(run) == held and (curves := run.recording):
                    in_full = lab.trained().classifier.predict(quality.masked([extract(curves).values]))[0]
                    label, share = _first_safe(moments, curves) or (in_full, 1.0)
                    shares.append(share)
                    right_early += label == run.label
                    right_in_full += in_full == run.label
    return {
        "runs": len(shares),
        "share of test": mean(shares),
        "right early": right_early,
        "right in full": right_in_full,
    }


def _first_safe(moments: list[early.Moment], curves: Recording) -> tuple[str, float] | None:
    test = curves.during(Phase.TEST)
    elapsed = test.seconds - test.seconds[0]
    for moment in moments:
        # The first frame at or after the moment: no earlier one could have told.
        seen = float(elapsed[min(np.searchsorted(elapsed, moment.exposure), len(elapsed) - 1)])
        if (glimpse := early.glimpse(moments, curves.cut(seen))) and glimpse.safe:
            return glimpse.answer.label, seen / test.duration
    return None


def wine(data: Path) -> dict[str, float]:
    return left_out(files.read([data / "wine"]), lambda run: run.group)


def beverages(data: Path) -> dict[str, float]:
    july = [run for run in files.read([data / "beverages"]) if run.group == "2016-07-28"]
    return left_out(july, lambda run: run.source)


def simulator(seed: int = 1, speed: float = 200, repeats: int = 3) -> dict[str, float]:
    """Through the pty, so that the time that a command takes to reach the board counts too."""
    board = Synthetic(seed)
    samples = [(beverage, strength) for strength in STRENGTHS for beverage in BEVERAGES]
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), board, speed) as rig:
        settings = settings_from({"data": folder, "serial": str(rig.link), "http_port": 0, **ADAPTIVE})
        with serving(settings) as daemon:
            client, lab = Client(daemon.url), daemon.station.lab
            taught = [(beverage, _record(board, beverage, strength)) for beverage, strength in samples * 3]
            exchange.store(
                lab, [files.ImportedRun("", curves.sensors, curves, label=label) for label, curves in taught]
            )
            client.train(TEA)
            next(status for _, status in client.events("status") if status["instrument"] == "connected")
            references, cycles, right = [], [], 0
            for repeat in range(repeats):
                board.age(1)
                board.present(TEA, STRENGTHS[1])
                client.calibrate(collect=8, until_enough=True)
                client.wait_until_free()
                collection = client.status()["collection"]
                if collection["state"] != "calibrated":
                    raise RuntimeError(collection["message"])
                references.append(len(collection["run_ids"]))
                # A real baseline leaves ample time for this, and one at this speed does not.
                daemon.station.answers.early.prepare(lab.trained())
                for beverage, strength in samples[repeat::3]:
                    board.present(beverage, strength)
                    run = client.measure()
                    right += client.predict()["label"] == beverage
                    client.wait_until_free()
                    cycles.append(runs.stored_curves(lab, run["id"]))
    return {
        "runs": len(cycles),
        "right": right,
        "minutes to the answer": mean(curves.cut(np.inf).duration for curves in cycles) / 60,
        "minutes a cycle": mean(curves.duration for curves in cycles) / 60,
        "longest cycle": max(curves.duration for curves in cycles) / 60,
        "worst carry-over %": 100 * max(map(_carry_over, cycles)),
        "reference runs": mean(references),
    }


def _record(board: Synthetic, beverage: str, strength: float) -> Recording:
    board.present(beverage, strength)
    return board.record(Durations())


def _carry_over(curves: Recording) -> float:
    """What is left of the response, over all sensors, in the last 5 s of the cleaning."""
    r0, rs = (median(levels(window(curves.during(phase)))) for phase in (Phase.BASELINE, Phase.TEST))
    left = change(curves.sensors, r0, median(levels(curves.rows(slice(-5, None)))))
    return float(np.linalg.norm(left) / np.linalg.norm(change(curves.sensors, r0, rs)))


if __name__ == "__main__":
    for name in sys.argv[1:] or ("wine", "beverages", "simulator"):
        real = {"wine": wine, "beverages": beverages}.get(name)
        figures = real(Path(os.environ["ENOSE_DATA"])) if real else simulator()
        print(name if real else "simulated", *(f"{key}: {value:.3g}" for key, value in figures.items()), sep="   ")
