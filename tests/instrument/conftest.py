import pytest
from support.rig import attached

from enose_daemon.simulator import Simulator, Synthetic


@pytest.fixture
def simulator(tmp_path):
    # A board that never gives up on its host, so that clean air is always the host's doing.
    with Simulator(tmp_path / "board", Synthetic(), None, host_timeout=1e6) as simulator:
        yield simulator


@pytest.fixture
def rig(simulator):
    with attached(simulator.link) as rig:
        rig.ready()
        yield rig


@pytest.fixture
def hold(simulator):
    """Slows the next run to real time once it is that many seconds old."""
    return lambda seconds: simulator.at(seconds, lambda: setattr(simulator, "speed", 1))
