"""The bench console."""

from fastapi import FastAPI

from enose_daemon.lab.station import Station


def mount(app: FastAPI, station: Station) -> None:
    """Add the pages."""
