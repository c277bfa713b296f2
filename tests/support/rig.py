"""An Instrument on a simulator's pty, with a listener that keeps what it is told."""

import queue
import time
from contextlib import contextmanager

from enose_daemon.instrument import CONNECTED, Instrument

PATIENCE_S = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
    return result


class Rig:
    def __init__(self, port, **settings):
        self.boards, self.reasons, self.tests, self.progress = [], [], [], None
        self.ends, self.statuses = queue.Queue(), []
        self.instrument = Instrument(str(port), self, **settings)
        self.status = self.instrument.status

    def connected(self, board):
        self.boards.append(board)

    def disconnected(self, reason):
        self.reasons.append(reason)

    def status_changed(self):
        self.statuses.append(self.status())

    def progressed(self, recording):
        self.progress = recording

    def tested(self, recording):
        self.tests.append(recording)

    def ended(self, recording, failure):
        self.ends.put((recording, failure))

    def ready(self):
        wait_until(lambda: (status := self.status()).connection == CONNECTED and not status.busy)

    def begin(self, durations):
        self.ready()
        self.instrument.begin(durations)

    def end(self):
        return self.ends.get(timeout=PATIENCE_S)

    def run(self, durations):
        self.begin(durations)
        return self.end()


@contextmanager
def attached(port, kind=Rig, **settings):
    rig = kind(port, **settings)
    rig.instrument.start()
    try:
        yield rig
    finally:
        rig.instrument.close()
