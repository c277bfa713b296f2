import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright
from support.console import Tab, small_board, train
from support.daemon import TEA, bench
from support.labs import dilutions, standard
from support.rig import PATIENCE_S

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Not for the whole session: Playwright keeps an event loop running, which other tests cannot share.
@pytest.fixture(scope="module")
def browser(need):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as launched:
        yield launched


@pytest.fixture
def daemons():
    """Daemons that are entered here stop after the tabs have closed."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_tab(browser, daemons):
    """Every test fails on a console error, or on a request that leaves the daemon's address."""
    tabs = []

    def opened(served, place="measure", **options):
        context = browser.new_context(**options)
        context.set_default_timeout(PATIENCE_S * 1000)
        tabs.append(tab := Tab(context, served.url))
        tab.go(place)
        return tab

    yield opened
    trouble = [each for tab in tabs for each in tab.trouble]
    for tab in tabs:
        tab.page.context.close()
    assert trouble == []


@pytest.fixture
def served(tmp_path, daemons):
    return daemons.enter_context(bench(tmp_path))


@pytest.fixture(scope="session")
def three_classes(tmp_path_factory):
    with bench(tmp_path_factory.mktemp("three-classes")) as served:
        train(served)
    return served.data


@pytest.fixture
def trained_folder(three_classes, tmp_path):
    """Holds data/, with 18 simulated training runs of three classes, and model 1."""
    shutil.copytree(three_classes, tmp_path / "data")
    return tmp_path


@pytest.fixture
def trained(trained_folder, daemons):
    return daemons.enter_context(bench(trained_folder))


@pytest.fixture(scope="session")
def four_assays(tmp_path_factory):
    with bench(tmp_path_factory.mktemp("four-assays"), small_board()) as served:
        train(served)
        standard(served)
        dilutions(served)
        standard(served, "house tea", TEA, reference=TEA)
    return served.data


@pytest.fixture
def assays_folder(four_assays, tmp_path):
    """Holds data/, with simulated runs and models of: default (1), house wine (2), strength (3), house tea (4)."""
    shutil.copytree(four_assays, tmp_path / "data")
    return tmp_path


@pytest.fixture
def lab(assays_folder, daemons):
    return daemons.enter_context(bench(assays_folder, small_board()))
