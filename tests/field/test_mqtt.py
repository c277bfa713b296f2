"""Publishing to a real Mosquitto, through its death, the Pi's power cuts, and TLS."""

import getpass
import json
import queue
import select
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from support.daemon import bench, in_process
from support.rig import wait_until
from support.servers import certificates, free_port, listening, program

from enose_daemon.api import mqtt
from enose_daemon.lab.settings import settings_from

TOPIC = "lab/nose"


@pytest.fixture
def port(need):
    need(program("mosquitto") and program("openssl"), "Mosquitto or OpenSSL is not installed")
    return free_port()


def broker(port):
    return listening(port, "mosquitto", "-p", port)


def to(port, **more):
    return {"host": "127.0.0.1", "port": port, "topic": TOPIC, **more}


@contextmanager
def subscribed(port):
    """Gives a function that returns the next payload of a topic."""
    messages, subscriber, ready = queue.Queue(), Client(CallbackAPIVersion.VERSION2), threading.Event()
    subscriber.on_message = lambda _, __, message: messages.put((message.topic, json.loads(message.payload)))
    subscriber.on_subscribe = lambda *_: ready.set()
    subscriber.connect("127.0.0.1", port)
    subscriber.subscribe(f"{TOPIC}/#", qos=1)
    subscriber.loop_start()

    def receive(name):
        while (message := messages.get(timeout=60))[0] != f"{TOPIC}/{name}":
            pass
        return message[1]

    try:
        assert ready.wait(60)
        yield receive
    finally:
        subscriber.disconnect()
        subscriber.loop_stop()


class Network:
    """Carries connections to the broker, and tells it nothing when a client goes, as when a Pi's power is cut."""

    def __init__(self, listener, broker_port):
        self.listener, self.broker_port = listener, broker_port

    def carry_next(self):
        """Returns the broker's end of the connection."""
        client, upstream = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.broker_port), 60)

        def relay():
            with client, suppress(OSError, ValueError):
                while True:
                    source = select.select([client, upstream], [], [])[0][0]
                    if not (data := source.recv(2**16)):
                        return
                    (upstream if source is client else client).sendall(data)

        threading.Thread(target=relay, daemon=True).start()
        return upstream


def test_results_reach_a_broker_and_its_death_disturbs_no_measurement(trained_folder, port):
    with ExitStack() as daemon:
        with broker(port), subscribed(port) as receive:
            served = daemon.enter_context(bench(trained_folder, mqtt=to(port)))
            assert receive("online") is True
            assert receive("status")["model"]["model_id"] == 1
            run = served.measure("beer")
            assert receive("prediction")["run_id"] == run["id"]
        assert served.measure("wine")["state"] == "done"
        assert served.client.predict()["label"] == "wine"
        with broker(port), subscribed(port) as receive:
            assert receive("online") is True
            run = served.measure("liquor")
            while receive("prediction")["run_id"] != run["id"]:
                pass
            daemon.close()
            assert receive("online") is False


def test_a_broker_that_never_answers_disturbs_no_measurement(trained_folder):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = to(silent.getsockname()[1])
        with bench(trained_folder, mqtt=settings) as served:
            assert served.client.predict(served.measure("beer")["id"])["label"] == "beer"


def test_the_connection_from_before_a_power_cut_does_not_call_the_daemon_offline_when_it_ends(pi, port):
    with broker(port), socket.create_server(("127.0.0.1", 0)) as listener:
        network = Network(listener, port)
        pi.config.write_text(f'[mqtt]\nhost = "127.0.0.1"\nport = {listener.getsockname()[1]}\ntopic = "{TOPIC}"')
        with subscribed(port) as receive:
            pi.start()
            before = network.carry_next()
            assert receive("online") is True
            pi.stop(signal.SIGKILL)
            pi.start()
            after = network.carry_next()
            while not receive("online"):
                pass
        # This stands for the broker's time-out. Once it has closed its own end, it has dealt with the will.
        with before, suppress(OSError):
            before.shutdown(socket.SHUT_WR)
            before.makefile("rb").read()
        with subscribed(port) as receive:
            assert receive("online") is True
            pi.stop(signal.SIGKILL)
            after.close()
            assert receive("online") is False


def test_two_instruments_with_one_topic_do_not_take_each_others_connection(tmp_path, port):
    with broker(port), subscribed(port) as receive, in_process(tmp_path / "one", mqtt=to(port)):
        assert receive("online") is True
        with in_process(tmp_path / "two", mqtt=to(port)):
            # Had it ended the first one's connection, that one's will would have come first.
            assert receive("online") is True


def test_online_is_told_though_the_queue_of_results_is_full(trained_folder, port, monkeypatch, caplog):
    monkeypatch.setattr(mqtt, "MAX_WAITING", 2)
    with bench(trained_folder, mqtt=to(port)) as served:
        for _ in range(4):
            served.measure("beer")
        assert caplog.text.count("Further ones are only in the database") == 1
        assert caplog.text.count("Connection refused") == 1
        with broker(port), subscribed(port) as receive:
            assert receive("online") is True


@pytest.mark.parametrize(
    ("address", "changed", "complaint"),
    [
        ("127.0.0.1", {}, None),
        ("127.0.0.1", {"ca_file": None}, "certificate verify failed"),
        ("127.0.0.2", {}, "IP address mismatch"),
        ("127.0.0.1", {"password": "mistyped"}, "refused the connection: Not authorized"),
    ],
)
def test_tls_trusts_the_labs_own_authority_and_says_what_is_wrong(tmp_path, port, caplog, address, changed, complaint):
    authority, certificate, key = certificates(tmp_path / "tls", address)
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "enose", "secret"], check=True)
    secure = free_port()
    (tmp_path / "mosquitto.conf").write_text(
        f"user {getpass.getuser()}\nper_listener_settings true\n"
        f"listener {secure} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\npassword_file {tmp_path}/passwords\n"
        f"listener {port} 127.0.0.1\nallow_anonymous true\n"
    )
    settings = to(secure, tls=True, ca_file=authority, username="enose", password="secret") | changed
    with (
        listening(port, "mosquitto", "-c", tmp_path / "mosquitto.conf"),
        subscribed(port) as receive,
        in_process(tmp_path / "data", mqtt=settings),
    ):
        if complaint:
            wait_until(lambda: complaint in caplog.text)
        else:
            assert receive("online") is True


@pytest.mark.parametrize(
    ("given", "expected"), [({}, 1883), ({"tls": True}, 8883), ({"tls": True, "port": 1883}, 1883)]
)
def test_the_default_port_is_that_of_the_protocol(given, expected):
    assert settings_from({"mqtt": {"host": "127.0.0.1", **given}}).mqtt.port == expected


@pytest.mark.parametrize(("name", "tls"), [("missing.pem", True), ("text.pem", True), ("text.pem", False)])
def test_a_ca_file_that_would_not_be_used_stops_the_start(tmp_path, name, tls):
    (tmp_path / "text.pem").write_text("no certificate")
    settings = to(free_port(), tls=tls, ca_file=tmp_path / name)
    with pytest.raises(ValueError, match="ca_file"), in_process(tmp_path / "data", mqtt=settings):
        pass
