"""The daemon: a station and its HTTP server, started and stopped together."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import uvicorn

from enose_daemon.api.app import create_app
from enose_daemon.api.metrics import Metrics
from enose_daemon.api.news import News
from enose_daemon.config import url_of
from enose_daemon.lab.settings import Settings
from enose_daemon.lab.station import Station

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
TICKS_A_SECOND = 10
WATCHDOG_EVERY_S = 5


@dataclass(frozen=True)
class Daemon:
    station: Station
    url: str


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, station: Station, news: News) -> None:
        super().__init__(config)
        self._station, self._news = station, news

    async def on_tick(self, counter: int) -> bool:
        # From the event loop, so that systemd restarts a daemon that has stopped answering or measuring.
        if counter % (TICKS_A_SECOND * WATCHDOG_EVERY_S) == 0 and self._station.bench.responsive():
            notify_systemd("WATCHDOG=1")
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._news.close()
        await super().shutdown(sockets)


@contextmanager
def serving(settings: Settings, announce: bool = True) -> Iterator[Daemon]:
    """The daemon answers inside this block. With `announce`, commands that are given its data folder find it."""
    with ExitStack() as stack:
        station = stack.enter_context(Station(settings))
        listener = stack.enter_context(_listen(settings.host, settings.http_port))
        news, metrics = News(station.lab.events), Metrics(station)
        stack.enter_context(station.lab.events.listening(metrics.hear, "run", "prediction"))
        if settings.mqtt:
            from enose_daemon.api.mqtt import publishing

            stack.enter_context(publishing(station, settings.mqtt))
        # No access log: an idle Pi's card should not wear out because somebody polls.
        config = uvicorn.Config(
            create_app(station, news, metrics),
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
        server = _Server(config, station, news)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        station.open()
        thread.start()
        url = url_of(settings.host, listener.getsockname()[1])
        if announce:
            station.lab.store.announce(url)
        try:
            yield Daemon(station, url)
        finally:
            server.should_exit = True
            station.bench.close()
            thread.join(1.3)


def notify_systemd(state: str) -> None:
    """sd_notify(3): one datagram, if systemd is listening."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
            notifier.sendto(state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address.startswith("@")))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise OSError(f"Cannot listen on {host} port {port} ({cause}). Choose another with --http-port.") from None
