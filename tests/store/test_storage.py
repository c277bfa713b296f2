import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sqlalchemy import func, select

from enose_daemon.features import Recording
from enose_daemon.simulator import Synthetic
from enose_daemon.store import Store, frames, schema
from enose_daemon.store.tables import Array, Table
from firmware_protocol import Sensor

DECIMALS = st.builds(lambda whole, places: whole / 10**places, st.integers(-(10**9), 10**9), st.integers(0, 6))


@given(arrays(float, st.tuples(st.integers(0, 20), st.integers(2, 5)), elements=st.floats() | DECIMALS))
def test_frames_come_back_exactly(table):
    sensors = tuple(Sensor(f"s{i}") for i in range(table.shape[1] - 1))
    recording = Recording(sensors, table[:, 0], np.sort(np.arange(len(table)) % 3).astype(np.uint8), table[:, 1:])
    back = frames.unpack(frames.pack(recording), sensors)
    for name in ("seconds", "phases", "readings"):
        np.testing.assert_array_equal(getattr(back, name), getattr(recording, name))


@pytest.mark.parametrize("most", [None, 1, 7, 500])
def test_frames_are_the_same_in_blocks_of_any_size_and_can_be_thinned(monkeypatch, most):
    recording = Synthetic(sensors=7).record()
    recording.readings[:, 3] *= np.pi
    whole = frames.pack(recording)
    monkeypatch.setattr(frames, "BLOCK_VALUES", 2 * len(recording))
    monkeypatch.setattr(frames, "PIECE_BYTES", 100)
    assert frames.pack(recording) == whole
    back = frames.unpack(whole, recording.sensors, most)
    assert (most or 960) // 2 < len(back) <= (most or 960)
    np.testing.assert_array_equal(back.readings, recording.readings[back.seconds.round().astype(int)])
    assert [frames.unpack(whole[:-cut], recording.sensors) for cut in (1, 5, 500)] == [None] * 3


def test_a_run_takes_less_room_than_its_16_bit_samples():
    recording = Synthetic().record()
    assert len(frames.pack(recording)) < 2 * recording.readings.size


def test_the_migrations_make_the_schema_that_the_code_expects(tmp_path):
    store = Store(tmp_path)
    with store.read() as session:
        context = MigrationContext.configure(session.connection())
        assert context.get_current_revision() == schema.revisions()[-1]
        assert compare_metadata(context, Table.metadata) == []
    store.close()


def test_a_write_that_fails_leaves_nothing(tmp_path):
    store = Store(tmp_path)
    with pytest.raises(KeyError), store.write() as session:
        session.add(Array(channels=(Sensor("a"),)))
        session.flush()
        raise KeyError
    with store.read() as session:
        assert session.scalar(select(func.count(Array.id))) == 0
    store.close()
