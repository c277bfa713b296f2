"""How much of the instrument's time the adaptive cycle saves, and what it costs in accuracy.

ENOSE_DATA=FOLDER python -m benchmarks.instrument_time [wine] [beverages] [year] [simulator]
"""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import mean

import numpy as np

from benchmarks.pi import require
from enose_daemon import files
from enose_daemon.api.server import serving
from enose_daemon.client import Client
from enose_daemon.features import Recording, settling
from enose_daemon.features.levels import change, levels, median, window
from enose_daemon.lab import fingerprints, imports, processing, results
from enose_daemon.lab.acquisition.adaptive import AdaptiveCycle
from enose_daemon.lab.models import calibration, estimators, history
from enose_daemon.lab.models.history import Snapshot
from enose_daemon.lab.requests import Calibrating, Training
from enose_daemon.lab.responses.results import ResultView
from enose_daemon.lab.settings import settings_from
from enose_daemon.lab.station import Station
from enose_daemon.simulator import BEVERAGES, STRENGTHS, Simulator, Synthetic
from enose_daemon.store.tables import Run, now
from firmware_protocol import Durations, Phase

ADAPTIVE = {"cycle": {"adaptive": True}}
TEA = "pu'erh tea"
REFERENCES = 4
SAMPLES = [(beverage, strength) for strength in STRENGTHS for beverage in BEVERAGES]


def left_out(recorded: list[files.ImportedRun], unit: str) -> dict[str, float]:
    """The model is fitted without each group or source in turn, and meets its curves as the adaptive cycle would."""
    shares, counts = [], Counter[str]()
    with _trained_lab(recorded) as station:
        registry, store, model = station.registry, station.store, station.registry.trained().model
        (fit,) = history.steps(store, model.id, 0, 0, corrected=False)
        sample = Run(id=0, assay=model.assay, purpose="sample", array_id=model.array_id)
        for held in dict.fromkeys(getattr(run, unit) for run in recorded):
            others = [each for each in fit.examples if getattr(each.run, unit) != held]
            require(len(others) < len(fit.examples), f"{held} was not left out")
            snapshot = Snapshot(model, 0, estimators.untrained(model, model.array))
            history.apply(store, model, snapshot.estimator, fit._replace(examples=others))
            registry.snapshots = {model.assay: snapshot}
            for run in recorded:
                if getattr(run, unit) == held and (recording := run.recording):
                    whole = recording.cut(np.inf)
                    ended = _until_ended(AdaptiveCycle(registry, sample), whole)
                    shares.append(ended.during(Phase.TEST).duration / whole.during(Phase.TEST).duration)
                    for when, seen in (("early", ended), ("in full", whole)):
                        counts.update(_scored(results.provisional(snapshot, sample, seen), run.label, when))
    return {"runs": len(shares), "share of test": mean(shares), **counts}


@contextmanager
def _trained_lab(runs: list[files.ImportedRun], reference: str | None = None) -> Iterator[Station]:
    with tempfile.TemporaryDirectory() as data, Station(settings_from({"data": data, "serial": "none"})) as station:
        imports.import_runs(station.registry, runs)
        station.train(Training(reference=reference))
        yield station


def _scored(result: ResultView, truth: str | None, when: str) -> dict[str, int]:
    right, ok = result.label == truth, result.status == "ok"
    return {f"right {when}": int(right), f"ok {when}": int(ok), f"wrong ok {when}": int(ok and not right)}


def _until_ended(adaptive: AdaptiveCycle, whole: Recording) -> Recording:
    for frames in range(len(whole.during(Phase.BASELINE)) + 1, len(whole)):
        if adaptive.phase_is_over(so_far := whole.rows(slice(frames))):
            return so_far
    return whole


def wine(data: Path) -> dict[str, float]:
    return left_out(files.read([data / "wine"]), "group")


def beverages(data: Path) -> dict[str, float]:
    july = [run for run in files.read([data / "beverages"]) if run.group == "2016-07-28"]
    return left_out(july, "source")


def year(seed: int = 1, months: int = 12, calibrating: bool = True) -> dict[str, float]:
    """Two labs on the same ageing board, with 21 samples and one calibration a month, and no other labels.

    There is no pty. The adaptive lab's baseline is always the shortest that its cycle allows.
    """
    counts, shares = Counter[str](), []
    for when, baseline_s in (("early", settling.SHORTEST_BASELINE_S), ("in full", Durations().baseline)):
        board, order = Synthetic(seed), Random(seed)
        with _trained_lab(_training_runs(board), TEA) as station:
            for _ in range(months):
                for beverage, strength in order.sample(SAMPLES, len(SAMPLES)):
                    board.age(1 / len(SAMPLES))
                    run = _measure(station, _record(board, beverage, strength, baseline_s), adaptive=when == "early")
                    counts.update(_scored(results.for_run(station.registry, run.id), beverage, when))
                    if when == "early":
                        shares.append(run.exposure / run.planned_exposure)
                counts[f"months with calibration due {when}"] += station.registry.trained().calibration_due
                if calibrating:
                    for _ in range(REFERENCES):
                        _measure(station, _record(board, TEA, STRENGTHS[1], baseline_s), label=TEA)
                    calibration.calibrate(station.registry, Calibrating(force=True))
    return {"runs": len(shares), "share of test": mean(shares), **counts}


def _measure(station: Station, recording: Recording, adaptive: bool = False, label: str | None = None) -> Run:
    """What the engine does with a sample, or with a reference run if there is a `label`."""
    registry, recording, planned = station.registry, recording.cut(np.inf), None
    with station.store.write() as session:
        purpose, array_id = "reference" if label else "sample", registry.trained().model.array_id
        session.add(run := Run(purpose=purpose, label=label, array_id=array_id, state="running", measured_at=now()))
        session.flush()
        run.position = run.id
    if adaptive:
        cycle = AdaptiveCycle(registry, run)
        recording, planned = _until_ended(cycle, recording), cycle.planned_exposure
    processing.process(registry, station.events, run.id, recording, planned)
    with station.store.read() as session:
        return session.get_one(Run, run.id)


def simulator(seed: int = 1, speed: float = 200, repeats: int = 3) -> dict[str, float]:
    """Through the pty, so that the time that a command takes to reach the board counts too."""
    board = Synthetic(seed)
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), board, speed) as rig:
        settings = settings_from({"data": folder, "serial": str(rig.link), "http_port": 0, **ADAPTIVE})
        with serving(settings) as daemon:
            client, station = Client(daemon.url), daemon.station
            imports.import_runs(station.registry, _training_runs(board))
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
                for beverage, strength in SAMPLES[repeat::3]:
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


def _training_runs(board: Synthetic) -> list[files.ImportedRun]:
    recorded = [(beverage, _record(board, beverage, strength)) for beverage, strength in SAMPLES * 3]
    return [files.ImportedRun("", curves.sensors, curves, label=label) for label, curves in recorded]


def _record(board: Synthetic, beverage: str, strength: float, baseline_s: float = Durations().baseline) -> Recording:
    board.present(beverage, strength)
    return board.record(Durations(baseline=baseline_s))


def _carry_over(curves: Recording) -> float:
    """What is left of the response, over all sensors, in the last 5 s of the cleaning."""
    r0, rs = (median(levels(window(curves.during(phase)))) for phase in (Phase.BASELINE, Phase.TEST))
    left = change(curves.sensors, r0, median(levels(curves.rows(slice(-5, None)))))
    return float(np.linalg.norm(left) / np.linalg.norm(change(curves.sensors, r0, rs)))


if __name__ == "__main__":
    real, simulated = {"wine": wine, "beverages": beverages}, {"year": year, "simulator": simulator}
    for name in sys.argv[1:] or real | simulated:
        figures = real[name](Path(os.environ["ENOSE_DATA"])) if name in real else simulated[name]()
        print(name, *(f"{key}: {value:.3g}" for key, value in figures.items()), sep="   ", flush=True)
