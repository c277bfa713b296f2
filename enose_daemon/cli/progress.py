"""Following the instrument through its phases, on stderr."""

import sys
import time
from collections.abc import Callable

from enose_daemon.cli.output import printable, say
from enose_daemon.client import Client, Json

LOOK_EVERY_S = 0.25


def follow(client: Client, until: Callable[[Json], bool]) -> Json:
    """Shows the status until it meets the condition, and returns it. A log gets a line for each change alone."""
    said, pause, live = "", 0.01, sys.stderr.isatty()
    try:
        while not until(status := client.status()):
            doing = _doing(client, status)
            if live:
                minutes, seconds = divmod(round(status["seconds_left"] or 0), 60)
                print(f"\r\033[K{printable(doing)}  {minutes}:{seconds:02} left", end="", file=sys.stderr, flush=True)
            elif doing != said:
                say(doing)
            said, pause = doing, min(2 * pause, LOOK_EVERY_S)
            time.sleep(pause)
    finally:
        if live and said:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    return status


def _doing(client: Client, status: Json) -> str:
    run_id, collection = status["run_id"], status["collection"]
    parts = [f"Run {run_id}" if run_id else "Instrument", status["phase"] or "storing", status["prompt"]]
    if collection and run_id in collection["run_ids"]:
        parts[0] += f" (reference {len(collection['run_ids'])} of {collection['wanted']})"
    if run_id and status["phase"] == "test" and (early := client.run(run_id)["provisional"]):
        parts.append(f"provisionally {early['label']}")
    if status["storage"] != "ok":
        parts.append(status["storage"])
    return ": ".join(filter(None, parts))
