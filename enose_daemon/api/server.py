"""The daemon: a station and its HTTP server, started and stopped together."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from enose_daemon.api.app import create_app
from enose_daemon.api.event_stream import EventStream
from enose_daemon.api.metrics import Metrics
from enose_daemon.config import url_of
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.station import Station

MAX_CONNECTIONS = 256
MAX_HEAD_BYTES = 64 * 1024
HEAD_WITHIN_S = 30.0
TICKS_A_SECOND = 10
WATCHDOG_EVERY_S = 5


@dataclass(frozen=True)
class Daemon:
    station: Station
    url: str


class CannotListen(OSError):
    """The port is taken, or the network is not up yet."""


class _Connection(HttpToolsProtocol):
    """uvicorn would gather a request's line and headers without limit, and wait for them for ever.

    Over months, callers that vanished before they spoke would take every one of the MAX_CONNECTIONS.
    """

    _head_bytes: int | None = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._silence = self.loop.call_later(HEAD_WITHIN_S, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._silence.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            # Only the part that is allowed is parsed at first: the rest may be a body.
            room = MAX_HEAD_BYTES - self._head_bytes
            if len(data) > room > 0:
                self.data_received(data[:room])
                return None if self.transport.is_closing() else self.data_received(data[room:])
            if room <= 0:
                return self.send_400_response(f"A request's address and headers may hold {MAX_HEAD_BYTES >> 10} KiB.")
            self._head_bytes += len(data)
        return super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._silence.cancel()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, station: Station, stream: EventStream) -> None:
        super().__init__(config)
        self._station, self._stream = station, stream

    async def on_tick(self, counter: int) -> bool:
        # From the event loop, so that systemd restarts a daemon that has stopped answering or measuring.
        if counter % (TICKS_A_SECOND * WATCHDOG_EVERY_S) == 0 and self._station.engine.responsive():
            notify_systemd("WATCHDOG=1")
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stream.close()
        await super().shutdown(sockets)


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
            http=_Connection,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config, station, stream)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        station.open()
        thread.start()
        url = url_of(settings.host, listener.getsockname()[1])
        if announce:
            station.store.announce(url)
        try:
            yield Daemon(station, url)
        finally:
            server.should_exit = True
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
    # Each connection inherits this, so that one whose caller lost its power in mid-request is closed in the end.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    return listener
