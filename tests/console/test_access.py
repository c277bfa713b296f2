import re
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect
from support.console import calibrate, provoke_question, train
from support.daemon import bench

TOKEN = "a-token-for-tests-0123"
PAGES = ("measure", "train", "calibrate", "review", "review/1", "sensors", "files")
MARKUP = ('<img src=x onerror="alert(1)">', "__proto__", "</title><script>alert(2)</script>&amp;" + "W" * 150)


@pytest.fixture
def locked(trained_folder, daemons):
    return daemons.enter_context(bench(trained_folder, token=TOKEN))


def visit(tab, place, landmark):
    tab.go(place)
    tab.sees(landmark, "main")


def test_markup_in_labels_notes_and_names_is_shown_as_text_and_fits_a_tablet(served, open_tab):
    train(served, MARKUP)
    calibrate(served, MARKUP[2], operator=MARKUP[0])
    served.http.patch("/runs/1", json={"note": MARKUP[2], "group": MARKUP[0]}).raise_for_status()
    provoke_question(served)
    sample = served.measure("beer")["id"]
    served.http.patch(f"/runs/{sample}", json={"note": MARKUP[0]}).raise_for_status()
    tab = open_tab(served, viewport={"width": 768, "height": 1024}, has_touch=True)
    landmarks = (
        MARKUP[0],
        "right, of 18 runs",
        "Dots are training runs",
        "What was run",
        "Its labels",
        "Sensor health",
        "Export",
    )
    for place, landmark in zip(PAGES, landmarks, strict=True):
        visit(tab, place, landmark)
        if place not in ("sensors", "files"):
            tab.sees(MARKUP[0], "main")
        expect(tab.page.locator("main img, main script")).to_have_count(0)
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 768, place
    tab.go("calibrate")
    assert "__proto__" in [each["label"] for each in tab.plotted("before and after")]
    tab.page.goto(f"{served.url}/calibrations/1/record")
    tab.sees(MARKUP[0])
    tab.sees(MARKUP[2])
    expect(tab.page.locator("img, script")).to_have_count(0)


def test_every_control_and_plot_has_a_name(trained, open_tab):
    calibrate(trained)
    tab = open_tab(trained)
    landmarks = (
        "Dots are training runs",
        "right, of 18 runs",
        "Dots are",
        "Run 1",
        "Correct it",
        "Sensors were replaced",
        "Export",
    )
    for place, landmark in zip(PAGES, landmarks, strict=True):
        visit(tab, place, landmark)
        for summary in tab.page.locator("summary").all():
            summary.click()
        tree = tab.page.locator("body").aria_snapshot()
        assert 'textbox "Operator"' in tree
        assert not re.findall(r"- (?:button|textbox|searchbox|combobox|checkbox|spinbutton|link|img)(?! \").*", tree), (
            place
        )


def test_a_sample_is_measured_by_keyboard_alone(trained, open_tab):
    trained.simulator.source.present("beer", 0.25)
    tab = open_tab(trained, "files")
    keys = tab.page.keyboard
    tab.sees("Ready", "#link")
    keys.press("Tab")
    keys.press("Enter")
    expect(tab.page.get_by_role("heading", name="Measure", exact=True)).to_be_focused()
    for typed in "S-1", "L7", "beer", "vial 7":
        keys.press("Tab")
        keys.type(typed)
    keys.press("Tab")
    keys.press("Enter")
    tab.sees("beer", "#answer[role=status] .verdict.good")
    expect(tab.button("Start measuring")).to_be_focused()
    run = trained.get("/runs")["items"][0]
    assert [run[key] for key in ("sample_id", "lot", "expected", "note")] == ["S-1", "L7", "beer", "vial 7"]


def test_the_token_is_asked_for_and_never_put_in_an_address(locked, open_tab):
    calibrate(locked)
    tab = open_tab(locked)
    expect(tab.field("Token")).to_be_focused()
    assert tab.trouble == []
    tab.field("Token").fill("not-the-right-token")
    tab.press("Unlock")
    tab.sees("did not accept that token")
    tab.excuse("status of 401")
    tab.field("Token").fill(TOKEN)
    tab.press("Unlock")
    tab.press("Start measuring")
    tab.sees("Last run: 20")

    tab.go("calibrate")
    tab.page.reload()
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Export").first.click()
    assert download.value.path().read_bytes() == locked.http.get("/models/2/file").content
    with tab.page.expect_popup() as popup:
        tab.page.get_by_role("link", name="Printable record").click()
    expect(popup.value.get_by_role("heading", name="Calibration record 1")).to_be_visible()
    expect(popup.value.locator("table").first).to_have_css("border-collapse", "collapse")
    assert f"{locked.url}/models/2/file" in tab.requests
    assert not any(TOKEN in url for url in tab.requests)
    assert TOKEN not in tab.page.evaluate("JSON.stringify(localStorage)")


def test_the_reference_page_tries_a_call_with_the_token(locked, open_tab):
    tab = open_tab(locked)
    tab.page.goto(f"{locked.url}/docs")
    tab.page.get_by_label("Token").fill(TOKEN)
    tab.page.get_by_text("Get Status").click()
    tab.page.get_by_role("button", name="Try it out").click()
    tab.press("Execute")
    tab.sees('"instrument": "connected"', ".live-responses-table")


def test_pages_come_without_the_token_under_a_strict_policy_and_the_record_does_not(locked):
    with httpx.Client(base_url=locked.url, trust_env=False) as anybody:
        for path in ("/", "/docs", "/static/index.html", "/static/setup.js", "/static/chart/Chart.bundle.js"):
            response = anybody.get(path).raise_for_status()
            policy = response.headers["content-security-policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
            assert response.headers["x-content-type-options"] == "nosniff"
            assert TOKEN not in response.text
        assert anybody.get("/calibrations/1/record").status_code == 401
        for path in ("/static/%2e%2e/record.py", "/static/swagger/%2e%2e/core.py", "/static/%00", "/static/base"):
            assert anybody.get(path).status_code == 404


def test_the_record_says_who_when_which_runs_which_model_and_what_changed(trained):
    done = calibrate(trained, operator="Bench <2>")
    response = trained.http.get("/calibrations/1/record").raise_for_status()
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in response.headers["content-security-policy"]
    words = " ".join(re.sub("<[^>]*>", " ", response.text).split())
    assert re.search(r"When \d{4}-\d\d-\d\d \d\d:\d\d:\d\d [+-]\d{4} Operator Bench &lt;2&gt;", words)
    assert re.search(r"Model before 1 \(training, .*\) Model after 2 ", words)
    assert f"Remarks {done['run_ids'][0]} " in words
    assert len(done["moved"]) == 32
    assert all(re.search(rf" {re.escape(each['sensor'])} [+-]\d", words) for each in done["moved"])
    assert re.findall(r"(?:href|src)=\S*", response.text) == ['href="data:,">']
    assert trained.http.get("/calibrations/2/record").json()["code"] == "unknown-calibration"


def test_the_packages_that_ship_the_scripts_are_never_imported():
    program = (
        "import sys, fastapi; from enose_daemon import console; console.mount(fastapi.FastAPI(), None);"
        "sys.exit(bool({'chartkick', 'fastapi_offline'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
