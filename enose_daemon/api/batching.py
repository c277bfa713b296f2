"""Serving together the requests that wait together, so that they share one write to the disk."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Batcher(Generic[Request, Reply]):
    """Calls `serve` on a thread, with the requests that came during its last call. None is held back for company.

    `serve` gives a reply or an error for each request. If it raises, that is the error of them all.
    """

    def __init__(self, serve: Callable[[list[Request]], Sequence[Reply | Exception]]) -> None:
        self._serve = serve
        self._waiting: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._serving: asyncio.Task[None] | None = None

    async def submit(self, request: Request) -> Reply:
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._serving is None or self._serving.done():
            self._serving = asyncio.create_task(self._serve_waiting())
        return await reply

    async def _serve_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            try:
                outcomes = await run_in_threadpool(self._serve, [request for request, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, reply), outcome in zip(batch, outcomes, strict=True):
                if reply.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    reply.set_exception(outcome)
                else:
                    reply.set_result(outcome)
