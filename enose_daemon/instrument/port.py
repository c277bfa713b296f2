"""Finds and opens the serial port, and says what to do when that fails."""

import errno
import fcntl
import grp
import os
import select
import termios
import threading
from contextlib import suppress
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from enose_daemon.instrument.interface import NotConnected

AUTO = "auto"
NO_PORT = "no USB serial port was found: plug the board in"
NAME_THE_PORT = "Name any other kind of port with --serial"
# A terminal hands over 4 KiB at a time. Gathering more makes for fewer, larger batches of frames.
MAX_READ = 1 << 17


def usb_ports() -> dict[str, str]:
    """Each USB serial port, with what its maker calls it."""
    return {port.device: port.description for port in comports() if port.vid is not None}


def resolve(name: str) -> str:
    if name != AUTO:
        return name
    ports = sorted(usb_ports())
    if not ports:
        raise NotConnected(NO_PORT, NAME_THE_PORT)
    if len(ports) > 1:
        raise NotConnected(
            f"there are several USB serial ports ({', '.join(ports)}): unplug all but the board",
            "Or name one with --serial",
        )
    return ports[0]


def explain(name: str, error: Exception) -> NotConnected:
    """Why a port did not open, and what to do about it."""
    code = error.errno if isinstance(error, OSError) else None
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return NotConnected(
            f"{name} is missing: plug the board in",
            "A name under /dev/serial/ survives replugging, and a systemd unit with PrivateDevices=yes sees no port",
        )
    if code in (errno.EBUSY, errno.EAGAIN):
        return NotConnected(
            f"{name} is busy: close the other daemon or serial monitor",
            "If ModemManager holds it, install enose's udev rule",
        )
    if code == errno.EACCES:
        group = "dialout"
        with suppress(OSError, KeyError):
            group = grp.getgrgid(Path(name).stat().st_gid).gr_name
        return NotConnected(
            f"{name} is forbidden: add this user to those who may use it",
            f"Run sudo usermod -aG {group} USER, and log in again",
        )
    if code == errno.EPERM:
        return NotConnected(
            f"{name} is forbidden by a device policy: ask whoever set this computer up",
            "Allow it with DeviceAllow= in the systemd unit",
        )
    return NotConnected(f"{name} does not open as a serial port: check its name and the baud rate", str(error))


class Port:
    """An open port that no other enose can open. Reading and writing never block."""

    def __init__(self, name: str, baud: int) -> None:
        self.name = resolve(name)
        self._closing = threading.Lock()
        try:
            self._serial = serial.Serial(self.name, baud, timeout=0, exclusive=True)
        except (OSError, termios.error, ValueError, OverflowError) as error:
            raise explain(self.name, error) from error
        self._fd = self._serial.fileno()
        # pyserial's lock is advisory, while TIOCEXCL also stops a plain open. On a pty it would outlive a killed
        # daemon, and lock its successor out.
        with suppress(OSError):
            if not os.ttyname(self._fd).startswith("/dev/pts/"):
                fcntl.ioctl(self._fd, termios.TIOCEXCL)

    def read(self, timeout: float, wake: int | None = None) -> bytes:
        """Whatever has arrived, after waiting for it or for the descriptor `wake` at most this long."""
        waiting = select.poll()
        for fd in (self._fd, wake):
            if fd is not None:
                waiting.register(fd, select.POLLIN)
        events = dict(waiting.poll(max(timeout, 0) * 1000)).get(self._fd, 0)
        data = bytearray()
        with suppress(OSError):
            while events and len(data) < MAX_READ and (piece := os.read(self._fd, MAX_READ)):
                data += piece
        if not data and events & ~select.POLLIN:
            raise NotConnected(f"{self.name} was unplugged: plug the board in again")
        return bytes(data)

    def write(self, data: bytes) -> None:
        """What does not go out is lost, as on any cable: commands are repeated, and `read` notices an unplugging."""
        with self._closing, suppress(OSError):
            if data and self._serial.is_open:
                os.write(self._fd, data)

    def close(self) -> None:
        with self._closing, suppress(OSError):
            self._serial.close()
