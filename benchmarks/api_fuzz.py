"""schemathesis on every operation of the API: python -m benchmarks.api_fuzz [--examples N] [--seed S]

Four daemons are tried: with and without a model, and with and without a board. Exits with an error on any 5xx
answer, on any fault in the daemon's log, or if the database is unsound afterwards.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

import httpx
import schemathesis
from hypothesis import HealthCheck, given, seed, settings

from benchmarks.pi import PATIENCE_S, REFERENCE, Pi, pi_in, report, require
from enose_daemon.client import Json
from enose_daemon.simulator import BEVERAGES, STRENGTHS

ENDLESS = "/events"
PHASES = "coverage,fuzzing,stateful"


def fuzz_answers(pi: Pi, examples: int, random_seed: int, phases: str) -> list[int]:
    """The status of each answer. A `wait` is safe: the simulated board ends any run within moments."""
    calls = pi.log.with_name("calls.har")
    options = {
        "checks": "not_a_server_error",
        "phases": phases,
        "exclude-path": ENDLESS,
        "max-examples": examples,
        "seed": random_seed,
        "max-redirects": 0,
        "request-timeout": PATIENCE_S,
        "suppress-health-check": "all",
        "generation-database": "none",
        "warnings": "off",
        "report-har-path": calls,
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{pi.client.url}/openapi.json", "--no-color"]
    command += [f"--{name}={value}" for name, value in options.items()]
    done = subprocess.run(command, cwd=pi.log.parent, capture_output=True, text=True, check=False)
    pi.require_no_crash()
    require(done.returncode == 0, f"{done.stdout[-8000:]}{done.stderr[-2000:]}")
    return [entry["response"]["status"] for entry in json.loads(calls.read_bytes())["log"]["entries"]]


def fuzz_stream(pi: Pi, examples: int, random_seed: int) -> list[int]:
    """The command would read the stream to its end, and it has none. So its cases are sent from here."""
    operation, statuses = schemathesis.openapi.from_url(f"{pi.client.url}/openapi.json")[ENDLESS]["GET"], []
    valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @seed(random_seed)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(valid | invalid)
    def listen(case: schemathesis.Case) -> None:
        with http.stream("GET", ENDLESS, params=case.query) as response:
            require(next(response.iter_bytes()), "the stream began with nothing")
            statuses.append(response.status_code)

    with httpx.Client(base_url=pi.client.url, timeout=PATIENCE_S, trust_env=False) as http:
        listen()
    return statuses


def add_quality_control(pi: Pi) -> None:
    """So that the routes of assays, worklists, checks and reports find something."""
    client = pi.client
    client.create_assay("standard", "conformity")
    client.create_assay("strength", "quantity", unit="%")
    for strength in STRENGTHS * 2:
        for assay, share, amount in (("standard", 0.25, None), ("strength", strength, 100 * strength)):
            pi.ready()
            pi.source.present(REFERENCE, share)
            client.measure("training", assay=assay, amount=amount)
    for assay in ("standard", "strength"):
        client.train(assay=assay)
    pi.ready()
    client.measure(assay="standard", sample_id="0", lot="0")
    pi.measure(REFERENCE, "check")
    client.call("POST", "/worklists", {"rows": [{"sample_id": "0", "replicates": 3}]})


def fuzz(folder: Path, model: bool, board: bool, examples: int, random_seed: int = 0, phases: str = PHASES) -> Json:
    with pi_in(folder, random_seed) as pi:
        pi.start()
        pi.ready()
        if model:
            pi.train(BEVERAGES[2:5])
            for purpose in ("sample", "reference", "reference"):
                pi.measure(REFERENCE, purpose)
            pi.client.calibrate(force=True)
            add_quality_control(pi)
        if not board:
            pi.ready()
            pi.simulator.unplug()
            pi.start()
        statuses = fuzz_stream(pi, examples, random_seed) + fuzz_answers(pi, examples, random_seed, phases)
        require(max(statuses) < 500, f"there was a {max(statuses)}")
        require(pi.client.health()["storage"] == "ok", "the store is in trouble")
        pi.stop()
        pi.require_sound()
        pi.require_no_crash()
    return Counter(f"answers of {status // 100}xx" for status in sorted(statuses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100, help="for each operation")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for model, board in product((True, False), repeat=2):
        print(f"{'A' if model else 'No'} model, {'a' if board else 'no'} board:", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            report(fuzz(Path(scratch), model, board, args.examples, args.seed))
