"""The daemon behind a real nginx: at its defaults, and with the manual's configuration."""

import ssl

import httpx
import pytest
from support.daemon import bench
from support.servers import certificates, free_port, manuals_proxy, nginx, program

TOKEN = "correct-horse-battery-staple"


@pytest.fixture
def port(need):
    need(program("nginx") and program("openssl"), "nginx or OpenSSL is not installed")
    return free_port()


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
    with bench(trained_folder, token=TOKEN, allowed_hosts=["nose.example"]) as served:
        server = manuals_proxy(port, served.url, certificate, key)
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
