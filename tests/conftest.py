import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before numpy is imported: on small matrices its threads only take cores from the daemon under test.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")

pytest_plugins = ["support.labs"]


@pytest.fixture(scope="session")
def need():
    """Skips a test that lacks something, saying why. CI installs everything, so there it fails instead."""

    def check(present, why):
        if not present:
            (pytest.fail if os.environ.get("ENOSE_SKIP_NOTHING") else pytest.skip)(why)

    return check


@pytest.fixture(scope="session")
def real_data(need):
    folder = os.environ.get("ENOSE_DATA")
    need(folder and Path(folder).is_dir(), "ENOSE_DATA does not name the folder of public data sets")
    return Path(folder).resolve()
