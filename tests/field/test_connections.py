"""Callers that stall lose their place, and callers that are only slow, or that wait, keep it."""

import json
import select
import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from support.daemon import in_process
from support.labs import contents, hold, release
from support.rig import wait_until

from enose_daemon.api import connections, event_stream

TOKEN = "correct-horse-battery-staple"
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"
LARGE_FILE = b"GET /static/swagger/swagger-ui-bundle.js HTTP/1.1\r\n\r\n"
SIGNED = f"Authorization: Bearer {TOKEN}\r\n".encode()
# What a caller sends at first, and what it then sends now and then. Only the last two have the token.
STALLS = {
    "silent": (b"", b""),
    "in headers": (b"GET /health HTTP/1.1\r\nX: ", b"x"),
    "in a body": (b"POST /health HTTP/1.1\r\nContent-Length: 100000\r\n\r\n{", b""),
    "trickling a body": (b"POST /health HTTP/1.1\r\nContent-Length: 100000\r\n\r\n{", b" "),
    "in a refused body": (b"POST /runs HTTP/1.1\r\nContent-Length: 100000\r\n\r\n{", b" "),
    "after 100 Continue": (b"POST /health HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n", b""),
    "in trailers": (b"POST /health HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", b"X: y\r\n"),
    "in a second request": (HEALTH + b"GET /health HTTP/1.1\r\nX: ", b"x"),
    "in a second body": (HEALTH + b"POST /health HTTP/1.1\r\nContent-Length: 9\r\n\r\n{", b""),
    "with blank lines": (HEALTH, b"\r\n"),
    "not reading": (LARGE_FILE, b""),
    "not reading the last response": (LARGE_FILE.replace(b"HTTP/1.1", b"HTTP/1.0"), b""),
    "not reading pipelined responses": (LARGE_FILE * 20, b""),
    "in an upload": (b"POST /imports HTTP/1.1\r\n" + SIGNED + b"Content-Length: 100000\r\n\r\na,b\n", b"1"),
    "in a model file": (b"POST /models/import HTTP/1.1\r\n" + SIGNED + b"Content-Length: 100000\r\n\r\n{", b""),
}
STALL_S = 1.0


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "MAX_STALL_S", STALL_S)
    monkeypatch.setattr(connections, "CHECK_EVERY_S", STALL_S / 10)


@pytest.fixture
def guarded(tmp_path):
    with in_process(tmp_path / "data", token=TOKEN) as served:
        yield served


def connect(served, first=b""):
    caller = socket.socket()
    # Small, so that an unread response does not fit.
    caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**14)
    caller.settimeout(60)
    caller.connect(("127.0.0.1", urlsplit(served.url).port))
    caller.sendall(first)
    return caller


def response_to(caller):
    response = HTTPResponse(caller)
    response.begin()
    return response


def still_held(served, callers):
    """The names of the callers whose connections the daemon, which is in this process, has open."""
    port = urlsplit(served.url).port
    held = {each.raddr.port for each in psutil.Process().net_connections() if each.raddr and each.laddr.port == port}
    return [name for name, caller in callers.items() if caller.getsockname()[1] in held]


def trickle(callers):
    for (kind, _), caller in callers.items():
        with suppress(OSError):
            caller.send(STALLS[kind][1])
    time.sleep(0.1)


def test_every_kind_of_stall_is_cut_off_and_leaves_nothing_behind(guarded, impatient, caplog):
    before = contents(guarded)
    with ExitStack() as stack:
        callers = {(kind, 0): stack.enter_context(connect(guarded, first)) for kind, (first, _) in STALLS.items()}
        assert guarded.client.health()["storage"] == "ok"
        for _ in range(300):
            trickle(callers)
            if not still_held(guarded, callers):
                break
        assert still_held(guarded, callers) == []
    wait_until(lambda: not list(guarded.data.glob("scratch/*")))
    assert contents(guarded) == before
    assert "Traceback" not in caplog.text


def test_stalled_callers_in_every_place_give_way_to_one_that_works(guarded, monkeypatch):
    monkeypatch.setattr(connections, "MAX_STALL_S", 3600)
    kinds = list(STALLS)
    with ExitStack() as stack:
        callers = {}
        for number in range(connections.MAX_CONNECTIONS + 20):
            kind = kinds[number % len(kinds)]
            callers[kind, number] = stack.enter_context(connect(guarded, STALLS[kind][0]))

        def answered():
            trickle(callers)
            return httpx.get(f"{guarded.url}/health", trust_env=False).status_code == 200

        wait_until(answered)
        assert connections.MAX_CONNECTIONS // 2 < len(still_held(guarded, callers)) < connections.MAX_CONNECTIONS


def test_callers_that_wait_for_the_daemon_keep_their_places_when_all_are_taken(boardless, monkeypatch):
    monkeypatch.setattr(event_stream, "MAX_SUBSCRIBERS", connections.MAX_CONNECTIONS)
    monkeypatch.setattr(connections, "MAX_STALL_WHEN_FULL_S", 0.0)
    with ExitStack() as stack:
        callers = {}
        for number in range(connections.MAX_CONNECTIONS):
            callers[number] = stack.enter_context(connect(boardless, b"GET /events?topic=run HTTP/1.1\r\n\r\n"))
            assert callers[number].recv(100).startswith(b"HTTP/1.1 200")
        monkeypatch.setattr(connections, "MAX_STALL_WHEN_FULL_S", 30.0)
        assert boardless.http.get("/health").status_code == 503
        assert still_held(boardless, callers) == list(callers)


def test_a_slow_upload_a_slow_download_a_wait_and_a_stream_outlast_the_limit(trained, impatient):
    hold(trained, 200)
    run = trained.client.start()
    wait_until(lambda: trained.simulator.speed == 1)
    model = trained.http.get("/models/1/file").content.ljust(2**18)
    script = trained.http.get(LARGE_FILE.split()[1].decode()).content
    steps = 60
    with (
        connect(trained, f"GET /runs/{run['id']}?wait=600 HTTP/1.1\r\n\r\n".encode()) as waiting,
        connect(trained, b"GET /events?topic=run HTTP/1.1\r\n\r\n") as streaming,
        connect(trained, f"POST /models/import HTTP/1.1\r\nContent-Length: {len(model)}\r\n\r\n".encode()) as uploading,
        connect(trained, LARGE_FILE) as downloading,
    ):
        download, received = response_to(downloading), b""
        for step in range(steps):
            time.sleep(3 * STALL_S / steps)
            uploading.sendall(model[step * 2048 : (step + 1) * 2048])
            received += download.read(2**14)
        assert received + download.read() == script
        uploading.sendall(model[steps * 2048 :])
        assert response_to(uploading).status == 200
        assert select.select([waiting], [], [], 0)[0] == []
        release(trained)
        assert json.load(response_to(waiting))["state"] == "done"
        assert any(b'"state":"done"' in line for line in response_to(streaming))


def test_a_wait_whose_caller_has_gone_gives_its_place_back(untrained, monkeypatch, caplog):
    monkeypatch.setattr(event_stream, "MAX_SUBSCRIBERS", 1)
    hold(untrained, 1)
    path = f"/runs/{untrained.client.start()['id']}"
    with connect(untrained, f"GET {path}?wait=3600 HTTP/1.1\r\n\r\n".encode()):
        # A later connection is served later, so the place is not taken by the question whether it is taken.
        untrained.client.health()
        assert untrained.http.get("/runs/99?wait=1").status_code == 409
    wait_until(lambda: untrained.http.get("/runs/99?wait=1").status_code == 404)
    assert untrained.get(path)["state"] == "running"
    assert "Traceback" not in caplog.text


def test_a_request_whose_body_never_came_whole_is_not_acted_on(trained):
    hold(trained, 200)
    run = trained.client.start()
    wait_until(lambda: trained.simulator.speed == 1)
    with connect(trained, f"POST /runs/{run['id']}/cancel HTTP/1.1\r\nContent-Length: 2\r\n\r\n{{".encode()) as caller:
        caller.shutdown(socket.SHUT_WR)
        assert caller.recv(100) == b""
    release(trained)
    assert trained.client.run(run["id"])["state"] == "done"


@pytest.mark.parametrize("kind", ["in headers", "in a second request", "in trailers"])
def test_endless_headers_are_cut_off(boardless, kind):
    with connect(boardless, STALLS[kind][0]) as caller:
        caller.sendall(b"X: " + b"x" * 2 * connections.MAX_HEAD_BYTES)
        received = b""
        with suppress(ConnectionResetError):
            while data := caller.recv(2**16):
                received += data
        assert b"may hold 64 KiB" in received


def test_a_body_may_be_larger_than_the_headers_again_and_again(boardless):
    padded = b'{"features": [0]' + b" " * 3 * connections.MAX_HEAD_BYTES + b"}"
    assert [boardless.http.post("/predict", content=padded).json()["code"] for _ in range(3)] == ["not-trained"] * 3


@pytest.mark.parametrize(("sent", "answered"), [(connections.MAX_PIPELINED, True), (2000, False)])
def test_requests_may_be_pipelined_but_not_without_end(boardless, sent, answered):
    with connect(boardless, HEALTH * (sent - 1) + HEALTH.replace(b"1.1", b"1.0")) as caller:
        received = b""
        with suppress(ConnectionResetError):
            received = caller.makefile("rb").read()
        assert (received.count(b"HTTP/1.1 200") == sent) == answered
