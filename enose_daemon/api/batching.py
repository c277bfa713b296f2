"""Serving together the requests that wait together, so that they share one write to the disk."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Batcher(Generic[Request, Reply]):
    """Calls `serve` on a thread, with the requests that came during its last call. None is held back for company.

    `serve` gives a reply or an error for each request. If it raises, that is the error of them all.
    """

    def __init__(self, serve: Callable[[list[Request]], Sequence[Reply | Exception]]) -> None:
        self._serve = serve
        self._waiting: deque[tuple[Request, asyncio.Future[Reply]]] = deque()
        self._thread = ThreadPoolExecutor(1, "batches")

    async def submit(self, request: Request) -> Reply:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Reply] = loop.create_future()
        self._waiting.append((request, reply))
        self._thread.submit(self._serve_waiting, loop)
        return await reply

    def _serve_waiting(self, loop: asyncio.AbstractEventLoop) -> None:
        if batch := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            try:
                outcomes = self._serve([request for request, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            loop.call_soon_threadsafe(self._deliver, [reply for _, reply in batch], outcomes)

    def _deliver(self, replies: list[asyncio.Future[Reply]], outcomes: Sequence[Reply | Exception]) -> None:
        for reply, outcome in zip(replies, outcomes, strict=True):
            if reply.cancelled():
                continue
            if isinstance(outcome, Exception):
                reply.set_exception(outcome)
            else:
                reply.set_result(outcome)
