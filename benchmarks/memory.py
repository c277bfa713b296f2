"""The daemon's memory for the largest default cycle, 128 simulated sensors at 100 Hz, above that of the idle daemon.

python -m benchmarks.memory
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.pi import Pi, require
from benchmarks.timing import row
from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Durations

SENSORS, RATE_HZ = 128, 100
READINGS_MIB = sum(Durations()) * RATE_HZ * SENSORS * 8 / 2**20


def peak_above_idle(pi: Pi, work: Callable[[], object]) -> float:
    """In MiB, in a daemon that has just started."""
    pi.start()
    pi.ready()
    process = Path("/proc", str(pi.process.pid))

    def read(name: str) -> float:
        lines = dict(line.split(":") for line in (process / "status").read_text().splitlines())
        return int(lines[name].split()[0]) / 1024

    # proc(5): this sets the peak back to what is resident now.
    (process / "clear_refs").write_text("5")
    idle = read("VmRSS")
    work()
    return read("VmHWM") - idle


def main() -> None:
    board = Synthetic(sensors=SENSORS, rate_hz=RATE_HZ)
    with tempfile.TemporaryDirectory() as folder, Simulator(Path(folder, "board"), board, None) as simulator:
        pi = Pi(Path(folder), simulator, board)

        def run() -> None:
            require(pi.client.measure()["state"] == "done", "the run failed")
            pi.client.wait_until_free()

        def thinned(clients: int) -> Callable[[], object]:
            def ask() -> None:
                with ThreadPoolExecutor(clients) as pool:
                    list(pool.map(lambda _: pi.client.call("GET", "/runs/1/curves", most=500), range(clients)))

            return ask

        works = {"One cycle": run, **{f"`curves?most=500`, {count} at once": thinned(count) for count in (1, 3, 12)}}
        row("What", "Above idle", f"Over its readings ({READINGS_MIB:.0f} MiB)")
        row(*["---"] * 3)
        try:
            for what, work in works.items():
                peak = peak_above_idle(pi, work)
                row(what, f"{peak:.0f} MiB", f"{peak / READINGS_MIB:.2f}×")
        finally:
            pi.stop()


if __name__ == "__main__":
    main()
