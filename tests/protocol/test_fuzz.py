import pytest

from benchmarks import fuzz
from firmware_protocol import framing


def test_mutated_lines_neither_crash_nor_fool_nor_swell_the_readers():
    tally = fuzz.fuzz(10_000, seed=1)
    assert tally["mutated or random frames"] == tally["mutated or random plain lines"] == 10_000


def test_the_fuzzer_catches_a_decoder_whose_checksum_checks_nothing(monkeypatch):
    monkeypatch.setattr(framing, "crc32", lambda body: 0)
    with pytest.raises(AssertionError, match="damaged frame was accepted"):
        fuzz.fuzz(10_000, seed=1)
