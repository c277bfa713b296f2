"""enose serve: the daemon, until it is told to stop."""

import argparse
import gc
import logging
import os
import signal
import sys
import threading
from contextlib import ExitStack

from enose_daemon.cli import heap
from enose_daemon.cli.connection import configured
from enose_daemon.cli.output import say

log = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
# sd-daemon(3): the journal reads a line's priority from its prefix.
PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
# A request gives up Python's lock at each call to SQLite, and beside a long job waits this long to get it back.
# The default is 5 ms.
SWITCH_INTERVAL_S = 0.0005
TRIM_EVERY_S = 60


class JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(f"<{PRIORITIES.get(record.levelno, 2)}>{line}" for line in super().format(record).splitlines())


def run(args: argparse.Namespace) -> int:
    """Exits with EX_CONFIG (78) for what only a person can mend, so that systemd does not start it over and over."""
    heap.use_one()
    stop = stop_signal()
    from enose_daemon.api.server import CannotListen, notify_systemd, serving
    from enose_daemon.lab.settings import settings_from
    from enose_daemon.store.errors import CannotWrite, InUse

    with ExitStack() as stack:
        try:
            settings = settings_from(configured(args))
            start_logging(settings.log_level)
            daemon = stack.enter_context(serving(settings))
        except (ValueError, OSError) as error:
            say(f"enose: {error}")
            notify_systemd(f"STATUS={' '.join(str(error).split())}")
            return 1 if isinstance(error, CannotListen | CannotWrite | InUse) else os.EX_CONFIG
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        # A full collection stops every thread. From now on it passes over the modules, which stay anyway.
        gc.freeze()
        log.info("Serving %s at %s", settings.data, daemon.url)
        notify_systemd(f"READY=1\nSTATUS=Serving at {daemon.url}")
        while not stop.wait(TRIM_EVERY_S):
            heap.trim()
        notify_systemd("STOPPING=1")
    log.info("Stopped")
    return 0


def stop_signal(numbers: tuple[int, ...] = STOP_SIGNALS) -> threading.Event:
    """Set by a thread that reads the wakeup pipe. A handler would not do: it only runs in the main thread, and that
    sleeps on if the kernel hands the signal to another."""
    stop, (heard, told) = threading.Event(), os.pipe()

    def listen() -> None:
        while os.read(heard, 1)[0] not in numbers:
            pass
        stop.set()

    os.set_blocking(told, False)
    signal.set_wakeup_fd(told)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    threading.Thread(target=listen, name="signals", daemon=True).start()
    return stop


def start_logging(level: str) -> None:
    handler, stream = logging.StreamHandler(), os.fstat(2)
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(
        JournalFormatter() if to_journal else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("enose_daemon").setLevel(level.upper())
