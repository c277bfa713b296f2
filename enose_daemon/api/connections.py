"""Limits on callers that stall. uvicorn has no setting for them, so this extends its protocol, and pins its version."""

import asyncio
import socket
from collections import deque
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MAX_CONNECTIONS = 256
MAX_HEAD_BYTES = 64 * 1024
# Requests that a caller may send ahead, without waiting for their responses.
MAX_PIPELINED = 100
MAX_STALL_S = 30.0
# While every place is taken, a connection that has stalled for this long gives its place up.
MAX_STALL_WHEN_FULL_S = 1.0
CHECK_EVERY_S = 0.5
# Less of a body than this is no progress, or a byte now and then would keep a place for ever.
PROGRESS_BYTES = 1024
# The kernel would otherwise take megabytes of a response at a time, and a slow reader would look like none.
KERNEL_UNSENT_BYTES = 64 * 1024


class Connection(HttpToolsProtocol):
    """Is closed when it stalls: when it is the caller's turn to send or to read, and the caller makes no progress.

    Progress is a whole request head, PROGRESS_BYTES of a body, or taking some of a response. Time in which the caller
    waits for the daemon, as in a wait, an event stream or a training, is no stall.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Oldest first. uvicorn's own `cycle` is the newest, which is not the one being answered if any are pipelined.
        self._unanswered: deque[RequestResponseCycle] = deque()
        self._head_bytes = 0
        self._unsent_bytes = 0
        self._note_progress()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES)
        self._next_check = self.loop.call_later(CHECK_EVERY_S, self._check)
        self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        for request in self._unanswered:
            request.disconnected = True
            request.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Parsed in parts, so that headers, or a chunked body's trailers, are never gathered past their limit."""
        while data and not self.transport.is_closing():
            room = MAX_HEAD_BYTES - self._head_bytes
            if not room:
                self.send_400_response(f"A request's address and headers may hold {MAX_HEAD_BYTES >> 10} KiB.")
                return
            part, data = data[:room], data[room:]
            self._head_bytes += len(part)
            super().data_received(part)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._note_progress()
        self._make_room()
        super().on_headers_complete()
        self._unanswered.append(self.cycle)
        if len(self._unanswered) > MAX_PIPELINED:
            self._abort()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        if self._body_bytes >= PROGRESS_BYTES:
            self._note_progress()
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._unanswered.popleft()
        self._note_progress()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._note_progress()
        super().resume_writing()

    def _note_progress(self) -> None:
        self._progressed_at = self.loop.time()
        self._body_bytes: int = 0

    def _is_callers_turn(self) -> bool:
        if self.transport.get_write_buffer_size() or not self._unanswered:
            return True
        request = self._unanswered[0]
        return request.more_body and not (self.flow.read_paused or request.waiting_for_100_continue)

    def _stalled_s(self) -> float:
        return self.loop.time() - self._progressed_at if self._is_callers_turn() else 0.0

    def _check(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent < self._unsent_bytes or not self._is_callers_turn():
            self._note_progress()
        self._unsent_bytes = unsent
        if self._stalled_s() > MAX_STALL_S:
            self._abort()
        else:
            self._next_check = self.loop.call_later(CHECK_EVERY_S, self._check)

    def _make_room(self) -> None:
        """A time limit alone would let stalled callers that come back at once keep every place."""
        excess = len(self.connections) - MAX_CONNECTIONS
        if excess > 0:
            connections = [each for each in self.connections if isinstance(each, Connection)]
            stalled = [each for each in connections if each._stalled_s() > MAX_STALL_WHEN_FULL_S]
            for longest in sorted(stalled, key=Connection._stalled_s, reverse=True)[:excess]:
                longest._abort()

    def _abort(self) -> None:
        # Closing would wait until the caller has read what is unsent.
        self.transport.abort()
        self.connections.discard(self)
