"""The board's end of a pty, behind a link with a steady name."""

import fcntl
import os
import select
import struct
import termios
import tty
from contextlib import suppress
from pathlib import Path

HANDOVER_MS = 20


class Cable:
    """`backlog` holds what the pty has no room for yet."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self.backlog = bytearray()
        # A killed simulator leaves its link behind, and its pty's number may be in use again by now.
        if link.is_symlink() and link.readlink().parent == Path("/dev/pts"):
            link.unlink()
        if os.path.lexists(link):
            raise FileExistsError(f"{link} exists and is no link to a pty: remove it, or choose another path")
        # The host's end stays open here too, or the board's would fail whenever no host had it open.
        self.fd, self._far_end = os.openpty()
        self._device = Path(os.ttyname(self._far_end))
        tty.setraw(self._far_end)
        os.set_blocking(self.fd, False)
        # A pty has no DTR. But a host flushes its input as it opens the port, and in packet mode this end is told.
        fcntl.ioctl(self.fd, termios.TIOCPKT, struct.pack("i", 1))
        try:
            link.symlink_to(self._device)
        except OSError as error:
            self.close()
            raise OSError(f"cannot make the link {link}: {error.strerror}") from error

    def read(self) -> tuple[bool, bytes]:
        """Whether a host has just opened the port, and what has arrived."""
        try:
            packet = os.read(self.fd, 4096)
        except BlockingIOError:
            return False, b""
        return bool(packet[0] & termios.TIOCPKT_FLUSHREAD), packet[1:]

    def flush(self) -> None:
        with suppress(BlockingIOError):
            while self.backlog:
                del self.backlog[: os.write(self.fd, self.backlog)]

    def delivered(self) -> bool:
        """Whether the host has read all that was sent."""
        unread = select.poll()
        unread.register(self._far_end, select.POLLIN)
        # The kernel hands over 4 KiB at a time, and between two lots the pty looks empty: wait for the next.
        return not self.backlog and not unread.poll(HANDOVER_MS)

    def close(self) -> None:
        with suppress(OSError):
            if self.link.readlink() == self._device:
                self.link.unlink()
        os.close(self.fd)
        os.close(self._far_end)
