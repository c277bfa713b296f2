"""Events for whoever listens: waiting requests, event streams, metrics and MQTT."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel

log = logging.getLogger(__name__)

Topic = Literal["frames", "run", "prediction", "status"]
Listener = Callable[[Topic, BaseModel], None]


class Events:
    """Listeners are called on the thread that publishes, and must not block."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listeners: tuple[tuple[Listener, Collection[Topic]], ...] = ()

    @contextmanager
    def listening(self, listener: Listener, *topics: Topic) -> Iterator[None]:
        entry = (listener, topics)
        with self._lock:
            self._listeners += (entry,)
        try:
            yield
        finally:
            with self._lock:
                self._listeners = tuple(other for other in self._listeners if other is not entry)

    def publish(self, topic: Topic, describe: Callable[[], BaseModel]) -> None:
        """`describe` is only called if somebody listens. Nothing that goes wrong here reaches the work behind it."""
        if listeners := [listener for listener, topics in self._listeners if topic in topics]:
            try:
                event = describe()
                for listener in listeners:
                    listener(topic, event)
            except Exception:
                log.exception("An event of topic %s was not delivered", topic)
