"""The main paths in Debian's Firefox. Playwright drives only its own build, so this goes through Marionette."""

import shutil

import pytest
from marionette_driver.errors import ElementClickInterceptedException, StaleElementException
from marionette_driver.marionette import Marionette
from marionette_driver.wait import Wait
from support.console import calibrate, held
from support.daemon import TEA, bench
from support.rig import PATIENCE_S
from support.servers import free_port

TOKEN = "a-token-for-tests-0123"
NOTE_ERRORS = """
window.trouble = [];
addEventListener("error", ({ message }) => trouble.push(message));
addEventListener("unhandledrejection", ({ reason }) => trouble.push(String(reason)));
addEventListener("securitypolicyviolation", ({ violatedDirective }) => trouble.push(violatedDirective));
"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition, what):
        passing = (StaleElementException, ElementClickInterceptedException)
        return Wait(self.driver, PATIENCE_S, ignored_exceptions=passing).until(lambda _: condition(), message=what)

    def find(self, xpath):
        return self.until(lambda: self.driver.find_elements("xpath", xpath), xpath)[0]

    def field(self, name):
        return self.find(f'//*[@id=//label[.="{name}"]/@for]')

    def press(self, name):
        xpath = f'//*[self::button or self::a][normalize-space(text())="{name}"][not(@aria-disabled="true")]'
        self.until(lambda: self.find(xpath).click() or True, name)

    def sees(self, text, within="body"):
        script = "return document.querySelector(arguments[0])?.innerText.includes(arguments[1])"
        self.until(lambda: self.run(script, within, text), text)

    def points(self, description):
        """How many points the first line of that plot has."""
        script = """const canvas = document.querySelector(`canvas[aria-label*="${arguments[0]}"]`);
            return canvas && Chart.getChart(canvas)?.data.datasets[0]?.data.length"""
        return self.until(lambda: self.run(script, description), description)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, arguments, sandbox=None)


@pytest.fixture
def firefox(need, tmp_path, daemons):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    need(program, "Firefox is not on PATH")
    downloads = {"browser.download.folderList": 2, "browser.download.dir": str(tmp_path)}
    quiet = {"browser.download.alwaysOpenPanel": False}
    driver = Marionette(
        port=free_port(), bin=program, headless=True, prefs=downloads | quiet, gecko_log=str(tmp_path / "firefox.log")
    )
    driver.start_session()
    yield Firefox(driver)
    driver.cleanup()


def test_firefox_unlocks_measures_corrects_imports_and_exports(trained_folder, daemons, firefox):
    served = daemons.enter_context(bench(trained_folder, token=TOKEN))
    calibrate(served)
    firefox.driver.navigate(served.url)
    firefox.run(NOTE_ERRORS)
    firefox.field("Token").send_keys(TOKEN)
    firefox.press("Unlock")

    served.simulator.source.present(TEA, 0.25)
    firefox.field("Note on the sample (optional)").send_keys("Ölmühle")
    with held(served, 100):
        firefox.press("Start measuring")
        drawn = firefox.points("Curves of 32 sensors")
        firefox.until(lambda: firefox.points("Curves of 32 sensors") > drawn, "the curves to grow")
        firefox.press("Cancel the run")
        firefox.press("Leave it")
    firefox.sees(TEA, "#answer .result")
    firefox.until(lambda: firefox.points("The latest samples") == 1, "the sample on the map")

    firefox.press("Review")
    firefox.field("Search").send_keys("ölmühle")
    firefox.press("Find")
    firefox.until(lambda: len(firefox.driver.find_elements("css selector", "tbody tr")) == 1, "one run")
    firefox.press("Run 20")
    assert firefox.points("over the band") == 60
    firefox.field("Note").send_keys(" Süd")
    firefox.press("Save")
    firefox.sees("Run 20 is saved")
    assert served.get("/runs/20")["note"] == "Ölmühle Süd"

    for page, landmark in {"Train": "right, of 18 runs", "Calibrate": "Dots are", "Sensors": "Sensor health"}.items():
        firefox.press(page)
        firefox.sees(landmark, "main")

    firefox.press("Files")
    (table := trained_folder / "old.csv").write_text("label,a,b\ncoffee,0.1,0.2\ncocoa,0.3,0.4\n")
    firefox.find('//label[.="Choose files"]/input').send_keys(str(table))
    firefox.press("Import 2 runs")
    firefox.sees("Imported 2 runs")
    firefox.press("Runs as CSV")
    saved, exported = trained_folder / "runs.csv", served.http.get("/exports/runs.csv").content
    firefox.until(lambda: saved.exists() and saved.read_bytes() == exported, "the download")
    assert firefox.run("return trouble") == []
