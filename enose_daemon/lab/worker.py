"""Work that is done in order on a thread of its own, and that waits out a full disk."""

import logging
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from enose_daemon.store import CannotWrite

log = logging.getLogger(__name__)

RETRY_S = 1.0


class Worker:
    """A job that cannot write is run again from its start, so it must write once, before it changes anything else."""

    def __init__(self, name: str) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], object], threading.Event] | None] = SimpleQueue()
        self._closing = threading.Event()
        self._started: float | None = None
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object]) -> threading.Event:
        """The event is set when the job is over, however it ended."""
        over = threading.Event()
        self._jobs.put((job, over))
        return over

    def busy_for(self) -> float:
        """Seconds that the present try at a job has taken."""
        started = self._started
        return 0.0 if started is None else time.monotonic() - started

    def close(self, seconds: float) -> None:
        if not self._closing.is_set():
            self._closing.set()
            self._jobs.put(None)
            self._thread.join(seconds)

    def _work(self) -> None:
        for job, over in iter(self._jobs.get, None):
            try:
                self._persist(job)
            except Exception:
                log.exception("A job of the %s failed", self._thread.name)
            self._started = None
            over.set()

    def _persist(self, job: Callable[[], object]) -> None:
        told = False
        while True:
            try:
                self._started = time.monotonic()
                job()
            except CannotWrite as error:
                if not told:
                    log.error("%s", error)
                told = True
                if self._closing.wait(RETRY_S):
                    raise
            else:
                return
