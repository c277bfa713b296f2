"""Finding the daemon that a command is meant for. With none running, the command works on the data folder itself."""

import argparse
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enose_daemon import config
from enose_daemon.cli.output import say
from enose_daemon.client import Client

if TYPE_CHECKING:
    from enose_daemon.lab.settings import Settings


def configured(args: argparse.Namespace) -> dict[str, Any]:
    """The configuration file, under the flags that were given."""
    flags = {name: getattr(args, name, None) for name in ("data", "serial", "baud", "host", "http_port")}
    return config.read_config(args.config) | {name: value for name, value in flags.items() if value is not None}


def data_folder(args: argparse.Namespace) -> Path:
    return Path(str(configured(args).get("data", config.DATA))).expanduser()


def find_daemon(args: argparse.Namespace) -> Client | None:
    """At --url; else the one that holds the data folder; else at the configured port, unless that is another lab's."""
    values = configured(args)
    token = str(values.get("token", ""))
    if url := args.url or _announced(data_folder(args)):
        return Client(url, token)
    # A service's folder is closed to its users, so its lock cannot tell whether it runs.
    if "data" not in values or (args.data is None and _closed(data_folder(args))):
        url = config.url_of(str(values.get("host", config.HOST)), values.get("http_port", config.HTTP_PORT))
        try:
            if "instrument" in Client(url, timeout=5).health():
                return Client(url, token)
        except (ValueError, ConnectionError):
            pass
    return None


def require_daemon(args: argparse.Namespace) -> Client:
    if client := find_daemon(args):
        return client
    raise ConnectionError("No daemon is running. Start one with `enose serve`, or give its address with --url.")


@contextmanager
def connect(args: argparse.Namespace, create: bool = False) -> Iterator[Client]:
    """With no daemon, one without an instrument is started for the length of the command."""
    if client := find_daemon(args):
        yield client
        return
    if not (((folder := data_folder(args)) / config.DATABASE).exists() or create):
        raise ConnectionError(
            f"No daemon is running, and {folder} holds no runs. Start `enose serve`, or give --url or --data."
        )
    import secrets

    from enose_daemon.api.server import serving

    token = secrets.token_urlsafe()
    with serving(offline_settings(args, token=token), announce=False) as daemon:
        yield Client(daemon.url, token)


def offline_settings(args: argparse.Namespace, **more: object) -> "Settings":
    from enose_daemon.lab.settings import settings_from

    alone = {"serial": "none", "host": config.HOST, "http_port": 0, "mqtt": None}
    settings = settings_from(configured(args) | alone | more)
    say(f"No daemon is running: working on {settings.data} directly.")
    return settings


def _closed(folder: Path) -> bool:
    return os.access(folder, os.F_OK) and not os.access(folder, os.X_OK)


def _announced(folder: Path) -> str | None:
    try:
        with (folder / config.LOCK).open(encoding="utf-8") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return lock.read()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass
    return None
