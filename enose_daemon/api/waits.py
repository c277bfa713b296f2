"""Ending a wait whose caller has gone."""

import asyncio

from starlette.types import ASGIApp, Receive, Scope, Send


class CancelAbandonedWaits:
    """A caller that gives up sooner than its `wait`, and asks again, would otherwise fill every subscriber's place."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or b"wait=" not in scope["query_string"]:
            return await self._app(scope, receive, send)
        answering = asyncio.ensure_future(self._app(scope, receive, send))
        leaving = asyncio.ensure_future(_disconnection(receive))
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
        finally:
            answering.cancel()
            leaving.cancel()


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
