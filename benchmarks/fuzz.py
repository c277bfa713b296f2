"""Feeds mutated and random lines to both readers: python -m benchmarks.fuzz [--frames N] [--seed S]

Exits with an error if a reader crashes, grows, accepts a damaged frame or stays deaf to a good one.
"""

import argparse
import pickle
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from math import isinf
from random import Random

from benchmarks.pi import require
from enose_daemon.instrument import NotConnected
from enose_daemon.instrument.cycle import ActiveCycle
from enose_daemon.instrument.frame_reader import FrameReader
from enose_daemon.instrument.print_only_driver import PrintOnlyDriver
from enose_daemon.instrument.proposal import propose
from enose_daemon.instrument.protocol_driver import ProtocolDriver
from enose_daemon.instrument.splitter import Splitter
from enose_daemon.simulator import SHAPES
from firmware_protocol import (
    MAX_LINE,
    Channel,
    Decoder,
    Durations,
    Encoder,
    Frame,
    Identity,
    Message,
    Phase,
    Sensor,
    State,
    seal,
)

SENSORS = tuple(Sensor(f"MQ{index}") for index in range(8))
GREETING: list[Message] = [
    Identity(len(SENSORS), 1, "fuzz", ""),
    *(Channel(*numbered) for numbered in enumerate(SENSORS)),
    State(0, None, 0, 0),
]
SPLINTERS = (b"\n", b"\r", b"@", b"*", b" ", b",", b"=", b":", b"-", b"nan", b"ovf", b"1e999", b"%", b"\0", b"9" * 5000)
ROUND = 500
# What a reader may hold between lines: its buffer, and the description of a board.
MAX_HELD = 2 * MAX_LINE


def mutated(line: bytes, random: Random) -> bytes:
    if random.random() < 0.1:
        return random.randbytes(random.randrange(200))
    data = bytearray(line)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(data) + 1)
        stop = start + random.randint(1, 12)
        match random.randrange(6):
            case 0:
                data[start : start + 1] = bytes(byte ^ 1 << random.randrange(8) for byte in data[start : start + 1])
            case 1:
                del data[start:stop]
            case 2:
                data[start:start] = data[start:stop]
            case 3:
                data[start:stop] = random.randbytes(stop - start)
            case 4:
                data[start:start] = random.choice(SPLINTERS)
            case 5:
                del data[random.choice((slice(start), slice(start, None)))]
    return bytes(data)


def pieces(data: bytes, random: Random) -> Iterator[bytes]:
    start = 0
    while start < len(data):
        size = random.choice((1, 7, 100, 4096))
        yield data[start : start + size]
        start += size


def held(reader: object) -> int:
    """Its size in bytes, whatever its fields are called."""
    return len(pickle.dumps(reader))


def frames(random: Random) -> list[Frame]:
    return [
        Frame(1, Phase(3 * index // ROUND), index, [random.getrandbits(16) for _ in SENSORS]) for index in range(ROUND)
    ]


def damaged_frames(decoder: Decoder, random: Random, tally: Counter[str]) -> None:
    encoder = Encoder()
    sent = frames(random)
    noise = b"".join(mutated(encoder.encode(frame), random) for frame in sent)
    for piece in pieces(noise + b"9" * random.randrange(3 * MAX_LINE), random):
        for sequence, message in decoder.feed(piece):
            require(message == sent[sequence], f"a damaged frame was accepted: {message}")
            tally["frames recovered unchanged from mutated lines"] += 1
    tally["most bytes held"] = max(tally["most bytes held"], held(decoder))
    require(decoder.feed(encoder.encode(sent[0])) == [(ROUND, sent[0])], "a good frame after the noise was dropped")
    tally["mutated or random frames"] += ROUND


def faulty_firmware(random: Random, tally: Counter[str]) -> None:
    """Lines that were wrong before they got their CRC, which reach the parser and the cycle behind it."""
    encoder, host, cycle = Encoder(), ProtocolDriver(), ActiveCycle(SENSORS, Durations())
    host.step(b"".join(map(encoder.encode, GREETING)), 0, None)
    for frame in frames(random):
        message = random.choice((frame, frame, State(1, frame.phase, frame.seconds, ROUND), random.choice(GREETING)))
        with suppress(NotConnected):
            host.step(seal(mutated(encoder.encode(message)[1:-10], random)), frame.seconds / ROUND, cycle)
    kept = cycle.recording
    in_order = (kept.seconds[1:] >= kept.seconds[:-1]).all() and (kept.phases[1:] >= kept.phases[:-1]).all()
    require(bool(in_order) and not any(map(isinf, kept.readings.flat)), "a recording is out of order or not finite")
    tally["mutated messages with a valid CRC"] += ROUND


def plain_lines(splitter: Splitter, random: Random, tally: Counter[str]) -> None:
    shape = random.choice(list(SHAPES.values()))
    names = [sensor.name for sensor in SENSORS]
    good = [shape(1000 * int(f.seconds), dict(zip(names, f.readings, strict=True))) for f in frames(random)]
    proposal = propose("\n".join(good[:5]).splitlines())
    assert proposal
    settings = proposal.settings
    noise = b"".join(mutated(f"{line}\r\n".encode(), random) for line in good) + b"9" * random.randrange(3 * MAX_LINE)
    lines, host, cycle = [], PrintOnlyDriver(settings), ActiveCycle(settings.sensors, Durations(2, 2, 2))
    for index, piece in enumerate(pieces(noise, random)):
        lines += splitter.feed(piece)
        with suppress(NotConnected):
            host.step(piece, index / 10, cycle if host.board and not cycle.over else None)
    for values in filter(None, map(FrameReader(settings).read, lines)):
        require(len(values) == len(settings.sensors) and not any(map(isinf, values)), f"a bad row was read: {values}")
        tally["plain lines that still fitted their settings"] += 1
    propose(lines[:50])
    tally["most bytes held"] = max(tally["most bytes held"], held(splitter))
    require(
        splitter.feed(f"\n{good[0]}\n".encode())[-1] == good[0].splitlines()[-1],
        "a good line after the noise was dropped",
    )
    tally["mutated or random plain lines"] += ROUND


def fuzz(count: int, seed: int) -> Counter[str]:
    random, decoder, splitter = Random(seed), Decoder(), Splitter()
    tally: Counter[str] = Counter()
    for _ in range(0, count, ROUND):
        damaged_frames(decoder, random, tally)
        faulty_firmware(random, tally)
        plain_lines(splitter, random, tally)
        require(tally["most bytes held"] <= MAX_HELD, f"a reader holds {tally['most bytes held']} bytes")
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name, number in fuzz(args.frames, args.seed).items():
        print(f"{number:>12,}  {name}")
    print("No crash, and no damaged frame accepted.")
