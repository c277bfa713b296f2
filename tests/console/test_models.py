from playwright.sync_api import expect
from support.daemon import TEA

from enose_daemon.simulator import Synthetic


def test_a_failed_or_excluded_run_comes_up_again_in_the_plan(served, open_tab):
    tab = open_tab(served, "train")
    tab.field("Classes, one a line").fill("beer\n beer \n\nwine")
    tab.press("Make the plan")
    tab.sees("0 of 10 runs done")
    first = tab.page.locator(".round [aria-current=step]").inner_text()
    served.simulator.at(100, served.simulator.reboot)
    tab.press("Measure it")
    tab.sees("Run 1 failed")
    tab.sees(f"Put in {first}.", ".task")
    tab.press("Measure it")
    tab.sees("1 of 10 runs done")
    served.http.patch("/runs/2", json={"excluded": True}).raise_for_status()
    tab.page.reload()
    tab.sees(f"Put in {first}.", ".task")
    expect(tab.button("Train the model")).to_be_disabled()


def test_a_refusal_gives_its_reason_and_the_operator_can_insist_and_go_back(trained, open_tab):
    trained.simulator.source.present("wine", 0.25)
    tab = open_tab(trained, "calibrate")
    tab.field("Runs").fill("1")
    tab.press("Measure the reference")
    tab.sees("Refused: the model is unchanged")
    tab.sees(trained.get("/calibrations/1")["objection"])
    tab.press("Insist")
    tab.agree("Leave it")
    assert trained.get("/status")["model"]["model_id"] == 1
    tab.press("Insist")
    tab.agree("Calibrate anyway")
    tab.sees("The operator insisted")
    assert trained.get("/calibrations/2")["outcome"] == "forced"
    tab.press("Go back to model 1")
    tab.agree("Go back")
    tab.sees("Model 1 is in force")
    assert trained.get("/status")["model"]["model_id"] == 1
    tab.page.get_by_role("link", name="Calibration 1").click()
    tab.sees("Refused: the model is unchanged")
    expect(tab.button("Insist")).to_have_count(0)


def test_reference_runs_that_no_calibration_used_are_offered(trained, open_tab):
    ids = [trained.measure(TEA, "reference")["id"] for _ in range(2)]
    tab = open_tab(trained, "calibrate")
    tab.page.get_by_label(f"2 runs of {TEA}").check()
    tab.press("Calibrate from these")
    tab.sees("Model 2 is in force")
    assert trained.get("/calibrations/1")["run_ids"] == ids
    expect(tab.button("Calibrate from these")).to_have_count(0)


def test_an_exported_model_is_imported_and_awaits_its_calibration(trained, open_tab):
    tab = open_tab(trained, "calibrate")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Export").click()
    tab.upload("Import a model", download.value.path())
    tab.agree("Import it")
    tab.sees("not calibrated on the sensors as they are now", "#notices")
    assert trained.get("/status")["model"]["kind"] == "import"
    tab.go("train")
    tab.sees("trained on another instrument")


def test_replaced_sensors_are_declared(trained, open_tab):
    tab, name = open_tab(trained, "sensors"), trained.get("/array")["sensors"][2]["name"]
    tab.page.get_by_text("Sensors were replaced").click()
    tab.field(name).check()
    tab.press("Declare them replaced")
    tab.agree("Declare")
    tab.sees("These sensors await a calibration")
    assert trained.get("/array")["origin"] == [0, 1, None, *range(3, 32)]


def test_another_boards_sensors_are_mapped_to_the_old_ones_after_a_warning(trained, open_tab):
    tab = open_tab(trained, "sensors")
    trained.simulator.swap(Synthetic(1, sensors=6, model="OTHER-6"))
    tab.sees("OTHER-6")
    tab.page.get_by_text("This is another board").click()
    tab.sees("a wrong pair gives wrong results", "main")
    tab.press("Pair them in order")
    tab.agree("Leave it")
    expect(tab.page.get_by_role("combobox").first).to_have_value("")
    tab.press("Pair them in order")
    tab.agree("They are")
    expect(tab.page.get_by_role("combobox").last).to_have_value("5")
    tab.page.get_by_role("combobox").last.select_option(label="none")
    tab.press("Declare the mapping")
    tab.agree("Declare")
    tab.sees("The change is declared")
    assert trained.get("/array")["origin"] == [0, 1, 2, 3, 4, None]


def test_the_history_is_searched_and_paged_and_a_run_is_corrected(trained, open_tab):
    table = "label,a,b\n" + "".join(f"old,{row},1\n" for row in range(30))
    trained.http.post("/imports?layout=features", content=table).raise_for_status()
    tab = open_tab(trained, "review")
    rows = tab.page.locator("tbody tr")
    expect(rows).to_have_count(25)
    tab.press("Older")
    expect(rows).to_have_count(23)
    expect(tab.button("Older")).to_be_disabled()
    tab.page.get_by_role("link", name="Run 19", exact=True).click()
    tab.sees("It has no stored curves")
    tab.page.go_back()
    expect(rows).to_have_count(23)
    tab.field("Search").fill("beer")
    tab.press("Find")
    expect(rows).to_have_count(6)

    tab.page.get_by_role("link", name="Run 4", exact=True).click()
    assert len(tab.plotted("Curves of 32 sensors")) == 32
    tab.field("Label").fill("wine")
    tab.field("Note").fill("The wrong vial")
    tab.page.get_by_label("Exclude this run").check()
    tab.press("Save")
    tab.sees("wine (excluded)")
    run = trained.get("/runs/4")
    assert (run["label"], run["note"], run["excluded"]) == ("wine", "The wrong vial", True)


def test_looking_at_an_old_run_does_not_give_it_a_new_answer(trained, open_tab):
    run_id = trained.measure("beer")["id"]
    trained.client.train(TEA)
    given = trained.http.get("/exports/predictions.csv").text
    tab = open_tab(trained, f"review/{run_id}")
    tab.sees("Model 1, trained")
    assert trained.http.get("/exports/predictions.csv").text == given
    tab.press("Ask the model in force")
    expect(tab.rows("Later answers")).to_contain_text(["Model 2"])
    tab.sees("Model 1, trained")


def test_another_class_becomes_the_reference_only_if_that_is_ticked(trained, open_tab):
    trained.simulator.source.present("beer", 0.25)
    tab = open_tab(trained, "calibrate")
    lasting = tab.page.get_by_label("Make this class the reference")
    expect(tab.field("Reference")).to_have_value(TEA)
    expect(lasting).to_be_hidden()
    for number, reference in enumerate((TEA, "beer"), 1):
        tab.field("Reference").select_option("beer")
        tab.field("Runs").fill("2")
        lasting.set_checked(reference == "beer")
        tab.press("Measure the reference")
        expect(tab.rows("Calibrations")).to_have_count(number)
        assert trained.ready().get("/status")["model"]["reference"] == reference
