"""Every edit is on record, and none is made over another in silence."""

from support.daemon import TEA
from support.labs import refused

from enose_daemon.simulator import BEVERAGES


def record(served, **query):
    return [(e["field"], e["before"], e["after"], e["operator"]) for e in served.get("/edits", **query)["items"]][::-1]


def test_each_changed_field_is_on_record_with_who_changed_it(trained):
    trained.client.correct(1, note="cloudy", group="b2", operator="day shift")
    trained.client.correct(1, label="wine", excluded=True, note="cloudy", operator="night shift")
    trained.client.correct(2, note="other")
    assert record(trained, run=1) == [
        ("group", None, "b2", "day shift"),
        ("note", "", "cloudy", "day shift"),
        ("label", "beer", "wine", "night shift"),
        ("excluded", "false", "true", "night shift"),
    ]
    assert len(record(trained)) == 5
    refused(trained, 404, "unknown-run", "GET", "/edits?run=999")


def test_an_edit_from_a_stale_view_is_refused(trained):
    seen = trained.client.run(1)["version"]
    saved = trained.client.correct(1, note="mine", version=seen, operator="day shift")
    assert "day shift" in refused(trained, 409, "stale-edit", "PATCH", "/runs/1", json={"note": "x", "version": seen})
    assert trained.client.correct(1, note="both", version=saved["version"])["note"] == "both"


def test_a_second_answer_does_not_overwrite_a_colleagues(trained):
    run_id = trained.measure("beer")["id"]
    trained.client.call("POST", f"/questions/{run_id}", {"label": "beer"})
    assert "beer" in refused(trained, 409, "already-answered", "POST", f"/questions/{run_id}", json={"label": "wine"})
    assert trained.client.call("POST", f"/questions/{run_id}", {"label": "beer"})["version"] == 1


def test_a_dismissal_is_on_record(trained):
    trained.simulator.source.age(4)
    trained.measure(TEA, "reference")
    trained.client.calibrate(force=True)
    for smell in BEVERAGES:
        trained.measure(smell)
    run_id = trained.get("/questions")["items"][0]["run"]["id"]
    refused(trained, 409, "stale-edit", "DELETE", f"/questions/{run_id}?version=7")
    trained.client.call("DELETE", f"/questions/{run_id}", operator="day shift", version=0)
    assert record(trained, run=run_id) == [("question", "open", "dismissed", "day shift")]
