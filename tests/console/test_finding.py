"""Finding runs, and seeing them among the others."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from playwright.sync_api import expect
from support.console import SMELLS, calibrate
from support.daemon import TEA

from enose_daemon.simulator import UNTAUGHT

OLD = """label,note,measured_at,a,b
coffee,Ölmühle Süd,2024-03-04T23:30:00Z,0.1,0.2
coffee,Große Straße,2024-03-05T11:00:00Z,0.1,0.3
cocoa,100 %,2024-03-06T12:00:00Z,0.3,0.4
"""


def shows(tab, *run_ids):
    expect(tab.rows("Runs").get_by_role("link")).to_have_text([f"Run {each}" for each in run_ids])


def test_search_finds_by_number_date_answer_and_text_in_any_case(trained, open_tab):
    trained.http.post("/imports?layout=features", content=OLD).raise_for_status()
    trained.measure(TEA)
    strange = trained.measure(UNTAUGHT, strength=1.0)
    trained.http.patch("/runs/2", json={"excluded": True}).raise_for_status()
    # There, runs 19 and 20 are both of the fifth of March.
    tab = open_tab(trained, "review", timezone_id="Asia/Tokyo")
    for search, found in {
        "7": [7],
        "Run 12": [12],
        "2024-03-05": [20, 19],
        "Mar 6, 2024": [21],
        "5.3.2024": [20, 19],
        strange["predicted_status"]: [23],
        "ölmühle": [19],
        "GROSSE": [20],
        "%": [21],
    }.items():
        tab.field("Search").fill(search)
        tab.press("Find")
        shows(tab, *found)
    tab.field("Search").fill(TEA.upper())
    tab.field("Purpose").select_option("sample")
    expect(tab.link("Run 21")).to_have_count(0)
    expect(tab.link("Run 22")).to_be_visible()
    tab.press("Show all")
    tab.field("State").select_option("excluded")
    shows(tab, 2)
    tab.press("Show all")
    tab.field("Day").fill("2024-03-05")
    shows(tab, 20, 19)


def test_a_search_is_kept_for_the_back_button_and_not_behind_a_link(trained, open_tab):
    def search():
        tab.field("Search").fill("run 4")
        tab.press("Find")
        shows(tab, 4)

    tab = open_tab(trained, "review")
    search()
    tab.link("Run 4").click()
    tab.sees("Correct it")
    tab.page.go_back()
    shows(tab, 4)
    tab.link("Run 4").click()
    tab.link("← All runs").click()
    expect(tab.rows("Runs")).to_have_count(18)
    search()
    tab.link("Review").click()
    expect(tab.rows("Runs")).to_have_count(18)
    expect(tab.field("Search")).to_have_value("")


def test_long_notes_show_where_they_differ(trained, open_tab):
    for run_id in 1, 2:
        note = f"{'Taken from the cold store. ' * 12}Pallet {run_id}{run_id}. {'Sealed again. ' * 20}"
        trained.http.patch(f"/runs/{run_id}", json={"note": note}).raise_for_status()
    tab = open_tab(trained, "review")
    tab.sees(re.compile("Pallet 22.*Pallet 11", re.DOTALL))
    assert len(tab.rows("Runs").last.locator("[data-name=Note]").inner_text()) < 130


def test_measure_shows_the_days_samples_and_names_the_day_if_it_is_not_today(trained, open_tab):
    runs = [trained.measure(smell) for smell in SMELLS]
    trained.measure("beer", "training")
    measured = datetime.fromisoformat(runs[-1]["measured_at"])
    # A zone in which it is about noon, so that midnight cannot fall among the runs.
    tab = open_tab(trained, timezone_id=f"Etc/GMT{measured.hour - 12:+d}")
    tab.sees("Today's samples")
    rows = tab.rows("The day's samples")
    expect(rows.get_by_role("link")).to_have_text(["Run 21", "Run 20", "Run 19"])
    expect(rows.first).to_contain_text(TEA)
    tab.page.clock.set_fixed_time(measured + timedelta(days=2))
    tab.page.reload()
    tab.sees("Samples of ")
    expect(rows).to_have_count(3)


def test_the_map_puts_samples_on_their_classes_after_drift_and_marks_those_with_no_result(trained, open_tab):
    trained.measure("wine")
    trained.simulator.source.age(0.5)
    calibrate(trained)
    runs = [trained.measure(smell) for smell in (UNTAUGHT, *SMELLS)]
    tab = open_tab(trained)
    points = {each["label"]: each["data"] for each in tab.plotted("The latest samples among the training runs")}
    centres = {label: np.mean([(point["x"], point["y"]) for point in points.pop(label)], axis=0) for label in SMELLS}
    marks = {point["run_id"]: (point["x"], point["y"]) for each in points.values() for point in each}
    assert sorted(marks) == [run["id"] for run in runs]
    assert runs[0]["id"] in [point["run_id"] for point in points["No result"]]
    assert [point["run_id"] for point in points["Latest sample"]] == [runs[-1]["id"]]
    for smell, run in zip(SMELLS, runs[1:], strict=True):
        assert min(SMELLS, key=lambda label: np.linalg.norm(centres[label] - marks[run["id"]])) == smell


def test_a_run_lies_inside_its_own_classs_band_and_outside_anothers(trained, open_tab):
    def share_inside(label):
        band = trained.get(f"/runs/{run['id']}/band", label=label)
        own, low, high = (np.array([each[line] for each in band["items"]]) for line in ("run", "low", "high"))
        assert own[:, -1] == pytest.approx(run["features"], abs=0.03)
        return ((low <= own) & (own <= high)).mean()

    run = trained.measure("beer", "training", strength=0.5)
    trained.http.patch("/runs/1", json={"excluded": True}).raise_for_status()
    assert share_inside("beer") > 0.9 > share_inside(TEA)
    tab = open_tab(trained, f"review/{run['id']}")
    tab.sees("the latest 5 runs labelled beer. No sensor is outside it")
    tab.field("Sensor").select_option(run["sensors"][7])
    plotted = tab.plotted(f"{run['sensors'][7]} in run {run['id']}, over the band of beer")
    sensor = trained.get(f"/runs/{run['id']}/band", label="beer")["items"][7]
    assert [[point["y"] for point in line["data"]] for line in plotted] == [
        sensor["run"],
        sensor["low"],
        sensor["high"],
    ]
    tab.field("Class").select_option(TEA)
    tab.sees("Outside it for most of the test")


def test_a_class_with_too_few_runs_has_no_band(trained, open_tab):
    run_id = trained.measure("liquor", "training")["id"]
    open_tab(trained, f"review/{run_id}").sees("A band needs 3 other runs of liquor")
