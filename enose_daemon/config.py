"""Where things are by default, and the configuration file as plain data. Light enough for every command to import."""

import os
import tomllib
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
HTTP_PORT = 8000
DATA = Path("~/.local/share/enose")
SYSTEM_CONFIG = Path("/etc/enose/enose.toml")

# In the data folder. The lock file holds the daemon's address.
DATABASE = "enose.db"
LOCK = "enose.lock"
CLEANING_DUE = "cleaning-due"


def read_config(path: Path | None) -> dict[str, Any]:
    """The file that is named, or else the system's if it can be read. ENOSE_TOKEN stands above its `token`."""
    path = path or (SYSTEM_CONFIG if os.access(SYSTEM_CONFIG, os.R_OK) else None)
    config: dict[str, Any] = {}
    if path:
        try:
            config = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error
        if isinstance(config.get("data"), str):
            config["data"] = path.parent / Path(config["data"]).expanduser()
    if token := os.environ.get("ENOSE_TOKEN"):
        config["token"] = token
    return config


def url_of(host: str, port: int) -> str:
    """How a program on the same machine reaches a daemon that listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
