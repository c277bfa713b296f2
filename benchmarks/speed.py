"""enose beside the usual stack, each pair measured in the same run, on simulated runs.

python -m benchmarks.speed [library] [frames] [service] [growth] [load]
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
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import serial

from benchmarks.peer_service import pipeline
from benchmarks.pi import REFERENCE, Pi, require, wait_for
from benchmarks.timing import (
    ENOSE,
    LARGE,
    SMALL,
    as_runs,
    command,
    once,
    recorded,
    requests_a_second,
    row,
    shown,
    side_by_side,
    table,
    trained_pi,
)
from enose_daemon.client import Client
from enose_daemon.drift import DriftClassifier, solve_odcm
from enose_daemon.features import Recording
from enose_daemon.instrument import Instrument
from enose_daemon.simulator import Synthetic
from firmware_protocol import Durations

REFERENCES = 8


def quicker(what: str, ours: float, peer: float) -> None:
    row(what, shown(ours), shown(peer), f"{peer / ours:.1f}×")


def library() -> None:
    for size in (SMALL, LARGE):
        _library_at(*size)


def _library_at(runs: int, sensors: int) -> None:
    (x, y), (later, labels), size = table(runs, sensors), table(SMALL[0], sensors, 1), f"{runs:,} × {sensors}"
    references, one = later[labels == REFERENCE][:REFERENCES], later[:1]
    ours, peer = DriftClassifier().fit(x, y), pipeline().fit(x, y)
    times = side_by_side(lambda: ours.predict_proba(one), lambda: peer.predict_proba(one))
    quicker(f"predict_proba of one run, {size}", *times)

    both, both_labels = np.vstack([x, references]), np.concatenate([y, [REFERENCE] * REFERENCES])
    # Each call gets a model that has served a period of its own: closing that is part of the work.
    # So is the first answer, in case a solve is put off until then.
    served = deepcopy(ours).calibrate(references, REFERENCE).observe(later[:200])
    (refit,) = side_by_side(lambda: pipeline().fit(both, both_labels), rounds=5)
    copies = [deepcopy(served) for _ in range(31)]
    quicker(
        f"calibrate, {size}",
        median(once(lambda m=m: m.calibrate(references, REFERENCE).predict(one)) for m in copies),
        refit,
    )

    if (runs, sensors) == LARGE:
        odcm, one_hot = DriftClassifier(method="odcm").fit(x, y), (y[:, None] == np.unique(y)).astype(float)
        earlier, weights = x[y == REFERENCE][:REFERENCES], (10, 100, 0, 100 * runs, runs / 100)

        def equation_14() -> np.ndarray:
            z, t_s, t_t = ((each - x.mean(axis=0)) / x.std(axis=0) for each in (x, earlier, references))
            return solve_odcm(z, one_hot, t_s, t_t, lambdas=weights)[1]

        quicker(
            f"calibrate with ODCM, {size}",
            *side_by_side(lambda: odcm.calibrate(references, REFERENCE).predict(one), equation_14),
        )


class Counter:
    """Listens to the instrument, and keeps the whole cycle."""

    def __init__(self) -> None:
        self.over, self.frames = threading.Event(), 0
        self.connected = self.disconnected = self.progressed = self.tested = lambda _: None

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

        def answers() -> object:
            with suppress(ConnectionError):
                return other.predict()

        wait_for(answers, "the peer")
        pi.client.predict()
        ours, theirs = (psutil.Process(each.pid).memory_info().rss / 2**20 for each in (pi.process, peer))
        row("Resident memory, idle, with a model", f"{ours:.0f} MiB", f"{theirs:.0f} MiB", f"{ours / theirs:.2f}×")

        turns = [[requests_a_second(f"{each.url}/predict") for each in (pi.client, other)] for _ in range(3)]
        ours, theirs = (median(rates) for rates in zip(*turns, strict=True))
        row("GET /predict, 16 clients", f"{ours:,.0f} a second", f"{theirs:,.0f} a second", f"{ours / theirs:.1f}×")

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
            many, few = (
                median(times) for times in zip(*([measure(pi) for pi in labs] for _ in range(11)), strict=True)
            )
            row(f"{what}, 100,000 stored runs against 1,000", shown(many), shown(few), f"{many / few:.2f}× as long")


def load() -> None:
    with trained_pi(as_runs(LARGE[0]), Synthetic(rate_hz=100)) as pi:
        pi.simulator.speed = 1
        pi.config.write_text("[cycle]\nbaseline_s = 10\ntest_s = 10\nclean_s = 0\n")
        pi.start()
        pi.ready()
        run_id, trainings = pi.client.start("reference")["id"], 0
        polling = threading.Thread(target=requests_a_second, args=(f"{pi.client.url}/predict", 20))
        polling.start()
        while pi.client.run(run_id)["state"] == "running":
            trainings += bool(pi.client.train(REFERENCE))
        polling.join()
        kept = len(pi.client.call("GET", f"/runs/{run_id}/curves")["seconds"])
        row(
            f"Frames kept at 100 Hz, with 16 clients and training on 36,000 runs ({trainings}×)",
            f"{kept:,} of 2,000",
            "",
            "",
        )
        require(kept == 2000 and not pi.client.status()["lost_frames"], "frames were lost")

        daemon = psutil.Process(pi.process.pid)
        time.sleep(2)
        row("Processor time of an idle daemon", f"{daemon.cpu_percent(interval=20):.2f} % of a core", "", "")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (library, frames, service, growth, load)}
    row("What", "enose", "Peer", "Ratio")
    row(*["---"] * 4)
    for name in sys.argv[1:] or parts:
        parts[name]()
