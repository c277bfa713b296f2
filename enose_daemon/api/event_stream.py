"""The lab's events, carried from its threads to the requests that wait for them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from enose_daemon.lab.errors import Conflict
from enose_daemon.lab.events import Events, Topic

MAX_SUBSCRIBERS = 64
# A subscriber this far behind is cut off, so that it cannot fill the memory.
MAX_BACKLOG = 1000

EventQueue = asyncio.Queue[tuple[Topic, BaseModel] | None]


class EventStream:
    """Each subscriber has a queue of (topic, data). None in a queue means that no more will come."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._queues: dict[EventQueue, asyncio.AbstractEventLoop] = {}
        self._closed = False

    def require_room(self) -> None:
        if len(self._queues) >= MAX_SUBSCRIBERS:
            raise Conflict("too-many-listeners", f"{MAX_SUBSCRIBERS} streams and waits are open already. Close some.")

    @contextmanager
    def subscribe(self, *topics: Topic) -> Iterator[EventQueue]:
        loop, queue = asyncio.get_running_loop(), EventQueue()

        def enqueue(topic: Topic, data: BaseModel) -> None:
            if queue not in self._queues:
                return
            if queue.qsize() < MAX_BACKLOG:
                queue.put_nowait((topic, data))
            else:
                self._end(queue)

        def on_event(topic: Topic, data: BaseModel) -> None:
            if not self._closed:
                loop.call_soon_threadsafe(enqueue, topic, data)

        self._queues[queue] = loop
        if self._closed:
            self._end(queue)
        try:
            with self._events.listening(on_event, *topics):
                yield queue
        finally:
            self._queues.pop(queue, None)

    def close(self) -> None:
        """Ends every stream and wait, from any thread: the server would otherwise wait for them for ever."""
        self._closed = True
        for queue, loop in self._queues.copy().items():
            loop.call_soon_threadsafe(self._end, queue)

    def _end(self, queue: EventQueue) -> None:
        self._queues.pop(queue, None)
        queue.put_nowait(None)
