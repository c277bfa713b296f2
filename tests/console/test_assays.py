"""Pass or fail, amounts and the daily check in the console, on a simulated board."""

import re

import pytest
from playwright.sync_api import expect
from support.console import held, small_board
from support.daemon import TEA, bench

from enose_daemon.simulator import EMPTY

MARKUP = '<img src=x onerror="alert(1)"> & #?=' + "W" * 100


def figure(value):
    return f"{value:.4g}"


def measure(tab, served, smell, strength=0.25, **fields):
    """From the page. Returns the result."""
    served.ready().simulator.source.present(smell, strength)
    run_id = served.get("/runs", limit=1)["items"][0]["id"] + 1
    for name, text in fields.items():
        tab.field(name).fill(text)
    tab.press("Start measuring")
    tab.sees(f"Last run: {run_id}")
    return served.get("/predict", run=run_id)


def test_someone_with_one_question_never_meets_the_word(trained, open_tab):
    run = trained.measure("beer", sample_id="A", lot="7", expected="beer")
    trained.client.create_worklist([{"sample_id": "B"}])
    tab = open_tab(trained)
    for place, landmark in {
        "measure": "as expected",
        "worklists": "Worklist 1",
        "worklists/1": "Put in sample B",
        "results?lot=7": "1 passed",
        "check": "No check yet",
        "train": "at training",
        "calibrate": "in force",
        "review": "A, lot 7",
        f"review/{run['id']}": "as expected",
    }.items():
        tab.go(place)
        tab.sees(landmark, "main")
        assert "assay" not in tab.page.inner_text("body").lower(), place


def test_a_standard_is_set_up_trained_on_good_runs_and_retired(tmp_path, daemons, open_tab):
    served = daemons.enter_context(bench(tmp_path, small_board()))
    tab = open_tab(served, "train")
    tab.link("Set up another question").click()
    tab.field("Name").fill("Default")
    tab.field("Question").select_option("conformity")
    tab.field("False alarms, %").fill("2.5")
    tab.field("Reference (optional)").fill("house red")
    tab.page.get_by_text("Its own cycle").click()
    tab.field("Test, s").fill("150")
    tab.press("Make the assay")
    tab.sees("There is an assay default already", "#failure")
    tab.excuse("status of 409")
    tab.page.reload()
    tab.field("Name").fill("Release #1")
    tab.press("Make the assay")
    expect(tab.field("Assay")).to_have_value("Release #1")
    made = served.client.assays()[-1]
    assert (made["kind"], made["false_alarm_rate"], made["cycle"]["test_s"]) == ("conformity", 0.025, 150)

    tab.field("Runs").fill("6")
    tab.press("Make the plan")
    for done in range(6):
        tab.sees(f"{done} of 6 runs done")
        tab.sees("Put in house red.", ".task")
        served.simulator.source.present(EMPTY if done == 5 else "wine", 0.25)
        tab.press("Measure it")
    tab.sees("Run 6 does not count: it shows no response")
    expect(tab.button("Train the model")).to_be_disabled()
    served.simulator.source.present("wine", 0.25)
    tab.press("Measure it")
    tab.sees("6 usable runs")
    tab.press("Train the model")
    tab.sees("of the good runs pass")
    expect(tab.page.get_by_text("The plan is done")).to_have_count(0)
    report = served.get("/models/1")["report"]["conformity"]
    *marks, limit = tab.plotted("Left-out distances")
    drawn = {point["run_id"]: point["y"] for each in marks for point in each["data"]}
    assert drawn == {run["run_id"]: run["distance"] for run in report["runs"]}
    assert {point["y"] for point in limit["data"]} == {report["limit"]}

    run_id = served.measure("beer", assay="Release #1")["id"]
    tab.link("All assays").click()
    tab.press("Retire Release #1")
    tab.agree("Retire it")
    tab.sees("retired", "main")
    tab.go("review")
    tab.field("Of all assays, the retired too").check()
    expect(tab.field("Assay")).to_be_hidden()
    tab.link(f"Run {run_id}").click()
    tab.sees("Fail", ".verdict .result")


def test_pass_and_fail_are_plain_and_a_result_that_is_not_ok_has_neither(lab, open_tab):
    tab = open_tab(lab)
    tab.choose("house wine")
    good = measure(tab, lab, "wine", **{"Sample id": "A", "Lot": "7"})
    tab.sees("Pass", "#answer .good .result")
    tab.sees(f"Distance {figure(good['distance'])}, within the limit of {figure(good['limit'])}", "#answer")
    expect(tab.field("Sample id")).to_have_value("")
    bad = measure(tab, lab, "beer")
    assert (bad["sample_id"], bad["lot"]) == (None, "7")
    tab.sees("Fail", "#answer .bad .result")
    tab.sees(f"Sensors that deviate: {bad['deviating_sensors'][0]}", "#answer")

    empty = measure(tab, lab, EMPTY, **{"Sample id": "A"})
    for place in "measure", f"review/{empty['run_id']}":
        tab.go(place)
        tab.sees("2 replicates combined", "#combined")
        expect(tab.page.locator(".verdict .lead")).to_have_text(["Uncertain: no result"] * 2)
        expect(tab.page.locator(".result, .gauge")).to_have_count(0)
    tab.field("Exclude this run, so that no model learns from it").check()
    tab.press("Save")
    tab.sees("Pass", "#combined .result")
    tab.go("review")
    expect(tab.rows("Runs").locator("[data-name=Answer]")).to_contain_text(["uncertain", "Fail", "Pass"])
    tab.choose("default")
    expect(tab.rows("Runs")).to_have_count(18)


def test_a_run_under_way_gets_no_verdict_and_its_fields_come_back_if_it_fails(lab, open_tab):
    tab = open_tab(lab)
    tab.field("Expected class").select_option("beer")
    tab.field("Sample id").fill("A")
    lab.simulator.source.present("wine", 0.25)
    with held(lab, 250):
        tab.press("Start measuring")
        tab.sees("Provisional", "#answer")
        assert not re.search("Pass|Fail", tab.page.inner_text("#answer"))
        lab.simulator.reboot()
    tab.sees("Failed: no result", "#answer")
    expect(tab.field("Sample id")).to_have_value("A")
    assert measure(tab, lab, "wine")["sample_id"] == "A"
    tab.sees("It is wine, not beer", "#answer .bad")


def test_an_amount_has_its_interval_and_none_is_shown_outside_the_taught_range(lab, open_tab):
    tab = open_tab(lab)
    tab.choose("strength")
    tab.field("Stated amount (%)").fill("1,000")
    tab.press("Start measuring")
    tab.sees("Is “1,000” 1000 or 1.000?", "#failure")
    found = measure(tab, lab, "liquor", 0.5, **{"Stated amount (%)": "12,5", "Sample id": "A"})
    tab.sees(f"{figure(found['amount'])} %", "#answer .result")
    tab.sees(f"{figure(found['low'])} to {figure(found['high'])} %", "#answer")
    tab.sees("Stated: 12.5 %, outside it", "#answer")
    measure(tab, lab, "liquor", 0.5, **{"Sample id": "A"})
    (both,) = lab.client.samples(sample_id="A")
    tab.sees(f"{figure(both['amount'])} %", "#combined .result")
    assert measure(tab, lab, "liquor", 0.03)["status"] == "uncertain"
    tab.sees("Uncertain: no result", "#answer")
    expect(tab.page.locator(".result")).to_have_count(0)

    tab.go(f"review/{found['run_id']}")
    tab.field("Amount").fill("50")
    tab.field("Lot").fill("8")
    tab.press("Save")
    tab.link("Results of lot 8").click()
    expect(tab.rows("Results")).to_contain_text([figure(found["amount"])])
    assert lab.get(f"/runs/{found['run_id']}")["amount"] == 50


def test_amounts_are_planned_validated_and_recalibrated_by_standards(lab, open_tab):
    tab = open_tab(lab, "train")
    tab.choose("strength")
    tab.sees("median error, of 10 runs")
    *marks, _ = tab.plotted("Predicted against true")
    drawn = {point["run_id"]: (point["x"], point["y"]) for each in marks for point in each["data"]}
    runs = lab.get("/models/3")["report"]["quantity"]["runs"]
    assert drawn == {run["run_id"]: (run["amount"], run["predicted"]) for run in runs}
    tab.field("Amounts (%), one a line").fill("10, 20\n30")
    tab.press("Make the plan")
    tab.sees("“10, 20” is not an amount", "#failure")
    tab.field("Amounts (%), one a line").fill("7,5\n20 %\n30")
    tab.press("Make the plan")
    tab.sees("0 of 9 runs done")
    assert {row["amount"] for row in lab.get("/worklists/1/rows")["items"]} == {7.5, 20, 30}

    lab.simulator.source.age(1)
    tab.link("Calibrate").first.click()
    tab.field("Standards (%), one a line").fill("20\n40\n60")
    tab.press("Measure the standards")
    for percent in 20, 40, 60:
        tab.sees(f"Put in liquor at {percent} %", ".task")
        lab.simulator.source.present("liquor", percent / 100)
        tab.press("Measure it")
    tab.sees("Calibration 1 accepted")
    assert lab.client.assay("strength")["model"]["kind"] == "calibration"


def test_a_failed_check_leads_to_one_series_for_all_that_share_the_reference(lab, open_tab):
    tab = open_tab(lab, "check")
    tab.choose("house tea")
    for smell, word in (TEA, "Pass"), (TEA, "Pass"), ("beer", "Fail"):
        before = len(lab.get("/checks")["items"])
        lab.ready().simulator.source.present(smell, 0.25)
        tab.press("Start the check")
        expect(tab.rows("Checks")).to_have_count(before + 1)
        tab.sees(word, "#check .result")
    checks = lab.get("/checks")["items"][::-1]
    tab.page.reload()
    tab.sees("Control chart")
    drawn = {each["label"]: [point["y"] for point in each["data"]] for each in tab.plotted("Control chart")}
    distances = [check["distance"] for check in checks]
    assert drawn == {"Within": distances[:2], "Beyond": distances[2:], "Limit": [check["limit"] for check in checks]}

    tab.go("measure")
    tab.choose("default")
    assert measure(tab, lab, "beer")["status"] == "uncertain"
    notice = tab.page.locator("#notices p", has_text="house tea")
    expect(notice).to_contain_text(f"The check in run {checks[-1]['run_id']} failed")
    notice.get_by_role("link", name="Go to Calibrate").click()
    expect(tab.field("Assay")).to_have_value("house tea")
    expect(tab.field("Calibrate default from the same runs")).to_be_checked()
    lab.simulator.source.present(TEA, 0.25)
    tab.press("Measure the reference")
    tab.sees("Model 5 is in force. default: Model 6 is in force.")
    held_back = {each["name"] for each in lab.client.assays() if "check" in (each["notice"] or "")}
    assert held_back == {"house wine", "strength"}
    tab.go("check")
    tab.sees("It no longer holds results back", "#check")


@pytest.mark.parametrize("width", [360, 800])
def test_users_text_stays_text_and_nothing_is_off_the_side(lab, open_tab, width):
    lab.client.create_assay(MARKUP, "quantity", unit=MARKUP)
    runs = [lab.measure("beer", assay="house wine", sample_id=MARKUP, lot=MARKUP)["id"] for _ in range(2)]
    lab.client.create_worklist([{"sample_id": MARKUP, "lot": MARKUP, "assay": MARKUP}], name=MARKUP)
    tab = open_tab(lab, viewport={"width": width, "height": 480})

    def fits(landmark):
        tab.sees(landmark, "main")
        edges = "parts => parts.map(part => part.getBoundingClientRect().right)"
        assert max(tab.page.locator("a, button, input, select, .verdict").evaluate_all(edges)) <= width, landmark
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= width, landmark

    tab.choose("house wine")
    fits("2 replicates combined")
    tab.link(f"Results of lot {MARKUP}").click()
    fits("1 failed")
    tab.link(MARKUP).click()
    fits("The whole lot")
    for place, landmark in {
        f"review/{runs[0]}": "2 replicates combined",
        "review": MARKUP,
        "results": f"Lot {MARKUP}",
        "worklists": "Worklist 1",
        "worklists/1": f"Put in sample {MARKUP}",
        "check": "No check yet",
        "calibrate": "Validation",
        "assays": "not trained",
    }.items():
        tab.go(place)
        fits(landmark)
    tab.page.get_by_role("listitem").filter(has_text="not trained").get_by_role("link", name="Train").click()
    fits(f"Amounts ({MARKUP})")
