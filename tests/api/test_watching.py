"""Event streams and metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.rig import wait_until

from enose_daemon import client
from enose_daemon.api import event_stream
from enose_daemon.lab.responses.results import ResultView
from enose_daemon.lab.responses.runs import RunView


def test_a_stream_carries_every_frame_and_then_the_result(trained):
    events = trained.client.events()
    assert next(events)[0] == "status"
    run = trained.measure("wine")
    seconds, answer = [], None
    while len(seconds) < 960 or answer is None:
        topic, data = next(events)
        if topic == "frames":
            assert (data["run_id"], data["first"]) == (run["id"], len(seconds))
            seconds += data["seconds"]
        answer = data if topic == "prediction" else answer
    assert seconds == trained.get(f"/runs/{run['id']}/curves")["seconds"]
    assert (answer["run_id"], answer["label"]) == (run["id"], "wine")


def test_streams_are_limited_and_their_places_come_back(boardless, monkeypatch):
    monkeypatch.setattr(event_stream, "MAX_SUBSCRIBERS", 1)
    first = boardless.client.events("status")
    next(first)
    assert boardless.http.get("/events").json()["code"] == "too-many-listeners"
    first.close()
    wait_until(lambda: boardless.http.get("/runs/1?wait=1").status_code == 404)


def test_metrics_count_runs_and_answers(trained):
    trained.measure("beer")
    trained.simulator.at(100, trained.simulator.reboot)
    trained.measure("beer")
    families = text_string_to_metric_families(trained.ready().http.get("/metrics").text)
    values = {(sample.name, *sample.labels.values()): sample.value for each in families for sample in each.samples}
    assert [values["enose_runs_total", state] for state in ("done", "failed", "cancelled")] == [1, 1, 0]
    assert sum(values["enose_answers_total", status] for status in ("ok", "uncertain", "unknown")) == 1
    assert (values["enose_instrument_connected",], values["enose_model_id",]) == (1, 1)


def test_an_idle_labs_series_are_the_same_at_each_scrape(untrained):
    def scrape():
        lines = untrained.http.get("/metrics").text.splitlines()
        return [line for line in lines if line.startswith("enose_") and "disk_free" not in line]

    assert 'enose_runs_total{state="done"} 0.0' in scrape()
    assert scrape() == scrape()


@pytest.mark.parametrize(("typed", "view"), [(client.Answer, ResultView), (client.Run, RunView)])
def test_the_clients_types_have_the_keys_that_the_daemon_sends(typed, view):
    assert list(typed.__annotations__) == list(view.model_fields)
