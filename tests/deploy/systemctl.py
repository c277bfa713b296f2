"""Stands in for systemctl under the installer's prefix: runs the unit's command as the unit's user, until it is ready.

PREFIX names the prefix, and BOARD the simulated board's port.
"""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PREFIX = Path(os.environ["PREFIX"])
PID = PREFIX / "enose.pid"


def is_active():
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        return psutil.Process(int(PID.read_text())).status() != psutil.STATUS_ZOMBIE
    return False


def stop():
    if is_active():
        os.kill(int(PID.read_text()), signal.SIGTERM)
    while is_active():
        time.sleep(0.02)
    PID.unlink(missing_ok=True)
    return True


def start():
    unit = dict(re.findall(r"^(\w+)=(.*)$", (PREFIX / "etc/systemd/system/enose.service").read_text(), re.MULTILINE))
    user, group = re.search(rf"^{unit['User']}:x:(\d+):(\d+)", (PREFIX / "etc/passwd").read_text(), re.M).groups()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, (PREFIX / "journal").open("a") as journal:
        systemd.bind("")
        systemd.settimeout(0.1)
        daemon = subprocess.Popen(
            [*unit["ExecStart"].split(), "--http-port", "0", "--serial", os.environ["BOARD"]],
            env={"NOTIFY_SOCKET": f"@{systemd.getsockname()[1:].decode()}"},
            user=int(user),
            group=int(group),
            extra_groups=[],
            umask=int(unit["UMask"], 8),
            cwd="/",
            stdout=journal,
            stderr=journal,
        )
        PID.write_text(str(daemon.pid))
        while daemon.poll() is None:
            with suppress(TimeoutError):
                if systemd.recv(4096).startswith(b"READY=1"):
                    return True
    return False


def restart():
    return stop() and start()


if __name__ == "__main__":
    verbs = {"is-active": is_active, "stop": stop, "start": start, "restart": restart, "daemon-reload": lambda: True}
    sys.exit(not verbs[sys.argv[1]]())
