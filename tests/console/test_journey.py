from playwright.sync_api import expect
from support.console import SMELLS, provoke_question
from support.daemon import TEA


def test_a_technician_trains_calibrates_measures_answers_and_imports(served, open_tab, tmp_path):
    tab, board = open_tab(served), served.simulator.source
    page = tab.page
    tab.field("Operator").fill("Bench 2")
    page.get_by_role("link", name="Measure training runs").click()

    tab.field("Classes, one a line").fill("\n".join(SMELLS))
    tab.field("Runs of each").fill("4")
    tab.press("Make the plan")
    order = []
    for done in range(12):
        tab.sees(f"{done} of 12 runs done")
        coming = page.locator(".round [aria-current=step]").inner_text()
        if done == 5:
            page.reload()
        tab.sees(f"Put in {coming}.", ".task")
        order.append(coming)
        board.present(coming, (0.25, 0.14, 1.0, 0.25)[done // 3])
        tab.press("Measure it")
    tab.sees("The plan is done")
    assert [sorted(order[i : i + 3]) for i in range(0, 12, 3)] == [sorted(SMELLS)] * 4
    assert [run["label"] for run in served.get("/runs")["items"]] == order[::-1]

    tab.field("Reference for calibrating").select_option(TEA)
    tab.press("Train the model")
    tab.sees("right, of 12 runs")
    report = served.get("/models/1")["report"]
    expect(page.locator(".confusion tbody td")).to_have_text([str(runs) for row in report["confusion"] for runs in row])

    board.age(1)
    board.present(TEA, 0.25)
    page.get_by_role("link", name="Calibrate", exact=True).first.click()
    tab.field("Runs").fill("3")
    tab.press("Measure the reference")
    tab.sees("Calibration 1 was accepted")
    calibration = served.get("/calibrations/1")
    assert (calibration["operator"], calibration["label"]) == ("Bench 2", TEA)
    assert len(tab.plotted("Change in each sensor")[0]["data"]) == 32
    points = {each["label"]: len(each["data"]) for each in tab.plotted("before and after")}
    references = dict.fromkeys(("Reference before", "Reference after"), len(calibration["run_ids"]))
    assert points == references | dict.fromkeys(SMELLS, 4)

    board.present(TEA, 0.25)
    page.get_by_role("link", name="Measure", exact=True).click()
    tab.press("Start measuring")
    tab.sees(TEA, "#answer .result")
    tab.sees("Confidence", "#answer")
    run = served.get(f"/runs/{served.get('/predict')['run_id']}")
    assert tab.plotted(f"Fingerprint of run {run['id']}")[0]["data"] == run["features"]

    served.ready()
    asked = provoke_question(served)
    page.get_by_role("navigation").get_by_role("link", name="Review").click()
    tab.field(f"What was run {asked}?").select_option("beer")
    tab.press("Confirm")
    tab.sees(f"Run {asked} is labelled beer")
    expect(tab.field(f"What was run {asked}?")).to_have_count(0)
    assert [(each["label"], each["operator"]) for each in served.get(f"/runs/{asked}/labels")] == [("beer", "Bench 2")]

    (table := tmp_path / "old.csv").write_text("label,a,b\ncoffee,0.1,0.2\ncocoa,0.3,0.4\n")
    page.get_by_role("link", name="Files").click()
    tab.upload("Choose files", table)
    tab.sees("Found 2 runs in old.csv")
    assert served.get("/runs", search="old.csv")["items"] == []
    tab.press("Import 2 runs")
    tab.sees("Imported 2 runs")
    assert [run["label"] for run in served.get("/runs", search="old.csv")["items"]] == ["cocoa", "coffee"]
