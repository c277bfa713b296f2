"""Nothing that was typed or decided is lost or overwritten, at one screen or at two."""

import pytest
from playwright.sync_api import expect
from support.console import SMELLS, held, provoke_question


def stop_news(tab):
    """As on a slow network: the tab learns nothing new, though its own changes still get through."""
    status = tab.page.request.get(f"{tab.url}/status").json()
    tab.page.route("**/status*", lambda route: route.fulfill(json=status))


def test_a_question_that_a_colleague_answered_goes_and_cannot_be_overwritten(trained, open_tab):
    asked = provoke_question(trained)
    question = f"What was run {asked}?"
    first, second, slow = (open_tab(trained, "review") for _ in range(3))
    second.field(question).select_option("wine")
    slow.field(question).select_option("wine")
    stop_news(slow)
    first.field("Operator").fill("Bench 1")
    first.field(question).select_option("beer")
    first.field(question).press("Tab")
    first.page.keyboard.press("Enter")
    expect(second.field(question)).to_have_count(0)
    slow.field(question).press("Tab")
    slow.page.keyboard.press("Enter")
    slow.sees("Bench 1 changed its label", "#failure")
    slow.excuse("status of 409")
    assert [each["label"] for each in trained.get(f"/runs/{asked}/labels")] == ["beer"]


@pytest.mark.parametrize("told", [True, False])
def test_saving_a_note_keeps_the_colleagues(trained, open_tab, told):
    first, second = (open_tab(trained, "review/1") for _ in range(2))
    second.field("Note").fill("The cap was loose")
    if not told:
        stop_news(second)
    first.field("Note").fill("From the second crate")
    first.field("Bottle or day").fill("crate 2")
    first.press("Save")
    first.sees("Run 1 is saved")
    if not told:
        second.press("Save")
        second.sees("has changed since you saw it", "#failure")
        second.excuse("status of 409")
    second.sees("Somebody changed the note while you were typing")
    assert trained.get("/runs/1")["note"] == "From the second crate"
    second.press("Save")
    second.sees("Run 1 is saved")
    run = trained.get("/runs/1")
    assert (run["note"], run["group"]) == ("From the second crate\nThe cap was loose", "crate 2")
    expect(first.field("Note")).to_have_value(run["note"])


def test_not_knowing_goes_on_record(trained, open_tab):
    asked = provoke_question(trained)
    tab = open_tab(trained, "review")
    tab.field("Operator").fill("Bench 1")
    tab.press("I don't know")
    expect(tab.field(f"What was run {asked}?")).to_have_count(0)
    tab.go(f"review/{asked}")
    expect(tab.rows("Changes")).to_contain_text(["Did not know what it wasBench 1"])


def test_what_is_typed_outlasts_a_change_of_page_and_a_reload(trained, open_tab):
    tab = open_tab(trained, "train")
    typed = {
        "train": ("Bottles or days, one a line (optional)", "crate 2"),
        "worklists": ("Sample ids, one a line", "A\nB"),
        "measure": ("Note on the sample (optional)", "vial 7"),
        "review/1": ("Note", "The cap was loose"),
    }
    for place, (field, text) in typed.items():
        tab.go(place)
        tab.field(field).fill(text)
    tab.page.reload()
    for place, (field, text) in typed.items():
        tab.go(place)
        expect(tab.field(field)).to_have_value(text)


def test_a_note_comes_back_after_a_failed_run_and_goes_after_a_good_one(trained, open_tab):
    tab = open_tab(trained)
    note = tab.field("Note on the sample (optional)")
    note.fill("vial 7")
    trained.simulator.at(100, trained.simulator.reboot)
    tab.press("Start measuring")
    tab.sees("Failed: no result", "#answer")
    expect(note).to_have_value("vial 7")
    trained.ready()
    tab.press("Start measuring")
    expect(tab.rows("The day's samples")).to_contain_text(["vial 7", "vial 7"])
    tab.sees("Last run: 20")
    expect(note).to_have_value("")


def test_one_tap_does_not_cancel_a_run(trained, open_tab):
    tab = open_tab(trained)
    with held(trained, 20):
        tab.press("Start measuring")
        tab.press("Cancel the run")
        tab.agree("Leave it")
    assert trained.get("/runs/19", wait=60)["state"] == "done"


def test_a_plan_asks_before_a_slip_makes_a_class(trained, open_tab):
    tab = open_tab(trained, "train")
    tab.field("Classes, one a line").fill("Beer, cider; wine\n1,4-dioxane\nCIDER")
    tab.press("Make the plan")
    for choice in "Take it as 3 classes", "Use “beer”", "One class", "Use “cider”":
        tab.agree(choice)
    tab.sees("0 of 20 runs done")
    assert set(tab.page.locator(".round li").all_inner_texts()) == {"beer", "cider", "wine", "1,4-dioxane"}


def test_a_correction_asks_before_it_makes_a_class(trained, open_tab):
    tab = open_tab(trained, "review/1")
    tab.field("Label").fill("beer, wine")
    tab.press("Save")
    tab.sees("Make a new class, “beer, wine”?", "dialog")
    tab.agree("Leave it")
    tab.field("Label").fill("Wine")
    tab.press("Save")
    tab.agree("Use “wine”")
    tab.sees("Run 1 is saved")
    assert [each["label"] for each in trained.get("/runs/1/labels")] == ["beer", "wine"]


def test_a_question_is_answered_with_a_new_class_once_that_is_agreed(trained, open_tab):
    asked = provoke_question(trained)
    tab = open_tab(trained, "review")
    tab.field(f"What was run {asked}?").select_option(label="Another class …")
    tab.field(f"New class of run {asked}").fill("cider")
    tab.field(f"New class of run {asked}").press("Enter")
    tab.agree("Make a new class")
    tab.sees(f"Run {asked} is labelled cider")
    assert sorted(trained.get("/status")["classes"]) == sorted([*SMELLS, "cider"])
