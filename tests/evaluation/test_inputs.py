from dataclasses import replace

import numpy as np
import pytest
from support.studies import SENSORS, imported

from enose_daemon.evaluation import labelled
from enose_daemon.evaluation.inputs import Curves, StoredRun
from enose_daemon.evaluation.model import Model
from enose_daemon.features import COLUMNS, TRANSFORMS, Flag, extract, fingerprint, fingerprint_of_ratios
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


def test_only_one_assays_runs_and_the_references_that_it_shares_are_used():
    other = imported(2, assay="hops")
    given = [
        *imported(1),
        *other,
        replace(other[0], purpose="reference"),
        replace(other[0], purpose="reference", label="x"),
    ]
    given[:3] = [replace(run, assay="default") for run in given[:3]]
    runs, notes = labelled(given)
    assert len(runs) == 4
    assert notes == ["Runs not used (of the assay hops; name it with --assay): 7."]
    assert len(labelled(given, assay="hops")[0]) == 8


def stored(run, *flags, humidity=40.0):
    sensors = (*SENSORS, Sensor("humidity", "condition", "%"))
    curves = Curves(flags, 60, lambda _: np.repeat(run.features, len(COLUMNS)))
    return StoredRun(
        "run", sensors, features=run.features, label=run.label, conditions=np.array([humidity]), curves=curves
    )


def test_flags_and_conditions_decide_what_teaches_and_what_can_be_ok():
    sound = imported(20)
    cold, sparse = stored(sound[0], Flag("unsettled", 2)), stored(sound[0], Flag("sparse"), humidity=90)
    humid, nearly = stored(sound[0], humidity=90), stored(sound[0], humidity=45)
    runs, notes = labelled([cold, sparse, humid, nearly, *map(stored, sound)], ratio_only=True)
    assert "Runs that are answered but do not teach (too many of its frames were lost): 1." in notes
    assert (runs.teaches[:3].tolist(), runs.teaches_unlabelled[:3].tolist()) == (
        [True, False, True],
        [False, False, True],
    )
    assert np.argwhere(runs.settled_features().mask).tolist() == [[0, 2]]
    model = Model.trained("tracking", runs[np.arange(len(runs)) != 2])
    assert model.answer(runs).ok[:4].tolist() == [False, False, False, True]
    model.confirm(runs[np.array([2])])
    assert model.answer(runs).ok[2]


def test_a_run_with_no_response_is_only_ok_as_a_blank():
    sound = imported(20)
    blank = sound[0].label
    silent = [stored(run, Flag("no-response")) for run in (sound[0], replace(sound[1], label=blank))]
    runs, _ = labelled([*silent, *map(stored, sound)], [blank], ratio_only=True)
    assert Model.trained("tracking", runs[np.arange(2, len(runs))]).answer(runs).ok[:2].tolist() == [True, False]
