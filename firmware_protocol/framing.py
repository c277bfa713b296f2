"""Lines on the wire: `@VERSION SEQUENCE WORDS*CRC`. Both ends use the same Encoder and Decoder."""

from binascii import crc32

from firmware_protocol.messages import Message
from firmware_protocol.words import format_message, parse_message

VERSION = 1
SEQUENCES = 65536
# Room for 128 readings of 17 significant digits, each with a sign and an exponent.
MAX_LINE = 4096
_VERSION_WORD = b"%d" % VERSION


def seal(body: bytes) -> bytes:
    """The whole line for what stands between its @ and its *."""
    return b"@%b*%08X\n" % (body, crc32(body))


class Encoder:
    def __init__(self) -> None:
        self._sequence = -1

    def encode(self, message: Message) -> bytes:
        self._sequence = (self._sequence + 1) % SEQUENCES
        line = seal(f"{VERSION} {self._sequence} {format_message(message)}".encode())
        if len(line) > MAX_LINE:
            raise ValueError(f"a line of {len(line)} bytes is past the protocol's limit of {MAX_LINE}: {line[:60]!r}")
        return line


class Decoder:
    """Bytes in, in pieces of any size; (sequence number, message) out. Whatever is damaged is counted and dropped."""

    def __init__(self) -> None:
        self.dropped = 0
        self.other_version: int | None = None
        self._pending = b""

    def feed(self, data: bytes) -> list[tuple[int, Message]]:
        *lines, rest = (self._pending + data).split(b"\n")
        # The end is what is kept, since a good line may follow any amount of noise with no newline between.
        self._pending = rest[-MAX_LINE - 1 :]
        messages = []
        for line in lines:
            noise, at, sealed = line.rpartition(b"@")
            body, _, crc = sealed.rstrip(b"\r").rpartition(b"*")
            if not at or crc != b"%08X" % crc32(body) or len(sealed) >= MAX_LINE:
                self.dropped += line not in (b"", b"\r")
                continue
            try:
                version, sequence, *words = body.split()
                if version == _VERSION_WORD:
                    messages.append((int(sequence), parse_message(words)))
                    self.dropped += bool(noise)
                    continue
                self.other_version = int(version)
            except (ValueError, LookupError):
                pass
            self.dropped += 1
        return messages
