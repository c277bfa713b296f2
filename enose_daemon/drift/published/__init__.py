"""The methods of the two papers, for comparison with the default. See docs/published-methods.md."""

from enose_daemon.drift.method import Method
from enose_daemon.drift.published.ccpca import Ccpca
from enose_daemon.drift.published.coupled import NoMinimumError
from enose_daemon.drift.published.fuzzy import Fuzzy
from enose_daemon.drift.published.multitask import Tctl, Tmtl
from enose_daemon.drift.published.odcm import Odcm, solve_odcm

METHODS: dict[str, type[Method]] = {"odcm": Odcm, "tctl": Tctl, "tmtl": Tmtl, "ccpca": Ccpca, "fuzzy": Fuzzy}

__all__ = ["METHODS", "NoMinimumError", "solve_odcm"]
