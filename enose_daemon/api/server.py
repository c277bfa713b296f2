"""The daemon: a station and its HTTP server, started and stopped together."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import uvicorn
import uvloop

from enose_daemon.api.app import create_app
from enose_daemon.api.connections import MAX_CONNECTIONS, Connection
from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.metrics import Metrics
from enose_daemon.config import url_of
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.station import Station

WATCHDOG_EVERY_S = 5


@dataclass(frozen=True)
class Daemon:
    station: Station
    url: str


class CannotListen(OSError):
    """The port is taken, or the network is not up yet."""


class _HttpThread(threading.Thread):
    """The event loop, on which the server answers and systemd's watchdog is fed."""

    def __init__(self, config: uvicorn.Config, listener: socket.socket, station: Station, stream: EventStream) -> None:
        super().__init__(name="http", daemon=True)
        self._server = uvicorn.Server(config)
        self._listener, self._station, self._stream = listener, station, stream

    def run(self) -> None:
        uvloop.run(self._serve())

    def stop(self) -> None:
        self._stream.close()
        self._server.should_exit = True

    async def _serve(self) -> None:
        watchdog = asyncio.create_task(self._feed_watchdog())
        await self._server.serve([self._listener])
        watchdog.cancel()

    async def _feed_watchdog(self) -> None:
        """From the event loop, so that systemd restarts a daemon that has stopped answering or measuring."""
        while True:
            if self._station.engine.responsive():
                notify_systemd("WATCHDOG=1")
            await asyncio.sleep(WATCHDOG_EVERY_S)


@contextmanager
def serving(settings: Settings, announce: bool = True) -> Iterator[Daemon]:
    """The daemon answers inside this block. With `announce`, commands that are given its data folder find it."""
    with ExitStack() as stack:
        station = stack.enter_context(Station(settings))
        listener = stack.enter_context(_listen(settings.host, settings.http_port))
        stream, metrics = EventStream(station.events), Metrics(station)
        stack.enter_context(station.events.listening(metrics.on_event, "run", "prediction"))
        if settings.mqtt:
            from enose_daemon.api.mqtt import publishing

            stack.enter_context(publishing(station, settings.mqtt))
        # No access log: an idle Pi's card should not wear out because somebody polls.
        config = uvicorn.Config(
            create_app(station, stream, metrics),
            http=Connection,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            # uvicorn refuses the connection that reaches its limit.
            limit_concurrency=MAX_CONNECTIONS + 1,
            timeout_graceful_shutdown=1,
        )
        thread = _HttpThread(config, listener, station, stream)
        station.open()
        thread.start()
        url = url_of(settings.host, listener.getsockname()[1])
        if announce:
            station.store.announce(url)
        try:
            yield Daemon(station, url)
        finally:
            thread.stop()
            station.engine.close()
            thread.join(1.3)


def notify_systemd(state: str) -> None:
    """sd_notify(3): one datagram, if systemd is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
            notifier.sendto(state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address.startswith("@")))


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        kind = OSError if isinstance(error, PermissionError) else CannotListen
        raise kind(f"Cannot listen on {host} port {port} ({cause}). Check --host and --http-port.") from None
    # Each connection inherits this, so that one whose caller lost its power during a wait is closed in the end.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return listener
