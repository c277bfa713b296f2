"""The Pi's own touch screen, a phone, and the prompts of a print-only board."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from support.console import calibrate, held, provoke_question
from support.daemon import TEA, in_process

from enose_daemon.simulator import Simulator, Synthetic
from firmware_protocol import Phase

TOUCH_SCREEN = {"viewport": {"width": 800, "height": 480}, "has_touch": True}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
LINES = """element => {
  const range = document.createRange();
  range.selectNode(element.firstChild);
  return range.getClientRects().length;
}"""


@pytest.mark.parametrize(
    ("place", "buttons"),
    [
        ("measure", ["Start measuring"]),
        ("train", ["Make the plan", "Measure it"]),
        ("calibrate", ["Measure the reference"]),
    ],
)
def test_the_curves_and_cancel_are_in_view_on_the_pis_screen(trained, open_tab, place, buttons):
    trained.simulator.kill_sensor(3)
    trained.measure(TEA)
    tab = open_tab(trained, place, **TOUCH_SCREEN)
    tab.sees("Dead", "#notices")
    with held(trained, 200):
        for button in buttons:
            tab.press(button)
        for part in tab.button("Cancel the run"), tab.page.locator(".phases"), tab.page.locator(".curves canvas"):
            expect(part).to_be_in_viewport(ratio=1)


def test_the_answer_comes_into_view_on_the_pis_screen(trained, open_tab):
    trained.simulator.source.present(TEA, 0.25)
    tab = open_tab(trained, **TOUCH_SCREEN)
    with held(trained, 900):
        tab.press("Start measuring")
        expect(tab.page.locator("#answer .result")).to_be_in_viewport(ratio=1)


def test_on_a_phone_nothing_is_off_the_side_and_no_phase_is_broken(trained, open_tab):
    calibrate(trained)
    provoke_question(trained)
    trained.http.patch("/runs/1", json={"note": "A note " * 30}).raise_for_status()
    tab = open_tab(trained, **PHONE)
    with held(trained, 20):
        tab.press("Start measuring")
        tab.sees("left", ".phases")
        assert [phase.evaluate(LINES) for phase in tab.page.locator(".phases li").all()] == [1, 1, 1]
    for place, landmark in {
        "measure": "[data-name=Answer]",
        "review": "[data-name=Answer]",
        "review/1": "[data-name=Label]",
        "train": ".confusion",
        "calibrate": "[data-name=File]",
        "sensors": ".tile",
        "files": ".tile",
    }.items():
        tab.go(place)
        expect(tab.page.locator(landmark).first).to_be_attached()
        edges = "parts => parts.map(part => part.getBoundingClientRect().right)"
        assert max(tab.page.locator(f"{landmark}, nav a, button, input, select").evaluate_all(edges)) <= 360, place
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360, place


@pytest.fixture
def printing(tmp_path, daemons):
    """A daemon on a print-only board whose phases last until they are ended. `stop` stops it."""
    simulator = daemons.enter_context(Simulator(tmp_path / "board", Synthetic(sensors=4, rate_hz=10), 1))
    simulator.print_only("csv")
    cycle = dict.fromkeys(("baseline_s", "test_s", "clean_s"), 600.0)
    running = daemons.enter_context(ExitStack())
    served = running.enter_context(
        in_process(tmp_path / "data", simulator.link, lines={"columns": list("abcd")}, cycle=cycle)
    )
    served.simulator, served.stop = simulator, running.close
    served.end_phase = served.station.engine._instrument.end_phase
    return served.ready()


def test_each_prompt_has_its_own_look_and_counts_down_to_the_next(printing, open_tab):
    tab, colours = open_tab(printing, **TOUCH_SCREEN), set()
    tab.press("Start measuring")
    prompts = ("clean air.*Present it in", "Present the sample now.*Remove it in", "Remove the sample now.*Ready in")
    for phase, words in zip(Phase, prompts, strict=True):
        tab.sees(re.compile(rf"{words} 9:\d\d", re.DOTALL), "#prompt")
        bar = tab.page.locator(".prompt")
        expect(bar).to_be_in_viewport(ratio=1)
        colours.add(bar.evaluate("bar => getComputedStyle(bar).backgroundColor"))
        printing.end_phase(phase)
    assert len(colours) == 3
    expect(bar).to_be_hidden()


@pytest.mark.parametrize("interruption", ["cancel", "cable", "daemon"])
def test_after_an_interruption_the_operator_is_told_to_remove_the_sample(printing, open_tab, interruption):
    tab = open_tab(printing)
    tab.press("Start measuring")
    tab.sees("clean air", "#prompt")
    printing.end_phase(Phase.BASELINE)
    tab.sees("Present the sample now", "#prompt")
    ways = {"cancel": lambda: printing.http.post("/runs/1/cancel"), "cable": printing.simulator.unplug}
    ways.get(interruption, printing.stop)()
    tab.sees("Remove the sample now", "#prompt")
    tab.excuse("net::ERR_")
