"""Who may call the daemon, and how much they may send."""

import json
import os
import socket
from urllib.parse import urlsplit

import httpx
import pytest
from support.daemon import in_process
from support.labs import refused

from enose_daemon.api import access
from enose_daemon.client import Client, Refused
from enose_daemon.lab.settings import settings_from

TOKEN = "correct-horse-battery-staple"


def connection(url):
    return socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), timeout=60)


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "a@localhost"])
def test_a_name_that_was_rebound_to_this_machine_is_refused(untrained, host):
    for method, path in (("POST", "/runs"), ("GET", "/backup"), ("GET", "/")):
        refused(untrained, 403, "foreign-host", method, path, headers={"Host": host, "Origin": f"http://{host}"})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_another_sites_page_changes_nothing(trained, headers):
    refused(trained, 403, "foreign-origin", "POST", "/runs", headers=headers | {"Content-Type": "text/plain"})
    refused(trained, 403, "foreign-origin", "GET", "/predict?run=1", headers=headers)


def test_plain_curl_the_console_a_followed_link_and_an_allowed_name_work(tmp_path):
    with in_process(tmp_path / "data", allowed_hosts=["Nose.Lab"]) as served:
        # This is what `curl -d` sends.
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        refused(served, 409, "not-connected", "POST", "/runs", content='{"purpose": "sample"}', headers=form)
        for headers in (
            {"Origin": served.url, "Sec-Fetch-Site": "same-origin"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
            {"Host": "localhost:8000"},
            {"Host": "[::1]:8000"},
            {"Host": "nose.lab", "Origin": "https://nose.lab"},
        ):
            assert served.http.get("/runs", headers=headers).status_code == 200


def test_on_a_network_any_address_and_the_machines_own_name_are_its_names():
    guard = access.Access(None, settings_from({"host": "0.0.0.0", "token": TOKEN}))
    names = {"192.0.2.7:8000": True, f"{socket.gethostname()}.local:8000": True, "evil.example": False}
    assert {name: guard._refusal("/health", {b"host": name.encode()}) is None for name in names} == names


def test_with_a_token_every_operation_but_health_needs_it(tmp_path):
    with in_process(tmp_path / "data", token=TOKEN) as served, httpx.Client(trust_env=False) as stranger:
        operations = [(method, path) for path, both in served.get("/openapi.json")["paths"].items() for method in both]
        assert {("get", "/predict"), ("post", "/runs"), ("get", "/backup")} < set(operations)
        for token in ("", "Bearer wrong", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN):
            answers = {
                (method, path): stranger.request(method, served.url + path, headers={"Authorization": token})
                for method, path in operations
            }
            assert [call for call, answer in answers.items() if answer.status_code != 401] == [("get", "/health")]
        assert stranger.get(f"{served.url}/static/%2e%2e/runs").status_code == 404
        assert served.get("/runs")["items"] == []


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_the_daemon_does_not_start_on_a_network_without_a_token(pi, host):
    pi.launch("--host", host)
    assert pi.process.wait(60) == os.EX_CONFIG
    assert "needs a token" in pi.log.read_text()


def test_no_token_reaches_the_log_or_the_data_folder(pi):
    pi.config.write_text(f'token = "{TOKEN}"\nlog_level = "debug"')
    pi.start(token=TOKEN)
    pi.ready()
    pi.measure("beer")
    with pytest.raises(Refused) as refusal:
        Client(pi.client.url, f"{TOKEN}-mistyped").call("GET", "/runs", token=TOKEN)
    with connection(pi.client.url) as garbled:
        garbled.sendall(f"GET /?token={TOKEN} HTTP/9\r\nAuthorization: Bearer {TOKEN}\0\r\n\r\n".encode())
        assert garbled.recv(100).startswith(b"HTTP/1.1 400")
    for mistake in (f'tokn = "{TOKEN}"', f"token = {TOKEN}", f'token = "{TOKEN} "', f'token = ["{TOKEN}"]'):
        pi.config.write_text(mistake)
        pi.launch()
        assert pi.process.wait(60) == os.EX_CONFIG
    assert TOKEN not in str(refusal.value)
    assert (pi.data / "enose.db").is_file()
    for path in [pi.log, *filter(os.path.isfile, pi.data.rglob("*"))]:
        assert TOKEN.encode() not in path.read_bytes()


def test_a_body_past_the_limit_is_refused_however_it_is_sent(boardless):
    body = json.dumps({"note": "n" * access.MAX_JSON_BYTES}).encode()
    refused(boardless, 413, "too-large", "POST", "/runs", content=body)
    refused(boardless, 413, "too-large", "POST", "/runs", content=iter([body[:100], body[100:]]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("opening", ["[", '{"a":', '["\\"",'])
def test_deep_nesting_is_refused(boardless, opening, encoding):
    answer = boardless.http.post("/predict", content=(opening * 20_000).encode(encoding))
    # In UTF-16 an escape hides the brackets from the count, and the parser refuses them instead.
    assert answer.json()["code"] in (("too-deep",) if encoding == "utf-8" else ("too-deep", "bad-request"))


def test_brackets_in_a_note_are_no_nesting(untrained):
    note = '\\"' + "[{" * 50
    assert untrained.client.start(note=note)["note"] == note
