"""The daemon behind a real nginx: at its defaults, and with the manual's configuration."""

import re
import ssl
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from support.daemon import bench
from support.servers import certificates, free_port, listening, program

TOKEN = "correct-horse-battery-staple"
MANUAL = Path(__file__).parents[2] / "docs/deploy.md"


@pytest.fixture
def port(need):
    need(program("nginx") and program("openssl"), "nginx or OpenSSL is not installed")
    return free_port()


@contextmanager
def nginx(folder, port, server):
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    with listening(port, "nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"):
        yield


def assert_events_come_as_they_happen(caller, served):
    # Buffered, this topic's few bytes would not come before the caller's time is up.
    with caller.stream("GET", "/events?topic=prediction") as response:
        lines = response.iter_lines()
        assert next(lines) == ": alive"
        run = served.measure("beer")
        assert f'"run_id":{run["id"]},' in next(line for line in lines if line.startswith("data: "))


def test_events_pass_through_nginx_at_its_defaults(trained, tmp_path, port):
    # Over TLS, where nginx gathers 16 KiB before it sends any, unless it is told not to.
    authority, certificate, key = certificates(tmp_path / "tls")
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
    trust = ssl.create_default_context(cafile=authority)
    with (
        nginx(tmp_path, port, f"server {{ {tls} location / {{ proxy_pass {trained.url}; }} }}"),
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, timeout=30, trust_env=False) as caller,
    ):
        assert_events_come_as_they_happen(caller, trained)


def test_the_manuals_proxy_carries_events_the_consoles_calls_and_large_files_over_tls(trained_folder, tmp_path, port):
    authority, certificate, key = certificates(tmp_path / "tls")
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with bench(trained_folder, token=TOKEN, allowed_hosts=["nose.example"]) as served:
        here = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "http://127.0.0.1:8000": served.url,
            "/etc/ssl/nose.pem": certificate,
            "/etc/ssl/private/nose.key": key,
        }
        for theirs, ours in here.items():
            assert theirs in server
            server = server.replace(theirs, str(ours))
        headers = {"Host": f"nose.example:{port}", "Origin": f"https://nose.example:{port}"}
        trust = ssl.create_default_context(cafile=authority)
        with (
            nginx(tmp_path, port, server),
            httpx.Client(
                base_url=f"https://127.0.0.1:{port}", headers=headers, verify=trust, timeout=30, trust_env=False
            ) as caller,
        ):
            assert caller.get("/runs").status_code == 401
            caller.headers["Authorization"] = f"Bearer {TOKEN}"
            assert_events_come_as_they_happen(caller, served)
            model = caller.get("/models/1/file").content
            assert caller.post("/models/import", content=model + b" " * 2**21).json()["kind"] == "import"
