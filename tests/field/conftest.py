import pytest

from benchmarks.pi import pi_in


@pytest.fixture
def pi(trained_folder):
    """A trained lab whose daemon is a process of its own, and is not started yet."""
    with pi_in(trained_folder) as pi:
        yield pi
        if pi.log.exists():
            pi.require_no_crash()
