"""Real outside servers on loopback: Mosquitto and nginx, and certificates for them."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.rig import wait_until

MANUAL = Path(__file__).parents[2] / "docs/deploy.md"


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


@contextmanager
def listening(port, *command):
    def accepts():
        assert process.poll() is None, f"{command[0]} has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program(command[0]), *map(str, command[1:])]) as process:
        try:
            wait_until(accepts)
            yield
        finally:
            process.kill()


def certificates(folder, address="127.0.0.1"):
    """A lab's own authority, and the certificate and key of a server at `address`: three paths."""
    folder.mkdir()
    authority, certificate, key = folder / "ca.pem", folder / "server.pem", folder / "server.key"

    def issue(*options):
        common = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -noenc -days 2"
        subprocess.run([*common.split(), *options], cwd=folder, check=True, capture_output=True)

    issue("-subj", "/CN=lab", "-out", authority, "-keyout", "ca.key", "-addext", "keyUsage=keyCertSign")
    extensions = ["-addext", f"subjectAltName=IP:{address}", "-addext", "basicConstraints=CA:FALSE"]
    issue("-subj", "/CN=server", "-out", certificate, "-keyout", key, "-CA", authority, "-CAkey", "ca.key", *extensions)
    return authority, certificate, key


@contextmanager
def nginx(folder, port, server):
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    with listening(port, "nginx", "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"):
        yield


def manuals_proxy(port, url, certificate, key):
    """The `server` block that the manual gives, for a daemon at `url`."""
    server = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    here = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "http://127.0.0.1:8000": url,
        "/etc/ssl/nose.pem": certificate,
        "/etc/ssl/private/nose.key": key,
    }
    for theirs, ours in here.items():
        assert theirs in server
        server = server.replace(theirs, str(ours))
    return server
