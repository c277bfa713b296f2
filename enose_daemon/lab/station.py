"""The lab's parts put together, and opened and closed as one. The workflows are given only the parts that they need."""

import threading
from contextlib import suppress
from typing import Self

from enose_daemon.lab import fingerprints, status
from enose_daemon.lab.acquisition.engine import RunEngine
from enose_daemon.lab.events import Events
from enose_daemon.lab.models import rebuilding, training
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Training
from enose_daemon.lab.responses.models import ModelDetail
from enose_daemon.lab.responses.status import Health, Status
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.worker import Worker
from enose_daemon.lab.worklists.runner import WorklistRunner
from enose_daemon.store import Store, staging
from enose_daemon.store.errors import StoreError
from enose_daemon.store.tables import DEFAULT_ASSAY, Array


class Station:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.data)
        try:
            # On a full disk its runs stay hidden, and the lab still starts.
            with suppress(StoreError):
                staging.discard(self.store)
            self.registry = Registry(self.store, self._on_model_change)
        except BaseException:
            self.store.close()
            raise
        self.events = Events()
        self.engine = RunEngine(settings, self.registry, self.events, self.publish_status)
        self.worklists = WorklistRunner(self.registry, self.engine, settings.cycle, self.publish_status)
        self._background = Worker("background")
        self._publishing, self._training = threading.Lock(), threading.Lock()

    def open(self) -> None:
        """Start on the instrument, and on what an upgrade or the last daemon left to do."""
        self.store.on_damage = lambda: self._background.submit(self._repair)
        if self.store.damaged:
            self.store.on_damage()
        self._on_model_change()
        self._background.submit(lambda: self._fill_fingerprints(0))
        self.registry.wait_for_rebuilds()
        self.engine.open()
        self._background.submit(self.worklists.finish_complete_lists)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.close()
        self._background.close(0.5)
        self.store.close()

    def health(self) -> Health:
        return status.health_of(self.store, self.engine)

    def status(self, assay: str = DEFAULT_ASSAY) -> Status:
        return status.status_of(self.settings, self.registry, self.engine, self.worklists, assay)

    def train(self, request: Training) -> ModelDetail:
        # One at a time: a training holds all of its runs in memory.
        with self._training:
            return training.train(self.registry, request, self.settings.method, self.connected_array())

    def connected_array(self) -> Array | None:
        return self.registry.array if self.engine.status().board else None

    def publish_status(self) -> None:
        # One at a time, so that an older status never follows a newer one.
        with self._publishing:
            self.events.publish("status", self.status)

    def _on_model_change(self) -> None:
        if self.registry.awaiting_rebuild():
            self._background.submit(lambda: rebuilding.rebuild_all(self.registry))
        self.publish_status()

    def _repair(self) -> None:
        self.store.repair()
        self.publish_status()

    def _fill_fingerprints(self, after: int) -> None:
        """A page for each job, so that a rebuild need not wait for all of them."""
        if last := fingerprints.fill_page(self.store, after):
            self._background.submit(lambda: self._fill_fingerprints(last))
