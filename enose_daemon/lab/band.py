"""A run's test phase beside the range that the latest labelled runs of a class have covered."""

from itertools import pairwise

import numpy as np
from pydantic import BaseModel, Field
from sqlalchemy import select

from enose_daemon.analysis import learning
from enose_daemon.features import Floats, Recording
from enose_daemon.features.levels import change, finite, levels, median
from enose_daemon.lab import fingerprints, runs
from enose_daemon.lab.responses.runs import Numbers
from enose_daemon.store import Store
from enose_daemon.store.tables import Curves, Run
from firmware_protocol import Phase

# The latest only: older runs show the sensors as they no longer are.
MOST_RUNS = 20
FEWEST_RUNS = 3
POINTS = 60


class SensorBand(BaseModel):
    """Each number is (Rs−R0)/R0 at one of the `seconds`, or the plain change for a signal."""

    name: str
    run: Numbers
    low: Numbers
    high: Numbers


class Band(BaseModel):
    run_id: int
    label: str
    run_ids: list[int] = Field(description="The runs behind the band. With fewer than 3, `items` is empty")
    seconds: list[float] = Field(description="Since the test phase began")
    items: list[SensorBand]


def of_run(store: Store, run_id: int, label: str) -> Band:
    with store.read() as session:
        run = runs.find(session, run_id)
        others = select(Run).join(Curves).where(Run.array_id == run.array_id, Run.id != run.id, Run.label == label)
        others = others.where(Run.assay == run.assay, Run.state == "done", ~Run.excluded)
        latest = session.scalars(others.order_by(Run.position.desc()).limit(MOST_RUNS)).all()
    recording = fingerprints.stored_recording(store, run_id).gas()
    # A class that never responds is a blank. In any other, a run with no response is an empty vial.
    blank = all(learning.lacks_response(each.flags, blank=False) for each in latest)
    members = [
        each
        for each in latest
        if each.features is not None and not each.damaged and not learning.unfit(each.features, each.flags, blank)
    ]
    band = Band(run_id=run_id, label=label, run_ids=sorted(each.id for each in members), seconds=[], items=[])
    if len(members) < FEWEST_RUNS or run.baseline is None:
        return band

    seconds = np.linspace(0, recording.during(Phase.TEST).duration, POINTS + 1)
    own = _response(run, recording, seconds)
    usual = [_response(each, fingerprints.stored_recording(store, each.id).gas(), seconds) for each in members]
    low, high = np.fmin.reduce(usual), np.fmax.reduce(usual)
    band.seconds = seconds[1:].tolist()
    band.items = [
        SensorBand(name=sensor.name, run=own[:, i].tolist(), low=low[:, i].tolist(), high=high[:, i].tolist())
        for i, sensor in enumerate(recording.sensors)
    ]
    return band


def _response(run: Run, recording: Recording, edges: Floats) -> Floats:
    """A row for each span between the edges: the median response in it, or the first after it if it has no frame."""
    assert run.baseline is not None
    test = recording.during(Phase.TEST)
    response = finite(change(test.sensors, run.baseline, levels(test)))
    response[:, learning.flagged(run.flags, *learning.FAILED)] = np.nan
    frames = np.searchsorted(test.seconds - test.seconds[:1], edges)
    return np.array([median(response[start : max(end, start + 1)]) for start, end in pairwise(frames)])
