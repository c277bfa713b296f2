import re
from math import isnan
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_protocol import (
    MAX_LINE,
    Abort,
    Boot,
    Channel,
    Decoder,
    Durations,
    Encoder,
    End,
    Frame,
    Hello,
    Identity,
    Phase,
    Ping,
    Sensor,
    Start,
    State,
    seal,
)

numbers = st.floats(allow_nan=False, allow_infinity=False)
positive = st.floats(min_value=1e-9, max_value=1e9)
texts = st.text(max_size=40) | st.sampled_from(["", "-", "%2D", "a b", "@*\n"])
runs, phases = st.integers(1, 65535), st.sampled_from(Phase)
milliseconds = st.integers(0, 86_400_000).map(lambda ms: ms / 1000)
sensors = st.builds(Sensor, texts, st.sampled_from(["resistive", "signal"]), texts, st.none() | positive)
messages = st.one_of(
    st.sampled_from([Hello(), Ping(), Abort(), Boot()]),
    st.builds(End, phases),
    st.builds(Start, runs, st.builds(Durations, milliseconds, milliseconds, milliseconds)),
    st.builds(Identity, st.integers(1, 128), positive, texts, texts),
    st.builds(Channel, st.integers(0, 127), sensors),
    st.builds(State, runs, st.none() | phases, numbers, numbers, texts),
    st.builds(Frame, runs, phases, numbers, st.lists(numbers | st.integers(-(2**32), 2**32), min_size=1, max_size=128)),
)
FRAME = Frame(1, Phase.TEST, 2.5, [1811, 0.31])
LINE = Encoder().encode(FRAME)


@given(st.lists(messages, max_size=4))
def test_messages_arrive_exactly_whole_or_byte_by_byte(sent):
    data = b"".join(map(Encoder().encode, sent))
    decoder = Decoder()
    assert Decoder().feed(data) == list(enumerate(sent))
    assert [line for byte in data for line in decoder.feed(bytes([byte]))] == list(enumerate(sent))
    assert decoder.dropped == 0


def test_the_longest_frame_fits_a_line():
    frame = Frame(65535, Phase.CLEAN, -1.2345678901234567e-300, [-1.2345678901234567e-300] * 128)
    assert Decoder().feed(Encoder().encode(frame)) == [(0, frame)]


def test_a_line_past_the_limit_is_neither_sent_nor_read():
    with pytest.raises(ValueError, match="limit"):
        Encoder().encode(Channel(0, Sensor("x" * MAX_LINE)))
    assert Decoder().feed(seal(b"1 0 PING" + b" " * MAX_LINE)) == []


def test_the_sequence_number_wraps():
    encoder = Encoder()
    lines = [encoder.encode(Ping()) for _ in range(65537)]
    assert [sequence for sequence, _ in Decoder().feed(b"".join(lines[-2:]))] == [65535, 0]


@pytest.mark.parametrize("word", [b"nan", b"NAN", b"inf", b"-inf", b"ovf", b"-ovf", b"1e999"])
def test_a_reading_that_is_no_number_becomes_nan_and_spares_the_others(word):
    [(_, frame)] = Decoder().feed(seal(b"1 0 FRAME 1 B 0 5 %b 7" % word))
    assert (frame.readings[0], isnan(frame.readings[1]), frame.readings[2]) == (5, True, 7)


def test_no_flipped_bit_is_accepted():
    for bit in range(8 * len(LINE)):
        damaged = (int.from_bytes(LINE) ^ 1 << bit).to_bytes(len(LINE))
        assert Decoder().feed(damaged) == []


@pytest.mark.parametrize("noise", [b"\xff\x00\xf0", LINE[:12], LINE[12:], b"7" * (1 << 20)], ids=len)
def test_noise_is_counted_and_the_next_line_is_read(noise):
    decoder = Decoder()
    assert decoder.feed(noise) + decoder.feed(LINE.replace(b"\n", b"\r\n")) == [(0, FRAME)]
    assert decoder.dropped == 1


@pytest.mark.parametrize(
    "words",
    [
        *(b"", b"FRAME 1 B 0", b"FRAME 1 I 0 5", b"FRAME 1 B nan 5", b"FRAME 1 B 0 five", b"FRAME 1 B 0" + b" 5" * 129),
        *(b"BOARD 0 1 a b", b"BOARD 129 1 a b", b"BOARD 1 0 a b", b"SENSOR 0 a optical - -", b"SENSOR 0 a signal - 0"),
        *(b"STATE 1 B inf 0 -", b"PING 1", b"NEWS"),
    ],
    ids=lambda words: words[:24],
)
def test_nonsense_with_a_good_crc_is_dropped(words):
    decoder = Decoder()
    assert (decoder.feed(seal(b"1 0 " + words)), decoder.dropped) == ([], 1)


def test_another_version_is_noticed_and_not_read():
    decoder = Decoder()
    assert (decoder.feed(seal(b"2 0 BOOT")), decoder.other_version) == ([], 2)


def test_every_example_in_the_specification_is_a_valid_line():
    examples = re.findall(rb"@1 \d.*\n", (Path(__file__).parents[2] / "docs" / "protocol.md").read_bytes())
    assert len(Decoder().feed(b"".join(examples))) == len(examples) > 10
