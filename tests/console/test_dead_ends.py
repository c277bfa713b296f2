"""Whatever the console refuses or cannot answer, it offers a way on."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect
from support.console import SMELLS, held, import_table
from support.daemon import TEA, bench, in_process

from enose_daemon.simulator import EMPTY, UNTAUGHT, Synthetic
from enose_daemon.store.tables import Calibration

FOR_PROGRAMS = re.compile(r"[{}`]|(GET|POST) /|--[a-z]|array.id|array \d|counting from|/docs|\w=\w")


def import_classes(served, name, labels, sensors):
    random, centres = np.random.default_rng(0), 0.1 + 0.3 * np.eye(len(sensors))
    rows = [(label, random.normal(centres[place], 0.01)) for place, label in enumerate(labels) for _ in range(4)]
    import_table(served, name, rows, sensors)


def test_a_second_imported_set_is_trained_on_once_the_loss_of_classes_is_agreed(boardless, open_tab):
    import_classes(boardless, "wines.csv", ("red", "white"), "abc")
    boardless.client.train()
    import_classes(boardless, "drinks.csv", ("coffee", "cocoa"), "wxyz")
    tab = open_tab(boardless, "train")
    expect(tab.field("Train on").locator("option")).to_contain_text(["drinks.csv", "wines.csv"])
    tab.press("Train the model")
    tab.sees("The model in force knows red, white, and the new one will not", "dialog")
    tab.agree("Train without them")
    tab.sees("Model 2 is trained")
    assert boardless.get("/status")["classes"] == ["cocoa", "coffee"]
    tab.excuse("status of 409")
    assert not FOR_PROGRAMS.search(tab.page.locator("body").inner_text())


def test_an_imported_set_is_offered_beside_the_boards_own_runs(trained, open_tab):
    import_classes(trained, "drinks.csv", ("coffee", "cocoa"), "wxyz")
    tab = open_tab(trained, "train")
    expect(tab.field("Train on").locator("option:checked")).to_contain_text("This board")
    tab.field("Train on").select_option(index=0)
    expect(tab.field("Reference for calibrating").locator("option")).to_have_text(["Choose later", "cocoa", "coffee"])
    tab.press("Train the model")
    tab.agree("Train without them")
    tab.sees("Model 2 is trained")
    assert trained.get("/models/2")["sensors"] == list("wxyz")


def test_on_a_board_of_another_make_each_answer_leads_on_even_with_no_question_left(trained, open_tab):
    tab = open_tab(trained)
    trained.simulator.swap(Synthetic(1, sensors=6, model="OTHER-6"))
    tab.sees("not calibrated on the sensors as they are now", "#notices")
    trained.ready().measure("beer")
    tab.page.locator("#answer").get_by_role("link", name="calibrate").click()
    trained.simulator.source.present(TEA, 0.25)
    tab.field("Runs").fill("3")
    tab.press("Measure the reference")
    tab.sees(re.compile("Calibration 1 (accepted|unverified)"))

    run_id = trained.ready().measure("wine")["id"]
    trained.http.delete(f"/questions/{run_id}")
    assert trained.get("/predict")["next_step"]["action"] == "confirm"
    assert trained.get("/questions")["items"] == []
    tab.go("measure")
    expect(tab.page.locator("#answer").get_by_role("link", name="measure a known sample")).to_be_visible()
    tab.field(f"What was run {run_id}?").select_option("wine")
    tab.press("Confirm")
    tab.sees("The operator says it was wine", "#answer")
    assert trained.get(f"/runs/{run_id}/use")["role"] == "confirmed"


@pytest.mark.parametrize("smell", [EMPTY, UNTAUGHT])
def test_a_result_that_is_not_ok_has_a_link_to_its_next_step(trained, open_tab, smell):
    run_id = trained.measure(smell, strength=1.0)["id"]
    action = trained.get("/predict")["next_step"]["action"]
    place = {"calibrate": "#calibrate", "train": "#train"}.get(action, "#measure")
    tab = open_tab(trained)
    for page in "measure", f"review/{run_id}":
        tab.go(page)
        expect(tab.page.locator(f".verdict .next a[href='{place}']")).to_be_visible()


def test_refusals_reach_the_page_in_its_own_words(trained, open_tab):
    def said(words):
        tab.sees(words, "#failure")
        assert not FOR_PROGRAMS.search(tab.page.locator("body").inner_text())

    trained.measure("beer", "reference", label="beer")
    trained.measure("wine", "reference", label=TEA)
    tab = open_tab(trained, "calibrate")
    for series in "1 run of beer", f"1 run of {TEA}":
        tab.page.get_by_label(series).check()
    tab.press("Calibrate from these")
    said("are of different classes")
    tab.page.get_by_label("1 run of beer").uncheck()
    tab.press("Calibrate from these")
    said("Calibration refused")
    tab.go("review/1")
    tab.field("Bottle or day").fill("one\ttwo")
    tab.press("Save")
    said("The group holds a character that it may not")
    tab.go("calibrate")
    tab.upload("Import a model", {"name": "a.json", "mimeType": "application/json", "buffer": b"{}"})
    tab.agree("Import it")
    said("not an enose model file")
    tab.excuse("status of 409", "status of 422")


def test_a_missing_board_is_told_without_the_administrators_hint(tmp_path, daemons, open_tab):
    served = daemons.enter_context(in_process(tmp_path / "data", tmp_path / "board"))
    tab = open_tab(served)
    tab.sees("is missing: plug the board in", "#alarms")
    assert "PrivateDevices=yes" in served.get("/health")["instrument"]
    assert "PrivateDevices" not in tab.page.locator("body").inner_text()


def test_an_objection_names_sensors_and_runs_as_the_page_does(trained, open_tab):
    ids = [trained.measure(smell, "reference", label=TEA)["id"] for smell in (TEA, TEA, "wine", TEA)]
    assert f"Run {ids[2]} smelled more like wine" in trained.http.post("/calibrate").json()["plain"]
    tab = open_tab(trained, "calibrate")
    tab.sees(f"Run {ids[2]} smelled more like wine", ".verdict")

    with trained.station.store.write() as session:
        as_released = "Sensor 4, 6 (counting from 1) changed far more than the others. Is it failing?"
        session.get_one(Calibration, 1).objection = as_released
    names = trained.get("/runs/1")["sensors"]
    tab.page.reload()
    tab.sees(f"Sensor {names[3]}, {names[5]} changed far more", ".verdict")
    assert not FOR_PROGRAMS.search(tab.page.locator("body").inner_text())


def test_the_operator_chooses_among_interrupted_series_and_is_not_offered_unusable_runs(trained, open_tab):
    def interrupted_series(smell):
        ids = [trained.measure(smell, "reference", label=TEA)["id"] for _ in range(2)]
        with held(trained, 20):
            cut = trained.http.post("/runs", json={"purpose": "reference"}).json()["id"]
            trained.http.post(f"/runs/{cut}/cancel").raise_for_status()
        trained.ready()
        return ids

    wrong, good = interrupted_series("wine"), interrupted_series(TEA)
    empty = trained.measure(EMPTY, "reference", label=TEA)["id"]
    tab = open_tab(trained, "calibrate")
    tab.sees(f"Run {empty} cannot be used: it shows no response")
    expect(tab.field(f"Run {empty}")).to_have_count(0)
    tab.press("Calibrate from these")
    tab.sees("Tick the runs", "#failure")
    tab.page.get_by_label(f"2 runs of {TEA}").last.check()
    expect(tab.field(f"Run {wrong[0]}")).not_to_be_checked()
    tab.press("Calibrate from these")
    tab.sees("Model 2 is in force")
    assert trained.get("/calibrations/1")["run_ids"] == good


def test_insist_goes_from_a_refusal_once_the_reference_is_measured_again(trained, open_tab):
    trained.measure("wine", "reference", label=TEA)
    assert trained.http.post("/calibrate").status_code == 409
    tab = open_tab(trained, "calibrate")
    expect(tab.button("Insist")).to_be_visible()
    with held(trained, 20):
        tab.press("Measure the reference")
        expect(tab.button("Insist")).to_have_count(0)
        tab.press("Cancel the run")
        tab.agree("Cancel it")
    tab.sees("The reference runs stopped")
    tab.page.reload()
    tab.sees("Refused: the model is unchanged")
    expect(tab.button("Insist")).to_have_count(0)


def test_a_class_that_gives_no_response_is_offered_as_a_blank(trained, open_tab):
    ids = [trained.measure(EMPTY, "training", label="air")["id"] for _ in range(3)]
    tab = open_tab(trained, "train")
    tab.sees("3 runs would be left out: it shows no response")
    expect(tab.card("Training runs").get_by_role("link")).to_have_text([f"Run {each}" for each in ids])
    tab.page.get_by_label("air is a blank").check()
    expect(tab.card("Training runs").get_by_role("link")).to_have_count(0)
    tab.press("Train the model")
    tab.sees("Model 2 is trained")
    model = trained.get("/models/2")
    assert (model["blanks"], sorted(model["classes"])) == (["air"], sorted(["air", *SMELLS]))


def test_an_unverified_calibration_names_the_class_to_confirm_until_that_is_done(tmp_path, daemons, open_tab):
    served = daemons.enter_context(bench(tmp_path))
    served.train((TEA, "green tea", "oolong tea", "beer"))
    served.simulator.source.age(3)
    for _ in range(4):
        served.measure(TEA, "reference")
    done = served.client.calibrate()
    assert done["outcome"] == "unverified"
    label = done["next_step"]["label"]
    tab = open_tab(served, "calibrate")
    tab.sees("Calibration 1 unverified")
    way_on = tab.card("Calibrate").get_by_role("link", name=f"Measure a known sample of {label}")
    way_on.click()
    run_id = served.measure(label)["id"]
    tab.go(f"review/{run_id}")
    tab.field("Label").fill(label)
    tab.press("Save")
    tab.sees(f"Run {run_id} is saved")
    assert served.get("/status")["verification"]["outcome"] == "accepted"
    tab.go("calibrate")
    tab.sees("Model 2")
    expect(way_on).to_have_count(0)
