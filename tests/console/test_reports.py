"""The reports, as a browser shows them."""

import re

import pytest
from support.daemon import TEA
from support.labs import dilutions, refused, standard

MARKUP = "<img src=x onerror=alert(1)>{{ 7*7 }}&amp;"


def opened(open_tab, served, path, **query):
    tab = open_tab(served)
    tab.page.goto(str(served.http.build_request("GET", path, params=query).url))
    return tab


def cells(tab, table):
    rows = tab.page.locator(f"#{table} tbody tr:not(.remarks)")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))")


def numbers(text):
    return [float(found) for found in re.findall(r"\d+\.?\d*", text)]


def test_a_lots_report_has_the_figures_of_the_api(open_tab, trained):
    standard(trained)
    dilutions(trained)
    trained.simulator.source.present(TEA, 0.25)
    check = trained.client.check()
    for sample_id, smell, assay, expected in [
        *[("A", "wine", "house wine", None)] * 2,
        ("B", "beer", "house wine", None),
        ("C", "beer", "default", "beer"),
        ("D", "liquor", "strength", None),
    ]:
        trained.measure(smell, assay=assay, sample_id=sample_id, lot="L7", expected=expected, operator="day shift")
    trained.measure("wine", sample_id="E", lot="L70")
    tab = opened(open_tab, trained, "/reports/lot", lot="L7")
    a, b, c, d = trained.client.samples(lot="L7")
    shown = cells(tab, "samples")
    assert [(row[0], row[2]) for row in shown] == [("A", "PASS"), ("B", "FAIL"), ("C", "PASS"), ("D", "ok")]
    wanted = [[a["distance"], a["limit"]], [b["distance"], b["limit"]], [100 * c["confidence"]]]
    wanted.append([d["amount"], d["low"], d["high"]])
    assert [numbers(row[3]) for row in shown] == [pytest.approx(figures, rel=1e-3) for figures in wanted]
    first = cells(tab, "runs")[0]
    assert (first[3], first[7]) == ("day shift", f"{check['run_id']}: PASS")
    assert numbers(first[5])[0] == pytest.approx(a["replicates"][0]["distance"], rel=1e-3)
    tab.sees("Results: 4. Pass: 2. Fail: 1.", "#outcome")
    tab.sees("Approved by")

    for assay, points in (("house wine", 12), ("strength", 10)):
        model = trained.get(f"/models/{trained.client.assay(assay)['model']['model_id']}")
        tab = opened(open_tab, trained, f"/reports/models/{model['model_id']}")
        assert tab.page.locator("svg circle").count() == points
    left_out = [list(run.values()) for run in model["report"]["quantity"]["runs"]]
    assert [list(map(float, row)) for row in cells(tab, "left-out")] == [pytest.approx(r, rel=1e-3) for r in left_out]
    tab = opened(open_tab, trained, "/reports/models/1")
    assert [list(map(int, row[1:])) for row in cells(tab, "left-out")] == trained.get("/models/1")["report"][
        "confusion"
    ]
    assert tab.page.locator("svg circle").count() == 1


def test_a_report_hides_nothing_that_happened_to_the_lot(open_tab, trained):
    client = trained.client
    worklist = client.create_worklist([{"sample_id": "skipped"}, {"sample_id": "waiting"}], lot="L7")["id"]
    client.skip_row(worklist, 1, "vial broke", "night shift")
    excluded, moved, rescored = (trained.measure("wine", sample_id=name, lot="L7", expected="beer") for name in "ABC")
    client.correct(excluded["id"], excluded=True, operator="supervisor")
    client.correct(moved["id"], lot="L8")
    client.rescore(rescored["id"], "auditor")
    trained.simulator.source.present("beer", 0.25)
    failed = client.check()["run_id"]
    tab = opened(open_tab, trained, "/reports/lot", lot="L7")
    assert [(row[1], row[4]) for row in cells(tab, "runs")] == [("A", "FAIL"), ("B", "FAIL"), ("C", "FAIL")]
    for text in ("Excluded.", "now sample B of lot L8", f"The next check, run {failed}, failed."):
        tab.sees(text, "#runs")
    assert [row[2:] for row in cells(tab, "edits")] == [
        ["supervisor", "excluded", "false", "true"],
        ["not given", "lot", "L7", "L8"],
    ]
    assert [row[2] for row in cells(tab, "rescorings")] == ["auditor"]
    tab.sees("night shift. vial broke", "#unmeasured")
    for text in ("Planned runs that were not measured: 2.", "Excluded runs: 1."):
        tab.sees(text, "#outcome")
    assert "assay" not in tab.page.inner_text("body").lower()
    refused(trained.ready(), 404, "no-sample", "GET", "/reports/lot", params={"lot": "l7"})


def test_users_text_stays_text_and_the_page_needs_nothing_else(open_tab, trained, tmp_path):
    texts = dict.fromkeys(("sample_id", "lot", "operator", "note"), MARKUP)
    standard(trained, MARKUP)
    trained.measure("wine", assay=MARKUP, **texts)
    for path, query in (("/reports/sample", {"sample_id": MARKUP}), ("/reports/models/2", {})):
        tab = opened(open_tab, trained, path, **query)
        assert MARKUP in tab.page.title()
        tab.sees(MARKUP, "h1")
        assert tab.page.locator("img, script, [src], link[rel=stylesheet]").count() == 0
        assert tab.page.evaluate("getComputedStyle(document.querySelector('table')).borderCollapse") == "collapse"
