"""enose serve: the daemon, until it is told to stop."""

import argparse
import logging
import os
import signal
import threading

from enose_daemon.cli.connection import configured

log = logging.getLogger(__name__)

# sd-daemon(3): the journal reads a line's priority from its prefix.
PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(f"<{PRIORITIES.get(record.levelno, 2)}>{line}" for line in super().format(record).splitlines())


def run(args: argparse.Namespace) -> None:
    stop = stop_signal()
    from enose_daemon.api.server import notify_systemd, serving
    from enose_daemon.lab.settings import settings_from

    settings = settings_from(configured(args))
    start_logging(settings.log_level)
    with serving(settings) as daemon:
        log.info("Serving %s at %s", settings.data, daemon.url)
        notify_systemd("READY=1")
        stop.wait()
        notify_systemd("STOPPING=1")
    log.info("Stopped")


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def start_logging(level: str) -> None:
    handler, stream = logging.StreamHandler(), os.fstat(2)
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    handler.setFormatter(
        JournalFormatter() if to_journal else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("enose_daemon").setLevel(level.upper())
