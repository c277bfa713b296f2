"""Event streams, metrics and MQTT."""

import json
import queue
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from prometheus_client.parser import text_string_to_metric_families
from support.daemon import bench
from support.rig import wait_until

from enose_daemon import client
from enose_daemon.api import event_stream
from enose_daemon.lab import responses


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


@pytest.mark.parametrize(("typed", "view"), [(client.Answer, responses.ResultView), (client.Run, responses.RunView)])
def test_the_clients_types_have_the_keys_that_the_daemon_sends(typed, view):
    assert list(typed.__annotations__) == list(view.model_fields)


@contextmanager
def broker(port):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([mosquitto(), "-p", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listening)
            yield
        finally:
            process.kill()


def mosquitto():
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


@contextmanager
def subscribed(port):
    messages, listener = queue.Queue(), Client(CallbackAPIVersion.VERSION2)
    listener.on_message = lambda _, __, message: messages.put((message.topic, json.loads(message.payload)))
    listener.connect("127.0.0.1", port)
    listener.subscribe("lab/nose/#", qos=1)
    listener.loop_start()

    def receive(name):
        while (message := messages.get(timeout=60))[0] != f"lab/nose/{name}":
            pass
        return message[1]

    yield receive
    listener.disconnect()
    listener.loop_stop()


def test_results_reach_a_broker_and_its_death_disturbs_no_measurement(trained_folder, need):
    need(mosquitto(), "Mosquitto is not installed")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    with ExitStack() as daemon:
        mqtt = {"host": "127.0.0.1", "port": port, "topic": "lab/nose"}
        with broker(port), subscribed(port) as receive:
            served = daemon.enter_context(bench(trained_folder, mqtt=mqtt))
            assert receive("online") is True
            assert receive("status")["model"]["model_id"] == 1
            run = served.measure("beer")
            assert receive("prediction")["run_id"] == run["id"]
        assert served.measure("wine")["state"] == "done"
        assert served.client.predict()["label"] == "wine"
        with broker(port), subscribed(port) as receive:
            assert receive("online") is True
            served.measure("liquor")
            while receive("prediction")["label"] != "liquor":
                pass
            daemon.close()
            assert receive("online") is False


def test_a_broker_that_never_answers_disturbs_no_measurement(trained_folder):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        mqtt = {"host": "127.0.0.1", "port": silent.getsockname()[1]}
        with bench(trained_folder, mqtt=mqtt) as served:
            assert served.client.predict(served.measure("beer")["id"])["label"] == "beer"
