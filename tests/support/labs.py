"""Fixtures for tests of the lab's workflows."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support.daemon import bench, in_process
from support.rig import wait_until

from enose_daemon.simulator import chemistry


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    with bench(tmp_path_factory.mktemp("trained")) as served:
        served.train(repeats=3)
    return served.data


@pytest.fixture
def trained_folder(trained_once, tmp_path):
    """Holds data/, with 63 simulated training runs and model 1."""
    shutil.copytree(trained_once, tmp_path / "data")
    return tmp_path


@pytest.fixture
def trained(trained_folder):
    with bench(trained_folder) as served:
        yield served


@pytest.fixture
def untrained(tmp_path):
    with bench(tmp_path) as served:
        yield served


@pytest.fixture
def boardless(tmp_path):
    with in_process(tmp_path / "data") as served:
        yield served


def contents(served):
    with closing(sqlite3.connect(served.data / "enose.db")) as database:
        return list(database.iterdump())


def refused(served, status, code, method, path, **request):
    """Checks that the call gets this problem and changes nothing. Returns its detail."""
    before = contents(served)
    response = served.http.request(method, path, **request)
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert contents(served) == before
    return response.json()["detail"]


def blended(monkeypatch, share, product="wine"):
    """The name of a simulated smell: the product with this share of vinegar."""
    name = f"{product} with {share:.0%} vinegar"
    mixture = (1 - share) * np.array(chemistry.SMELLS[product]) + share * np.array(chemistry.SMELLS[chemistry.UNTAUGHT])
    monkeypatch.setitem(chemistry.SMELLS, name, tuple(mixture))
    return name


def state(served, assay="default"):
    """All that the model in force has learned, once no rebuild is pending."""
    registry = served.station.registry
    wait_until(lambda: not registry.awaiting_rebuild())
    return registry.trained(assay).estimator.to_bytes()


def hold(served, seconds):
    """The next run will all but stand still, this far into its cycle, until `release`."""
    simulator = served.simulator
    # A run that is cancelled sooner leaves the alarm set, and that must not slow a run after the release.
    simulator.hold = own = object()
    simulator.at(seconds, lambda: simulator.hold is own and setattr(simulator, "speed", 1))


def let_go(served):
    served.simulator.hold = None
    served.simulator.speed = None


def release(served):
    let_go(served)
    served.client.wait_until_free()


def standard(served, name="house wine", smell="wine", runs=12, **settings):
    served.client.create_assay(name, "conformity", **settings)
    for number in range(runs):
        served.simulator.source.present(smell, 0.25)
        served.client.measure("training", assay=name, group=f"bottle {number // 3}")
    return served.client.train(assay=name)


def dilutions(served, name="strength"):
    served.client.create_assay(name, "quantity", unit="%")
    for percent in (10, 20, 40, 60, 80) * 2:
        served.measure("liquor", "training", percent / 100, assay=name, amount=percent)
    return served.client.train(assay=name)
