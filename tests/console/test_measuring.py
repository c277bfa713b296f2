import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect
from support.console import held
from support.daemon import TEA, in_process
from support.rig import wait_until

from enose_daemon.simulator import UNTAUGHT, Simulator, Synthetic


def test_a_run_shows_its_curves_and_a_provisional_answer_but_never_the_answer_before(trained, open_tab):
    trained.measure(TEA)
    tab = open_tab(trained)
    tab.sees(TEA, "#answer .result")
    trained.simulator.source.present("beer", 0.25)
    with held(trained, 250):
        tab.press("Start measuring")
        tab.sees("Provisional", "#answer")
        assert TEA not in tab.page.locator("#answer").inner_text()
        expect(tab.page.locator(".result")).to_have_count(0)
        expect(tab.button("Start measuring")).to_be_disabled()

        tab.page.reload()
        tab.sees(re.compile(r"Test\s+\d:\d\d left"), ".phases")
        curves = wait_until(lambda: tab.plotted("Curves of 32 sensors"))
        seconds = [point["x"] for point in curves[0]["data"]]
        assert seconds[0] < 2 and seconds[-1] >= 249
        wait_until(lambda: tab.plotted("Curves of 32 sensors")[0]["data"][-1]["x"] > seconds[-1])
    tab.sees("beer", "#answer .result")


def test_a_cancelled_run_has_no_result(trained, open_tab):
    trained.measure(TEA)
    tab = open_tab(trained)
    with held(trained, 20):
        tab.press("Start measuring")
        tab.press("Cancel the run")
        tab.agree("Cancel it")
        tab.sees("Cancelled: no result", "#answer")
    assert trained.get("/runs")["items"][0]["state"] == "cancelled"
    expect(tab.page.locator(".result")).to_have_count(0)


@pytest.mark.parametrize("status", ["uncertain", "unknown"])
def test_an_answer_that_is_not_sure_does_not_look_like_a_result(trained, open_tab, status):
    if status == "uncertain":
        trained.http.post("/models/import", content=trained.http.get("/models/1/file").content).raise_for_status()
    trained.measure(UNTAUGHT if status == "unknown" else "beer", strength=1.0)
    answer = trained.get("/predict")
    assert answer["status"] == status
    tab = open_tab(trained)
    tab.sees(re.compile(f"{status}.*: no result", re.IGNORECASE), "#answer")
    tab.sees(answer["reason"], "#answer")
    expect(tab.page.locator(".result")).to_have_count(0)
    expect(tab.page.locator(".answer .bars").get_by_text(answer["label"], exact=True)).to_be_hidden()
    tab.go("review")
    expect(tab.page.locator("tbody tr").first.locator("td").nth(4)).to_have_text(status)


def test_a_dead_sensor_is_named_in_the_answer_the_notices_and_its_tile(trained, open_tab):
    trained.simulator.kill_sensor(3)
    name = trained.measure("beer")["sensors"][3]
    tab = open_tab(trained)
    tab.sees(f"Reached without {name}", "#answer")
    tab.sees(name, "#notices")
    tab.go("sensors")
    tab.sees(f"{name} dead", ".tile.bad")
    assert [len(line["data"]) for line in tab.plotted("Baselines over time")] == [19] * 32
    assert len(tab.plotted("Drift over time")[0]["data"]) == 1


def test_the_console_says_when_the_board_is_gone_and_recovers(trained, open_tab):
    trained.measure(TEA)
    tab = open_tab(trained)
    trained.simulator.at(200, trained.simulator.unplug)
    tab.press("Start measuring")
    tab.sees("The board is not connected", "#alarms")
    tab.sees("Failed: no result", "#answer")
    expect(tab.button("Start measuring")).to_be_disabled()
    trained.simulator.replug()
    expect(tab.button("Start measuring")).to_be_enabled()
    expect(tab.page.locator("#alarms")).to_be_empty()


def test_the_console_says_when_the_daemon_is_gone_and_recovers(tmp_path, daemons, open_tab):
    simulator = daemons.enter_context(Simulator(tmp_path / "board", Synthetic(), None))
    with in_process(tmp_path / "data", simulator.link) as first:
        tab = open_tab(first)
        tab.sees("Ready", "#link")
    tab.sees("The daemon does not answer", "#alarms")
    expect(tab.button("Start measuring")).to_be_disabled()
    tab.page.get_by_role("link", name="Review").click()
    daemons.enter_context(in_process(tmp_path / "data", simulator.link, http_port=int(first.url.rpartition(":")[2])))
    tab.sees("No runs were found")
    expect(tab.page.locator("#alarms")).to_be_empty()
    tab.excuse("net::ERR_")


def test_a_daemon_that_falls_silent_counts_as_gone(served, open_tab):
    tab = open_tab(served)
    tab.page.clock.install()
    tab.page.reload()
    tab.sees("Ready", "#link")
    tab.page.route("**/events?*", lambda route: None)
    tab.page.clock.fast_forward(20_000)
    tab.sees("The daemon does not answer", "#alarms")


def test_a_hidden_tab_is_marked_stale_and_catches_up_when_it_is_shown(trained, open_tab):
    def hide(hidden):
        tab.page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    trained.measure(TEA)
    tab = open_tab(trained)
    tab.sees(TEA, "#answer .result")
    hide(True)
    tab.sees("Connecting", "#link")
    trained.measure("beer")
    hide(False)
    tab.sees("beer", "#answer .result")


def test_a_trace_stays_small_and_even_at_128_sensors_and_100_hz(served, open_tab):
    seconds = open_tab(served).page.evaluate(
        """async () => {
          const trace = new (await import("/static/parts/trace.js")).Trace();
          const sensors = Array.from({ length: 128 }, (_, i) => `s${i}`);
          for (let first = 0; first < 96000; first += 100) {
            const seconds = Array.from({ length: 100 }, (_, i) => (first + i) / 100);
            trace.add({ sensors, seconds, phases: seconds.map(() => "test"), readings: sensors.map(() => seconds) });
          }
          return trace.frames.map((frame) => frame.second);
        }"""
    )
    assert 80 < len(seconds) < 200
    assert seconds[0] == 0 and seconds[-1] > 945
    assert max(later - earlier for earlier, later in pairwise(seconds)) < 15
