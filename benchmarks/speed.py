"""enose beside the usual stack, each pair measured in the same run, on simulated runs.

python -m benchmarks.speed [library] [frames] [service] [growth] [idle]
ENOSE_PEER=OTHER/bin/enose python -m benchmarks.speed evaluate      beside another version's command
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import multiprocessing
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tty
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import serial

from benchmarks.imports import save_features
from benchmarks.peer_service import pipeline
from benchmarks.pi import REFERENCE, Pi, require, wait_for
from benchmarks.timing import (
    CLIENTS,
    ENOSE,
    LARGE,
    SMALL,
    as_runs,
    command,
    fingerprints,
    medians,
    once,
    recorded,
    requests_a_second,
    row,
    shown,
    side_by_side,
    table,
    trained_pi,
)
from enose_daemon.cli import heap
from enose_daemon.client import Client
from enose_daemon.drift import DriftClassifier, solve_odcm
from enose_daemon.features import COLUMNS, TRANSFORMS, Floats, Recording
from enose_daemon.instrument import Instrument
from firmware_protocol import Durations

REFERENCES = 8
Labelled = tuple[Floats, np.ndarray]


def quicker(what: str, ours: float, peer: float) -> None:
    row(what, shown(ours), shown(peer), f"{peer / ours:.1f}×")


def library() -> None:
    # As in the daemon, and for the peer too.
    heap.use_one()
    as_the_daemon = DriftClassifier(len(COLUMNS), transforms=TRANSFORMS)
    _library_at(
        f"441 runs × 32 sensors × {len(COLUMNS)} columns", as_the_daemon, fingerprints(441), fingerprints(441, 1)
    )
    _library_at("36,000 rows × 128 features", DriftClassifier(), table(*LARGE), table(441, 128, 1))
    _odcm(table(*LARGE), table(441, 128, 1))


def _library_at(size: str, ours: DriftClassifier, training: Labelled, drifted: Labelled) -> None:
    (x, y), (later, labels) = training, drifted
    references, one = later[labels == REFERENCE][:REFERENCES], later[:1]
    ours, peer = ours.fit(x, y).calibrate(references, REFERENCE), pipeline().fit(x, y)

    def served() -> DriftClassifier:
        """It has a period of its own: closing that is part of a calibration's work."""
        return deepcopy(ours).observe(later[:200])

    times = side_by_side(partial(served().assess, one), lambda: peer.predict_proba(one))
    quicker(f"One answer with its status, {size}", *times)

    both, both_labels = np.vstack([x, references]), np.concatenate([y, [REFERENCE] * REFERENCES])

    # Each with its first answer, in case a solve is put off until then.
    def calibrate(model: DriftClassifier) -> float:
        return once(lambda: model.calibrate(references, REFERENCE).assess(one))

    def refit() -> float:
        return once(lambda: pipeline().fit(both, both_labels).predict_proba(one))

    def turn() -> tuple[float, float]:
        models = [served() for _ in range(9)]
        return median(map(calibrate, models)), median(refit() for _ in range(3))

    quicker(f"A calibration, {size}", *medians(turn() for _ in range(15)))


def _odcm(training: Labelled, drifted: Labelled) -> None:
    (x, y), (later, labels) = training, drifted
    odcm, one_hot = DriftClassifier(method="odcm").fit(x, y), (y[:, None] == np.unique(y)).astype(float)
    earlier, references = x[y == REFERENCE][:REFERENCES], later[labels == REFERENCE][:REFERENCES]

    def equation_14() -> np.ndarray:
        z, t_s, t_t = ((each - x.mean(axis=0)) / x.std(axis=0) for each in (x, earlier, references))
        return solve_odcm(z, one_hot, t_s, t_t, lambdas=(10, 100, 0, 100 * len(x), len(x) / 100))[1]

    times = side_by_side(lambda: odcm.calibrate(references, REFERENCE).predict(later[:1]), equation_14)
    quicker("A calibration with ODCM, 36,000 rows × 128 features", *times)


class Counter:
    """Listens to the instrument, and keeps the whole cycle."""

    def __init__(self) -> None:
        self.over, self.frames = threading.Event(), 0
        self.connected = self.disconnected = self.progressed = self.tested = self.status_changed = lambda *_: None

    def ended(self, recording: Recording, failure: str | None) -> None:
        self.frames = len(recording)
        self.over.set()


def frames() -> None:
    with ExitStack() as stack:
        link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "board")
        simulate = [ENOSE, "simulate", "--link", link, "--speed", "max"]
        board = stack.enter_context(subprocess.Popen(simulate, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL))
        stack.callback(board.terminate)
        wait_for(link.exists, "the simulator")
        instrument = Instrument(str(link), counter := Counter())
        instrument.start()
        stack.callback(instrument.close)
        wait_for(lambda: instrument.status().board, "the greeting")
        seconds = once(lambda: (instrument.begin(Durations(50_000, 50_000, 0)), counter.over.wait()))
        require(counter.frames == 100_000, f"only {counter.frames} frames arrived")

    lines = [",".join(f"{value:.0f}" for value in frame) + "\n" for frame in recorded(1)[0].recording.readings] * 3
    board_end, host_end = os.openpty()
    tty.setraw(host_end)
    with serial.Serial(os.ttyname(host_end), timeout=5) as port:
        writer = multiprocessing.Process(target=os.write, args=(board_end, "".join(lines).encode()))
        writer.start()
        peer = once(lambda: [[float(word) for word in port.readline().split(b",")] for _ in lines])
        writer.join()
    quicker("A frame of 32 sensors from a pty", seconds / counter.frames, peer / len(lines))


def service() -> None:
    with trained_pi(recorded(SMALL[0])) as pi, ExitStack() as stack:
        np.savez(pi.data.parent / "runs.npz", **dict(zip("xy", table(*SMALL), strict=True)))
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        script = [sys.executable, Path(__file__).with_name("peer_service.py"), pi.data.parent, str(port)]
        peer, other = stack.enter_context(subprocess.Popen(script)), Client(f"http://127.0.0.1:{port}")
        stack.callback(peer.terminate)

        body = {"features": table(*SMALL)[0][0].tolist()}

        def answers() -> object:
            with suppress(ConnectionError):
                return other.call("POST", "/predict", body)

        wait_for(answers, "the peer")
        # A daemon that has only just been trained still holds what that took.
        pi.start()
        pi.ready()
        pi.measure("beer")
        pi.ready()
        pi.client.call("POST", "/predict", body)
        ours, theirs = (psutil.Process(each.pid).memory_info().rss / 2**20 for each in (pi.process, peer))
        row("Resident memory, idle, with a model", f"{ours:.0f} MiB", f"{theirs:.0f} MiB", f"{ours / theirs:.2f}×")

        for what, sent in (("POST /predict: compute and store", body), ("GET /predict: repeat", None)):
            for clients in (CLIENTS, 1):
                ours, theirs = medians(
                    [requests_a_second(f"{each.url}/predict", 1, sent, clients) for each in (pi.client, other)]
                    for _ in range(5)
                )
                rates = (f"{rate:,.0f} a second" for rate in (ours, theirs))
                row(f"{what} an answer, {clients} at once", *rates, f"{ours / theirs:.1f}×")

        commands = {name: command(ENOSE, name, "--data", pi.data) for name in ("--help", "status", "predict")}
        imports = command(sys.executable, "-c", "import fastapi, sqlalchemy, scipy.linalg")
        *times, peer_time = side_by_side(*commands.values(), imports)
        for name, seconds in zip(commands, times, strict=True):
            quicker(f"enose {name}, start to exit", seconds, peer_time)


def growth() -> None:
    """The peer is the same daemon with 1,000 stored runs. The ratio is how much longer it takes with 100,000."""
    samples = as_runs(100_000 - SMALL[0], purpose="sample")
    with ExitStack() as stack:
        labs = [stack.enter_context(trained_pi(as_runs(SMALL[0]) + samples[: n - SMALL[0]])) for n in (100_000, 1000)]

        def calibrate(pi: Pi) -> float:
            for _ in range(2):
                pi.measure(REFERENCE, "reference")
            pi.ready()
            return once(lambda: pi.client.calibrate(force=True))

        def predict(pi: Pi) -> float:
            # A write comes first, so that the answer is not one that the daemon remembers.
            pi.client.correct(1, note=str(time.monotonic()))
            return once(pi.client.predict)

        def start(pi: Pi) -> float:
            pi.stop()
            return once(lambda: (pi.start(), pi.client.predict()))

        measures = {
            "GET /predict": predict,
            "The first page of runs": lambda pi: once(lambda: pi.client.call("GET", "/runs")),
            "POST /calibrate": calibrate,
            "Start-up": start,
        }
        for what, measure in measures.items():
            many, few = medians([measure(pi) for pi in labs] for _ in range(11))
            row(f"{what}, 100,000 stored runs against 1,000", shown(many), shown(few), f"{many / few:.2f}× as long")


def evaluate() -> None:
    """Each version imports the same table into a lab of its own. Processor time, of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        rows = save_features(Path(folder, "table.csv"), *LARGE)

        def seconds(enose: str, data: Path) -> float:
            command(enose, "import", rows, "--data", data)()
            before = os.times()
            command(enose, "evaluate", "--data", data)()
            return os.times().children_user + os.times().children_system - before.children_user - before.children_system

        times = seconds(ENOSE, Path(folder, "ours")), seconds(os.environ["ENOSE_PEER"], Path(folder, "peer"))
    quicker("enose evaluate, 36,000 stored rows × 128 features", *times)


def idle() -> None:
    with trained_pi(as_runs(SMALL[0])) as pi:
        daemon = psutil.Process(pi.process.pid)
        time.sleep(2)
        row("Processor time of an idle daemon", f"{daemon.cpu_percent(interval=20):.2f} % of a core", "", "")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (library, frames, service, growth, idle)}
    if "ENOSE_PEER" in os.environ:
        parts["evaluate"] = evaluate
    row("What", "enose", "Peer", "Ratio")
    row(*["---"] * 4)
    for name in sys.argv[1:] or parts:
        parts[name]()
