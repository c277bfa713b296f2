"""What the console shows is so."""

import re
from math import isnan

from playwright.sync_api import expect
from support.console import SMELLS, calibrate, import_table, train
from support.daemon import TEA, bench

from enose_daemon.simulator import EMPTY, Synthetic


def answer_cell(tab, run_id):
    return tab.rows("Runs").filter(has=tab.link(f"Run {run_id}")).locator("[data-name=Answer]")


def test_the_last_samples_answer_outlasts_a_training_a_training_run_and_an_import(trained, open_tab):
    run_id = trained.measure(TEA)["id"]
    for run in trained.get("/runs", label=TEA)["items"]:
        trained.http.patch(f"/runs/{run['id']}", json={"label": "renamed"}).raise_for_status()
    trained.client.train("renamed")
    trained.measure("beer", "training")
    import_table(trained, "old.csv", [("coffee", (1, 2, 3))])
    tab = open_tab(trained)
    tab.sees(TEA, "#answer .result")
    expect(tab.card("Answer of the last sample")).to_contain_text(f"Run {run_id}")
    tab.go("review")
    expect(answer_cell(tab, run_id)).to_have_text(TEA)
    assert len(trained.get(f"/runs/{run_id}/results")) == 1


def test_samples_from_before_the_first_model_get_their_answers(served, open_tab):
    ids = [served.measure(smell)["id"] for smell in ("beer", "wine")]
    tab = open_tab(served, "review")
    expect(answer_cell(tab, ids[0])).to_have_text("not answered")
    train(served)
    for run_id in ids:
        expect(answer_cell(tab, run_id)).not_to_have_text("not answered")
        (result,) = served.get(f"/runs/{run_id}/results")
        expect(answer_cell(tab, run_id)).to_have_text(result["label" if result["status"] == "ok" else "status"])


def test_the_report_says_when_no_group_could_be_left_out(trained, open_tab):
    def train_with(group):
        for run_id in range(1, 19):
            trained.http.patch(f"/runs/{run_id}", json={"group": group(run_id)}).raise_for_status()
        trained.client.train(TEA)

    tab = open_tab(trained, "train")
    train_with(lambda run_id: f"day {(run_id - 1) // 9}")
    tab.sees("had not seen it or its group")
    train_with(lambda run_id: "Monday")
    tab.sees("they were left out singly, which flatters")
    assert "or its group" not in tab.page.locator("main").inner_text()


def test_after_a_correction_the_accuracy_stays_under_the_model_that_had_it(trained, open_tab):
    trained.http.patch("/runs/1", json={"excluded": True}).raise_for_status()
    tab = open_tab(trained, "train")
    tab.sees("Accuracy of model 1 at training")
    tab.sees("Model 2, which is in force, descends from it, but runs were corrected since")


def test_a_poor_model_is_not_announced_as_good_and_its_mistakes_are_linked(boardless, open_tab):
    import_table(
        boardless, "same.csv", [("xy"[run % 2], (run / 50, 0.5 - run / 40, run**2 / 900)) for run in range(1, 13)]
    )
    tab = open_tab(boardless, "train")
    tab.press("Train the model")
    tab.sees("Do not rely on it", ".message.warn")
    tab.sees("This model is often wrong", "main")
    report = boardless.get("/models/1")["report"]
    wrong = sorted(f"Run {each['run_id']}" for each in report["mistakes"])
    assert len(wrong) == round(12 * (1 - report["accuracy"])) > 2
    assert sorted(tab.rows("Mistakes").get_by_role("link").all_inner_texts()) == wrong


def test_a_run_is_said_to_teach_only_if_the_model_in_force_has_learned_it(trained, open_tab):
    def exclude(run_id, excluded):
        trained.http.patch(f"/runs/{run_id}", json={"excluded": excluded}).raise_for_status()

    trained.simulator.source.chill(settles=False)
    unsettled = trained.measure("beer", "training")["id"]
    exclude(1, True)
    exclude(2, True)
    trained.client.train(TEA)
    exclude(2, False)
    tab = open_tab(trained, "train")
    expect(tab.page.locator(".banner", has_text="1 run not used").get_by_role("link")).to_have_text(f"Run {unsettled}")
    for run_id, words in {
        1: "It does not teach the model: it is excluded",
        2: "It does not teach the model: the model in force was trained without it",
        3: "It teaches the model",
        unsettled: "It does not teach the model: its sensors were still warming up",
    }.items():
        tab.go(f"review/{run_id}")
        tab.sees(words)


def test_the_plan_does_not_tick_a_run_that_training_would_drop(served, open_tab):
    tab = open_tab(served, "train")
    tab.field("Classes, one a line").fill("beer\nwine")
    tab.press("Make the plan")
    first = tab.page.locator(".round [aria-current=step]").inner_text()
    served.simulator.source.present(EMPTY)
    tab.press("Measure it")
    tab.sees("Run 1 does not count: it shows no response")
    tab.sees("0 of 10 runs done")
    expect(tab.page.locator(".round .done")).to_have_count(0)
    tab.sees(f"Put in {first}.", ".task")


def test_the_history_and_the_record_show_insisting_and_going_back_and_who_did(trained, open_tab):
    trained.measure("wine", "reference", label=TEA)
    trained.http.post("/calibrate", json={"force": True, "operator": "Bench 1"}).raise_for_status()
    tab = open_tab(trained, "calibrate")
    expect(tab.rows("Models").first).to_contain_text("Calibrated forced")
    tab.sees("against an objection", ".facts >> nth=0")
    tab.field("Operator").fill("Bench 2")
    tab.press("Go back to model 1")
    tab.agree("Go back")
    expect(tab.rows("Models put in force").first).to_contain_text(re.compile("Model 1.*Gone back to.*Bench 2"))
    tab.sees("never calibrated", ".facts >> nth=0")
    tab.page.goto(f"{trained.url}/calibrations/1/record")
    tab.sees(re.compile(r"The operator went back to model 1\s+Bench 2"))


def test_a_model_reads_calibrated_only_after_a_calibration(trained, open_tab):
    trained.measure("beer")
    tab = open_tab(trained)
    tab.sees(re.compile("Model 1, trained .*, never calibrated"))
    calibrate(trained)
    trained.measure("beer")
    tab.sees("Model 2, calibrated")


def test_a_dead_or_new_sensor_has_no_change_in_a_calibration(trained, open_tab):
    names = [sensor["name"] for sensor in trained.get("/array")["sensors"]]
    trained.http.post("/array", json={"replaced": [names[5]]}).raise_for_status()
    trained.simulator.kill_sensor(3)
    moved = calibrate(trained)["moved"]
    assert [each["sensor"] for each in moved if each["moved"] is None] == [names[3], names[5]]
    tab = open_tab(trained, "calibrate")
    tab.sees(f"Not compared, being dead or new: {names[3]}, {names[5]}")
    tab.page.goto(f"{trained.url}/calibrations/1/record")
    for name in names[3], names[5]:
        tab.sees(re.compile(rf"{name}\s+not compared"))


def test_sensors_says_when_one_died_and_keeps_the_others_history_when_it_is_replaced(trained, open_tab):
    trained.simulator.kill_sensor(3)
    died = trained.measure("beer")
    trained.measure("beer")
    name = died["sensors"][3]
    tab = open_tab(trained, "sensors")
    tab.sees(re.compile(rf"Since Run {died['id']}, \w+ \d+, \d{{4}}"), ".tile.bad")
    trained.simulator.heal_sensors()
    trained.http.post("/array", json={"replaced": [name]}).raise_for_status()
    tab.sees(f"{name} not measured yet")
    first = trained.measure("beer")["id"]
    tab.sees(f"Sensors were replaced before Run {first}")
    lines = tab.plotted("Baselines over time")
    measured = [sum(not isnan(point["y"]) for point in line["data"]) for line in lines]
    assert measured == [21, 21, 21, 1, *[21] * 28]


def test_the_conditions_of_a_run_are_shown(tmp_path, daemons, open_tab):
    served = daemons.enter_context(bench(tmp_path, Synthetic(conditions=True)))
    served.simulator.source.set_room(humidity=80)
    run = served.measure(SMELLS[0])
    humidity = next(each for each in run["conditions"] if round(each["value"]) == 80)
    tab = open_tab(served)
    for page in "measure", "review/1":
        tab.go(page)
        tab.sees(re.compile(rf"{humidity['name']}\s+(79|80)[.\d]* {humidity['unit']}"))
