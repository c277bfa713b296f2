import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.saved_files import CLEAN, PHASES, ROWS, TEST, read_text, said, table, with_lines

from enose_daemon.features.onset import find_exposure
from enose_daemon.files import FileError

UNTIMED = table("MQ3,MQ135,TGS2600", "{0},{1},{2}")


def phased(words, name="phase"):
    rows = table("", "{t},{0},{1},{2}").splitlines()
    return f"time,a,b,c,{name}\n" + "".join(f"{row},{words[phase]}\n" for row, phase in zip(rows, PHASES, strict=True))


def lengths(run):
    return np.bincount(run.recording.phases, minlength=3).tolist()


def simulated(rows, start, stop, rise, size=0.5, noise=0.002, sensors=6):
    random, row = np.random.default_rng(rows), np.arange(rows)[:, None]
    pace = rise * (stop - start) * random.uniform(0.5, 2, sensors)
    response = (1 - np.exp(-np.clip(row - start + 1, 0, stop - start) / pace)) * np.exp(
        -np.clip(row - stop, 0, None) / pace
    )
    return 500 * np.exp(size * random.uniform(0.3, 1, sensors) * response + random.normal(0, noise, (rows, sensors)))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (("Baseline", "TEST", "clean"), "Phase"),
        (("clean air", "sampling", "purge"), "state"),
        (("purge", "exposure", "purge"), "mode"),
        (("0", "1", "2"), "stage"),
        (("0", "1", "0"), "valve"),
        (("air", "tea", "air"), "label"),
    ],
)
def test_phases_come_from_a_column(tmp_path, words, name):
    (run,) = read_text(tmp_path, phased(words, name))
    np.testing.assert_array_equal(run.recording.phases, PHASES)
    assert len(run.sensors) == 3 and not said(run, "curves")
    assert run.label == ("tea" if name == "label" else None)


def test_unknown_phase_words_must_be_named(tmp_path):
    text = phased(("vorher", "Probe", "danach"))
    with pytest.raises(FileError, match=r"'vorher', 'Probe', 'danach'.*--markers"):
        read_text(tmp_path, text)
    np.testing.assert_array_equal(read_text(tmp_path, text, markers="probe")[0].recording.phases, PHASES)
    assert said(read_text(tmp_path, text, phase_column="none")[0], "from the curves")


def test_each_cycle_of_a_phase_column_is_a_run(tmp_path):
    text = table("phase,a,b,c", "{phase},{0},{1},{2}") + table("", "{phase},{0},{1},{2}") * 2
    assert [lengths(run) for run in read_text(tmp_path, text)] == [[15, 25, 20]] * 3


def test_rows_before_a_marked_baseline_are_left_out(tmp_path):
    (run,) = read_text(tmp_path, "phase,a,b,c\n" + "warm-up,9,9,9\n" * 7 + table("", "{phase},{0},{1},{2}"))
    assert lengths(run) == [15, 25, 20] and said(run, "7 rows before the baseline")


def test_marker_lines_in_the_labs_words_need_no_option(tmp_path):
    text = with_lines(UNTIMED, {0: "--- baseline ---", 10: "--- sample in ---", 50: "--- sample out ---"})
    assert lengths(read_text(tmp_path, text)[0]) == [10, 40, 10]


def test_other_marker_lines_get_a_message_whose_option_reads_them(tmp_path):
    cycle = with_lines(table("", "{0},{1},{2}"), {TEST: "## PUMPE_AN 1 ##", CLEAN: "## PUMPE_AUS 1 ##"})
    with pytest.raises(FileError, match='--markers "PUMPE AN,PUMPE AUS"'):
        read_text(tmp_path, cycle * 2)
    runs = read_text(tmp_path, cycle * 2, markers="PUMPE AN,PUMPE AUS")
    assert [lengths(run) for run in runs] == [[15, 25, 23], [12, 25, 20]]
    assert len(read_text(tmp_path, cycle * 2, markers="none")[0].recording) == 2 * ROWS
    with pytest.raises(FileError, match=r"'VENTIL' is no marker.*'PUMPE AN'"):
        read_text(tmp_path, cycle, markers="VENTIL")


def test_given_times_go_before_all_else(tmp_path):
    assert lengths(read_text(tmp_path, phased(("baseline", "test", "clean")), phases="5,12.5")[0]) == [10, 15, 35]


@pytest.mark.parametrize("phases", ["5", "soon,late", "20,10", "100,200", "0,10", "nan,9"])
def test_given_times_that_do_not_fit_are_refused(tmp_path, phases):
    with pytest.raises(FileError, match="--phases"):
        read_text(tmp_path, table(), phases=phases)


def test_unmarked_phases_are_found_from_the_curves(tmp_path):
    (run,) = read_text(tmp_path, table())
    np.testing.assert_array_equal(run.recording.phases, PHASES)
    assert said(run, "phases found from the curves: test 7.5 s to 19.5 s")


@pytest.mark.parametrize("rows", [200, 960, 20_000])
@pytest.mark.parametrize("rise", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("size", [-3, 0.2])
def test_simulated_exposures_are_found_to_a_tenth_of_their_length(rows, rise, size):
    start, stop = rows // 5, rows // 2
    found = find_exposure(simulated(rows, start, stop, rise, size))
    assert abs(found.start - start) < (stop - start) / 10 and abs(found.stop - stop) < (stop - start) / 10
    assert not found.repeats


def test_spikes_gaps_and_dead_sensors_do_not_move_the_phases():
    readings = simulated(600, 100, 300, 0.05)
    readings[:, 0], readings[:, 1], readings[40, 2], readings[60, 3], readings[70:80, 4] = np.nan, 0, 0, 9e4, np.nan
    found = find_exposure(readings)
    assert abs(found.start - 100) < 6 and abs(found.stop - 300) < 12


def test_without_a_recovery_the_test_lasts_to_the_end():
    assert find_exposure(simulated(300, 60, 300, 0.1)).stop == 300


def test_of_several_responses_the_first_is_the_test():
    found = find_exposure(np.tile(simulated(300, 60, 150, 0.05), (3, 1)))
    assert found.repeats and abs(found.start - 60) < 9 and abs(found.stop - 150) < 12


@pytest.mark.parametrize("rows", [60, 300, 5000])
def test_noise_is_no_response(rows):
    assert find_exposure(simulated(rows, 10, 20, 0.1, size=0, sensors=32)) is None


@pytest.mark.filterwarnings("error")
@example(simulated(80, 20, 50, 0.1))
@example(np.array([[-1.0], [0.0], *[[np.nan]] * 60]))
@given(arrays(float, st.tuples(st.integers(0, 80), st.integers(1, 3)), elements=st.floats(width=32)))
def test_any_curves_give_a_test_or_nothing(readings):
    found = find_exposure(readings)
    assert found is None or 0 <= found.start < found.stop <= len(readings)
