"""How much of the instrument's time the adaptive cycle saves, and what it costs in accuracy.

ENOSE_DATA=FOLDER python -m benchmarks.instrument_time [wine] [beverages] [simulator]
"""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import numpy as np

from enose_daemon import files
from enose_daemon.api.server import serving
from enose_daemon.client import Client
from enose_daemon.features import Recording
from enose_daemon.features.levels import change, levels, median, window
from enose_daemon.lab import fingerprints, imports, results
from enose_daemon.lab.acquisition.adaptive import AdaptiveCycle
from enose_daemon.lab.requests import Training
from enose_daemon.lab.settings import settings_from
from enose_daemon.lab.station import Station
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic
from enose_daemon.store.tables import Run
from firmware_protocol import Durations, Phase

ADAPTIVE = {"cycle": {"adaptive": True}}
TEA = "pu'erh tea"


def left_out(recorded: list[files.ImportedRun], unit: Callable[[files.ImportedRun], object]) -> dict[str, float]:
    """A lab is trained without each unit in turn, and meets that unit's curves as its adaptive cycle would."""
    shares, counts = [], Counter[str]()
    for held in dict.fromkeys(map(unit, recorded)):
        with tempfile.TemporaryDirectory() as data, Station(settings_from({"data": data, "serial": "none"})) as station:
            imports.import_runs(station.registry, [run for run in recorded if unit(run) != held])
            station.train(Training())
            snapshot = station.registry.trained()
            sample = Run(id=0, assay=snapshot.model.assay, purpose="sample", array_id=snapshot.model.array_id)
            for run in recorded:
                if unit(run) == held and (recording := run.recording):
                    whole = recording.cut(np.inf)
                    ended = _until_ended(AdaptiveCycle(station.registry, sample), whole)
                    shares.append(ended.during(Phase.TEST).duration / whole.during(Phase.TEST).duration)
                    for when, seen in (("early", ended), ("in full", whole)):
                        result = results.provisional(snapshot, sample, seen)
                        counts[f"right {when}"] += result.label == run.label
                        counts[f"ok {when}"] += result.status == "ok"
                        counts[f"wrong ok {when}"] += result.status == "ok" and result.label != run.label
    return {"runs": len(shares), "share of test": mean(shares), **counts}


def _until_ended(adaptive: AdaptiveCycle, whole: Recording) -> Recording:
    for frames in range(len(whole.during(Phase.BASELINE)) + 1, len(whole)):
        if adaptive.phase_is_over(so_far := whole.rows(slice(frames))):
            return so_far
    return whole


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
            client, station = Client(daemon.url), daemon.station
            taught = [(beverage, _record(board, beverage, strength)) for beverage, strength in samples * 3]
            imports.import_runs(
                station.registry,
                [files.ImportedRun("", curves.sensors, curves, label=label) for label, curves in taught],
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
                for beverage, strength in samples[repeat::3]:
                    board.present(beverage, strength)
                    run = client.measure()
                    right += client.predict()["label"] == beverage
                    client.wait_until_free()
                    cycles.append(fingerprints.stored_recording(station.store, run["id"]))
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
