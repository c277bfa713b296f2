from dataclasses import replace

import numpy as np
import pytest
from support.studies import SENSORS, imported

from enose_daemon.evaluation import labelled
from enose_daemon.features import COLUMNS, TRANSFORMS, extract, fingerprint, fingerprint_of_ratios
from enose_daemon.files import ImportedRun
from enose_daemon.simulator import Synthetic
from enose_daemon.simulator.chemistry import EMPTY
from firmware_protocol import Durations, Sensor


def measured(*smells, test_s=61, conditions=False, **details):
    source = Synthetic(sensors=4, conditions=conditions)
    source.present(smells)
    recordings = [source.record(Durations(60, test_s, 600)) for _ in smells]
    return [
        replace(ImportedRun(smell, recording.sensors, recording, label=smell), **details)
        for smell, recording in zip(smells, recordings, strict=True)
    ]


def as_ratios(run):
    return replace(run, recording=None, features=extract(run.recording).values)


def test_recordings_give_the_fingerprints_of_their_gas_sensors():
    given = measured("beer", "wine", conditions=True)
    runs, notes = labelled(given)
    np.testing.assert_array_equal(runs.x, [fingerprint(run.recording, 60) for run in given])
    assert (runs.x.shape[1], runs.transforms) == (4 * len(COLUMNS), TRANSFORMS)
    assert notes == ["The features are the fingerprint, for a test phase of 60 s."]


def test_the_ratio_can_be_used_alone():
    given = measured("beer", "wine")
    runs, _ = labelled(given, ratio_only=True)
    np.testing.assert_array_equal(runs.x, [as_ratios(run).features for run in given])


def test_a_run_of_ratios_joins_fingerprints_unless_its_class_has_no_curves():
    beer, wine = measured("beer", "wine")
    runs, _ = labelled([beer, wine, as_ratios(wine)])
    np.testing.assert_array_equal(runs.x[2], fingerprint_of_ratios(as_ratios(wine).features))
    runs, notes = labelled([beer, as_ratios(wine)])
    assert (runs.x.shape, runs.transforms) == ((2, 4), None)
    assert "since a class has no curves" in notes[0]


def test_samples_that_were_ended_early_do_not_shorten_the_training_runs():
    given = measured("beer", "wine", purpose="training") + measured("beer", "wine", test_s=20, purpose="sample")
    runs, notes = labelled(given)
    assert "60 s" in notes[0]
    assert np.isnan(runs.x[:, 0]).tolist() == [False, False, True, True]


def test_a_run_with_no_response_is_left_out_unless_its_class_is_a_blank():
    given = measured("beer", "wine", EMPTY)
    runs, notes = labelled(given)
    assert runs.classes == ["beer", "wine"]
    assert notes[0] == "Runs not used (no response): 1."
    assert EMPTY in labelled(given, blanks=[EMPTY])[0].classes
    with pytest.raises(ValueError, match="name it with --blank"):
        labelled(given[1:])
    with pytest.raises(ValueError, match="No run is labelled 'Air'"):
        labelled(given, blanks=["Air"])


def test_a_copy_of_the_label_is_named():
    sensors = (Sensor("humidity", "condition"), *SENSORS, Sensor("Tag"))
    given = [replace(run, sensors=sensors, features=np.append(run.features, ord(run.label[0]))) for run in imported()]
    (note,) = labelled(given)[1]
    assert note.startswith("Tag alone gives the label away.")
