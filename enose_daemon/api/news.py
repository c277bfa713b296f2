"""The lab's news, carried from its threads to requests that wait for it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from enose_daemon.lab.errors import Conflict
from enose_daemon.lab.events import Events, Topic

MAX_LISTENERS = 64
# A reader this far behind is cut off, so that it cannot fill the memory.
MAX_BACKLOG = 1000

Inbox = asyncio.Queue[tuple[Topic, BaseModel] | None]


class News:
    """None in an inbox means that no more will come."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self._inboxes: set[Inbox] = set()
        self._closed = False

    def require_room(self) -> None:
        if len(self._inboxes) >= MAX_LISTENERS:
            raise Conflict("too-many-listeners", f"{MAX_LISTENERS} streams and waits are open already. Close some.")

    @contextmanager
    def inbox(self, *topics: Topic) -> Iterator[Inbox]:
        loop, inbox = asyncio.get_running_loop(), Inbox()

        def deliver(topic: Topic, news: BaseModel) -> None:
            if inbox in self._inboxes and inbox.qsize() < MAX_BACKLOG:
                inbox.put_nowait((topic, news))
            elif inbox in self._inboxes:
                self._end(inbox)

        def hear(topic: Topic, news: BaseModel) -> None:
            if not self._closed:
                loop.call_soon_threadsafe(deliver, topic, news)

        self._inboxes.add(inbox)
        if self._closed:
            self._end(inbox)
        try:
            with self._events.listening(hear, *topics):
                yield inbox
        finally:
            self._inboxes.discard(inbox)

    def close(self) -> None:
        """Ends every stream and wait: the server would otherwise wait for them for ever."""
        self._closed = True
        for inbox in list(self._inboxes):
            self._end(inbox)

    def _end(self, inbox: Inbox) -> None:
        self._inboxes.discard(inbox)
        inbox.put_nowait(None)
