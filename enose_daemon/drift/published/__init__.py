"""The methods of the two papers, for comparison with the default. See docs/published-methods.md."""

from enose_daemon.drift.published.coupled import NoMinimumError
from enose_daemon.drift.published.odcm import solve_odcm

METHODS: dict[str, type] = {}

__all__ = ["METHODS", "NoMinimumError", "solve_odcm"]
