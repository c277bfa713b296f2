"""The console in a browser tab, with everything that goes wrong in it noted."""

from contextlib import contextmanager

from playwright.sync_api import expect
from support.daemon import TEA
from support.labs import hold, let_go
from support.rig import wait_until

from enose_daemon.simulator import UNTAUGHT, Synthetic

SMELLS = ("beer", "wine", TEA)


class Tab:
    """`trouble` holds console errors, uncaught errors, dialogs, and requests to anywhere but the daemon."""

    def __init__(self, context, url):
        self.url, self.trouble, self.requests = url, [], []
        context.on("console", lambda message: message.type == "error" and self.trouble.append(message.text))
        context.on("weberror", lambda error: self.trouble.append(str(error.error)))
        context.on("dialog", lambda dialog: (self.trouble.append(dialog.message), dialog.dismiss()))
        context.on("request", self._requested)
        self.page = context.new_page()

    def _requested(self, request):
        self.requests.append(request.url)
        if not request.url.startswith((f"{self.url}/", f"blob:{self.url}/", "data:")):
            self.trouble.append(f"a request left for {request.url}")

    def go(self, place):
        self.page.goto(f"{self.url}/#{place}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def card(self, title):
        return self.page.locator("section.card", has=self.page.get_by_role("heading", name=title, exact=True))

    def rows(self, table):
        return self.page.get_by_role("region", name=table, exact=True).locator("tbody tr")

    def press(self, name):
        expect(self.button(name).first).not_to_have_attribute("aria-busy", "true")
        self.button(name).first.click()

    def upload(self, name, files):
        expect(self.field(name).locator("..")).not_to_have_attribute("aria-busy", "true")
        self.field(name).set_input_files(files)

    def agree(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def sees(self, text, within="body"):
        expect(self.page.locator(within)).to_contain_text(text, use_inner_text=True)

    def choose(self, assay):
        self.field("Assay").select_option(assay)

    def printed(self, link):
        """The page that this link opens."""
        with self.page.context.expect_page() as opened:
            self.link(link).first.click()
        expect(opened.value.locator("h1")).to_be_visible()
        return opened.value

    def plotted(self, name):
        """The datasets of the plot with this description."""
        canvas = self.page.get_by_role("img", name=name)
        # A plot that has just been replaced has no chart.
        datasets = "canvas => Chart.getChart(canvas)?.data.datasets.map(({label, data}) => ({label, data}))"
        return wait_until(lambda: canvas.evaluate(datasets))

    def excuse(self, *texts):
        """Drops the trouble that a test caused on purpose."""
        self.trouble[:] = [each for each in self.trouble if not any(text in each for text in texts)]


def small_board():
    return Synthetic(sensors=8, rate_hz=0.25)


def train(served, labels=SMELLS):
    for strength in (0.14, 0.25, 1.0) * 2:
        for smell, label in zip(SMELLS, labels, strict=True):
            served.measure(smell, "training", strength, label)
    served.client.train(labels[-1])


def import_table(served, name, rows, sensors="abc"):
    """`rows` are (label, features), imported as training runs."""
    lines = [",".join(("label", *sensors)), *(",".join((label, *map(str, features))) for label, features in rows)]
    query = {"name": name, "layout": "features"}
    served.http.post("/imports", params=query, content="\n".join(lines)).raise_for_status()


def calibrate(served, label=TEA, **ask):
    served.measure(TEA, "reference", label=label)
    return served.http.post("/calibrate", json={"force": True, **ask}).raise_for_status().json()


def provoke_question(served, known=SMELLS):
    """Measures drifted and strange samples until the model asks about one, and returns that run's id."""
    for turn in range(60):
        if questions := served.get("/questions")["items"]:
            return questions[0]["run"]["id"]
        served.simulator.source.age(0.2)
        served.measure((UNTAUGHT, "black tea", *known)[turn % (len(known) + 2)])
    raise AssertionError("the model never asked a question")


@contextmanager
def held(served, second):
    """The next run slows to real time at this second of its cycle, until the block ends."""
    hold(served, second)
    try:
        yield
    finally:
        let_go(served)
