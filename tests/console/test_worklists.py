"""Worklists at the bench, on a simulated board."""

import re

import pytest
import xlsxwriter
from playwright.sync_api import expect
from support.console import held, small_board
from support.daemon import TEA, bench, in_process

from enose_daemon.simulator import EMPTY, Simulator

TOUCH_SCREEN = {"viewport": {"width": 800, "height": 480}, "has_touch": True}


def numbers(text):
    return [float(found) for found in re.findall(r"\d+\.?\d*", text)]


def test_twenty_samples_over_two_assays_and_a_restart_end_in_a_report_with_the_apis_figures(
    assays_folder, daemons, open_tab
):
    vials = {f"W{n}": ("house wine", "beer" if n in (3, 8) else "wine", 0.25) for n in range(10)}
    vials |= {f"L{n}": ("strength", "liquor", 0.2 + 0.05 * n) for n in range(10)}
    order = sorted(vials, key=lambda name: name[::-1])
    board = daemons.enter_context(Simulator(assays_folder / "board", small_board(), None))

    def measure(names):
        for name in names:
            assay, smell, strength = vials[name]
            tab.sees(f"Put in sample {name} of lot 2031-7 (for {assay}).", ".task")
            board.source.present(smell, strength)
            tab.press("Measure it")
            tab.sees(f"Result of {name}, lot 2031-7")

    with in_process(assays_folder / "data", board.link) as first:
        tab = open_tab(first.ready(), "worklists")
        tab.field("Lot (optional)").fill("2031-7")
        tab.field("Sample ids, one a line").fill("\n".join(["Sample\tAssay", *(f"{n}\t{vials[n][0]}" for n in order)]))
        tab.press("Make the worklist")
        measure(order[:10])
        issued = first.ready().get("/samples", lot="2031-7")["items"]
    tab.sees("The daemon does not answer", "#alarms")
    expect(tab.button("Measure it")).to_be_disabled()
    port = int(first.url.rpartition(":")[2])
    served = daemons.enter_context(in_process(assays_folder / "data", board.link, http_port=port))
    tab.sees("10 of 20 runs done")
    measure(order[10:])
    tab.sees("The worklist is finished")
    tab.excuse("net::ERR_")

    samples = served.get("/samples", lot="2031-7")["items"]
    assert ([each["sample_id"] for each in samples], samples[:10]) == (order, issued)
    assert {each["sample_id"] for each in samples if each["verdict"] == "fail"} >= {"W3", "W8"}
    keys = {"house wine": ("distance", "limit"), "strength": ("amount", "low", "high")}
    figures = [pytest.approx([each[key] for key in keys[each["assay"]]], rel=5e-4) for each in samples]
    report = tab.printed("Report of lot 2031-7")
    rows = [row.locator("td").all_inner_texts() for row in report.locator("#samples tbody tr").all()]
    told = [(each["sample_id"], each["assay"], (each["verdict"] or each["status"]).upper()) for each in samples]
    assert [(name, assay, result.strip().upper()) for name, assay, result, *_ in rows] == told
    assert [numbers(row[3].splitlines()[0]) for row in rows] == figures
    report.close()

    def agrees(table, reason):
        expect(cells := tab.rows(table).locator("[data-name=Result]")).to_have_count(20)
        for text, sample, wanted in zip(cells.all_inner_texts(), samples, figures, strict=True):
            if sample["status"] == "ok":
                assert numbers(text) == wanted
            else:
                assert text.splitlines() == [sample["status"], reason(sample)]

    assert [each["status"] for each in samples].count("ok") >= 16
    agrees("Rows", lambda sample: sample["replicates"][0]["reason"])
    tab.link("Results of lot 2031-7").click()
    agrees("Results", lambda sample: sample["reason"])
    tab.sees(f"20 results: {[each['verdict'] for each in samples].count('fail')} failed")


def test_a_bad_row_is_named_and_what_was_typed_stays(lab, open_tab, tmp_path):
    tab = open_tab(lab, "worklists")
    typed = "sample;assay\nA;house wine\nB;house whine"
    tab.field("Sample ids, one a line").fill(typed)
    tab.press("Make the worklist")
    tab.sees("line 3: There is no assay 'house whine'")
    tab.page.reload()
    expect(tab.field("Sample ids, one a line")).to_have_value(typed)

    for replicates in "twice", 2:
        with xlsxwriter.Workbook(path := tmp_path / "Monday.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            for number, row in enumerate([("Sample ID", "Replicates"), ("A", 1), ("B", replicates)]):
                sheet.write_row(number, 0, row)
        assert lab.get("/worklists")["items"] == []
        tab.upload("Choose a CSV or xlsx file", path)
        tab.sees(re.compile("No worklist was made.*Monday.xlsx.* 3") if replicates == "twice" else "0 of 3 runs done")
    tab.sees("Worklist 1: Monday")
    tab.excuse("status of 422")


def test_two_screens_show_the_same_as_rows_fail_are_skipped_and_are_cancelled(lab, open_tab):
    lab.client.create_worklist([{"sample_id": "of another list"}])
    bench_tab = open_tab(lab, "worklists")
    bench_tab.field("Sample ids, one a line").fill("A\n\nBlank\nB\nC")
    bench_tab.field("Expected class").select_option("beer")
    bench_tab.press("Make the worklist")
    bench_tab.sees("Put in sample A.", ".task")
    office = open_tab(lab, "worklists/2")
    office.field("Operator").fill("Office")

    def both_see(text):
        for tab in bench_tab, office:
            tab.sees(text, "main")

    office.press("Skip this row")
    office.field("Reason (optional)").fill("The vial broke")
    office.agree("Skip it")
    both_see("The vial broke · Office")
    both_see("Put in a blank.")
    lab.simulator.source.present("wine", 0.25)
    bench_tab.press("Measure it")
    both_see("Carry-over")
    lab.simulator.source.present(EMPTY)
    bench_tab.press("Measure it")
    both_see("Put in sample B.")
    lab.simulator.source.present("wine", 0.25)
    lab.simulator.at(100, lab.simulator.reboot)
    bench_tab.press("Measure it")
    both_see(re.compile(r"Run \d+ failed"))
    bench_tab.press("Measure it")
    both_see("It is wine, not beer")
    bench_tab.press("Cancel the worklist")
    bench_tab.agree("Leave it")
    both_see("2 of 4 runs done, 1 skipped")
    bench_tab.press("Cancel the worklist")
    bench_tab.agree("Cancel it")
    both_see("The worklist was cancelled")
    expect(office.rows("Rows").last).to_contain_text("not measured")
    expect(office.button("Measure it")).to_be_hidden()


def test_the_instruction_and_its_button_and_then_the_run_are_in_view_on_the_pis_screen(lab, open_tab):
    lab.client.create_worklist([{"sample_id": "A", "vial": "4"}, {"sample_id": "B"}], lot="7")
    lab.simulator.source.present("beer", 0.25)
    tab = open_tab(lab, **TOUCH_SCREEN)
    tab.link("Go on with the worklist").click()

    def in_view(*parts):
        for part in parts:
            expect(part).to_be_in_viewport(ratio=1)

    in_view(tab.page.get_by_text("Put in sample A of lot 7 (vial 4)."), tab.button("Measure it"))
    with held(lab, 200):
        tab.press("Measure it")
        in_view(tab.button("Cancel the run"), tab.page.locator(".curves canvas"))
    in_view(tab.page.get_by_text("Put in sample B of lot 7."), tab.button("Measure it"))


def test_a_plan_goes_on_in_another_browser(lab, open_tab):
    tab = open_tab(lab, "train")
    tab.field("Runs of each").fill("2")
    tab.field("Bottles or days, one a line (optional)").fill("crate 1\ncrate 2")
    tab.press("Make the plan")
    tab.sees("0 of 6 runs done")
    first, second = lab.get("/worklists/1/rows")["items"][:2]
    other = open_tab(lab, "train")
    other.sees(f"Put in {first['label']} (crate 1).", ".task")
    lab.simulator.source.present(first["label"], 0.25)
    other.press("Measure it")
    tab.sees(f"Put in {second['label']} (crate 1).", ".task")
    expect(tab.page.locator(".round .done")).to_have_text([f"✓ {first['label']}"])


def test_a_reference_series_that_broke_off_goes_on_from_the_page(lab, open_tab):
    lab.simulator.source.present(TEA, 0.25)
    lab.simulator.at(100, lab.simulator.reboot)
    tab = open_tab(lab, "calibrate")
    tab.field("Runs").fill("2")
    tab.press("Measure the reference")
    tab.sees("The reference runs stopped")
    tab.page.reload()
    tab.press("Measure it")
    tab.sees("Calibration 1 was accepted")
    assert lab.get("/worklists/1")["calibration_id"] == 1


def test_the_reports_open_with_a_token(assays_folder, daemons, open_tab):
    token = "a-token-for-tests-0123"
    served = daemons.enter_context(bench(assays_folder, small_board(), token=token))
    served.measure("wine", assay="house wine", sample_id="A&B #1", lot="7/8?")
    tab = open_tab(served, "results")
    tab.field("Token").fill(token)
    tab.press("Unlock")
    tab.link("Lot 7/8?").click()
    assert tab.printed("Report of lot 7/8?").inner_text("h1") == "Lot 7/8?"
    assert tab.printed("Report").inner_text("h1") == "Sample A&B #1 of lot 7/8?"
    tab.go("train")
    tab.choose("strength")
    report = tab.printed("Validation report")
    assert "strength" in report.title()
    assert report.evaluate("getComputedStyle(document.querySelector('table')).borderCollapse") == "collapse"
    assert [url for url in tab.requests if "/reports/" in url] and not any(token in url for url in tab.requests)
