"""Runs on the instrument: starting them, storing what comes of them, and collecting reference runs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import update

from enose_daemon.features import Recording
from enose_daemon.instrument import CANCELLED, Instrument, InstrumentError, Status
from enose_daemon.lab import arrays, runs
from enose_daemon.lab.answers import Answers
from enose_daemon.lab.asks import Calibrating, NewRun
from enose_daemon.lab.collecting import Collecting
from enose_daemon.lab.context import Lab
from enose_daemon.lab.errors import Conflict, Invalid, LabError
from enose_daemon.lab.pacing import Pace
from enose_daemon.lab.views import Collection, RunView
from enose_daemon.lab.worker import Worker
from enose_daemon.store import CannotWrite, StoreError, frames
from enose_daemon.store.tables import Curves, Label, Run, now
from firmware_protocol import Board, Phase, Sensor

log = logging.getLogger(__name__)

NO_INSTRUMENT = Status("not in use: `serial` is none")
INTERRUPTED = "the daemon stopped, or the power failed, before the test phase ended"
# A caller that has just been told `done` may ask for the next run an instant before the cleaning ends.
GRACE_S = 0.5
HUNG_S = 600


@dataclass
class Cycle:
    """The run that the instrument is on, until all of it is stored."""

    run: Run
    sensors: tuple[Sensor, ...]
    pace: Pace | None
    curves: Recording | None = None
    tested: bool = False


class Bench:
    """The instrument's listener. What it hears is stored in order by one worker, which waits out a full disk."""

    def __init__(self, lab: Lab, answers: Answers) -> None:
        self._lab, self._answers = lab, answers
        self._free = threading.Condition()
        self._recorder = Worker("recorder")
        self.cycle: Cycle | None = None
        self.collecting: Collecting | None = None
        settings = lab.settings
        self._instrument = (
            None
            if settings.serial == "none"
            else Instrument(settings.serial, self, baud=settings.baud, lines=settings.lines)
        )

    def open(self) -> None:
        newest = self._lab.newest_run()
        self._recorder.submit(lambda: self._fail_interrupted(newest)).wait(GRACE_S)
        if self._instrument:
            self._instrument.start()

    def close(self) -> None:
        if self._instrument:
            self._instrument.close()
        self._recorder.close(1.0)

    def status(self) -> Status:
        return self._instrument.status() if self._instrument else NO_INSTRUMENT

    def start(self, ask: NewRun) -> RunView:
        ask = ask.model_copy(update={"label": _label(self._lab, ask)})
        with self.idle():
            return self.describe(self._begin(ask).id)

    def collect(self, ask: Calibrating) -> Collection:
        collecting = Collecting(self._lab, ask)
        with self.idle():
            collecting.view.run_ids.append(self._begin(collecting.next_run).id)
            self.collecting = collecting
            return collecting.view

    def cancel(self, run_id: int) -> RunView:
        """The run is marked at once, though the sensors may still have to be cleaned."""
        with self._free:
            with self._lab.store.write() as session:
                run = runs.find(session, run_id)
                on_it = self.cycle is not None and self.cycle.run.id == run_id
                collecting = self.collecting if on_it and self.collecting and self.collecting.going_on else None
                if running := run.state == "running":
                    run.state = "cancelled"
                elif not collecting:
                    raise Conflict("not-running", f"Run {run_id} is {run.state} already. To drop it, exclude it.")
            if collecting:
                collecting.stop("failed", f"Run {run_id} was cancelled.")
            if running and on_it and self._instrument:
                self._instrument.abort()
        self._tell(run_id)
        return self.describe(run_id)

    def describe(self, run_id: int, provisional: bool = False) -> RunView:
        view, cycle, status = runs.view(self._lab, run_id), self.cycle, self.status()
        if cycle and cycle.run.id == run_id:
            view.phase = None if status.phase is None else runs.PHASE_NAMES[status.phase]
            view.seconds_left = status.seconds_left
            if provisional and view.state == "running" and view.purpose == "sample" and cycle.curves:
                view.provisional = self._answers.provisional(cycle.run, cycle.curves)
        return view

    def curves(self, run_id: int) -> Recording:
        cycle = self.cycle
        return (cycle and cycle.run.id == run_id and cycle.curves) or runs.stored_curves(self._lab, run_id)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """No run is in progress inside this block. Refuses if there is one, or if none could be stored."""
        if (storage := self._lab.store.health()) != "ok":
            raise CannotWrite(storage)
        with self._free:
            if self.cycle and self.cycle.tested:
                self._free.wait_for(lambda: self.cycle is None, GRACE_S)
            if (status := self.status()).busy or self.cycle:
                doing = f"on run {self.cycle.run.id}" if self.cycle else "cleaning"
                left = f", with {status.seconds_left:.0f} s of this phase left" if status.seconds_left else ""
                raise Conflict("busy", f"The instrument is {doing}{left}. Try again when its cleaning is over.")
            yield

    def responsive(self) -> bool:
        """False once one piece of the recorder's work has hung."""
        return self._recorder.busy_for() < HUNG_S

    def connected(self, board: Board) -> None:
        self._recorder.submit(lambda: arrays.follow(self._lab, board)).wait(GRACE_S)
        self._recorder.submit(self._lab.on_change)

    def disconnected(self, reason: str) -> None:
        self._recorder.submit(self._lab.on_change)

    def progressed(self, recording: Recording) -> None:
        if cycle := self.cycle:
            before, cycle.curves = cycle.curves, recording
            seen = len(before) if before else 0
            self._lab.events.publish("frames", lambda: runs.frames_view(cycle.run.id, recording, seen))
            if not before or before.phases[-1] != recording.phases[-1]:
                self._recorder.submit(self._lab.on_change)
            if cycle.pace and self._instrument and cycle.pace.phase_is_over(recording):
                self._instrument.end_phase(Phase(recording.phases[-1]))

    def tested(self, recording: Recording) -> None:
        # Other sensors than expected: the board was changed in the instant before the run began.
        if (cycle := self.cycle) and recording.sensors == cycle.sensors:
            cycle.tested = True
            self._recorder.submit(lambda: self._store(cycle, recording, state="done", **runs.measurements(recording)))
            if cycle.run.purpose == "sample":
                self._recorder.submit(lambda: self._answers.learn_from(cycle.run.id))
            self._recorder.submit(lambda: self._tell(cycle.run.id))
            if self.collecting and self.collecting.going_on:
                self._recorder.submit(self.collecting.calibrate_if_enough)

    def ended(self, recording: Recording, failure: str | None) -> None:
        if cycle := self.cycle:
            failure = failure or (None if cycle.tested else "the board was changed as the run began")
            state = "cancelled" if failure == CANCELLED else "failed"
            self._recorder.submit(lambda: self._store(cycle, recording, state=state, failure=failure))
            self._recorder.submit(lambda: self._release(cycle, failure))

    def _begin(self, ask: NewRun) -> Run:
        lab, status = self._lab, self.status()
        if self._instrument is None or status.board is None:
            raise Conflict("not-connected", f"The instrument is not connected: {status.connection}")
        array = arrays.follow(lab, status.board)
        with lab.store.write() as session:
            run = Run(**dict(ask), array_id=array.id, state="running", measured_at=now())
            session.add(run)
            session.flush()
            if ask.label is not None:
                session.add(Label(run_id=run.id, label=ask.label, operator=ask.operator))
        pace = Pace(lab, self._answers.early, run) if lab.settings.cycle.adaptive else None
        self.cycle = cycle = Cycle(run, array.sensors, pace)
        self._tell(run.id)
        try:
            self._instrument.begin(lab.settings.cycle.durations)
        except InstrumentError as error:
            reason = str(error)
            self._recorder.submit(lambda: self._store(cycle, None, state="failed", failure=reason))
            self._recorder.submit(lambda: self._release(cycle, reason))
        return run

    def _store(self, cycle: Cycle, recording: Recording | None, **outcome: object) -> None:
        """Keeps the frames. The outcome is only set once: a run that is done or cancelled stays so."""
        with self._lab.store.write() as session:
            session.execute(update(Run).where(Run.id == cycle.run.id, Run.state == "running").values(outcome))
            if recording and recording.sensors == cycle.sensors:
                session.merge(Curves(run_id=cycle.run.id, frames=frames.pack(recording)))
                this = update(Run).where(Run.id == cycle.run.id, Run.state == "done")
                session.execute(this.values(digest=runs.digest(recording.readings)))

    def _release(self, cycle: Cycle, failure: str | None) -> None:
        if failure:
            log.warning(
                "%s %d was cut short: %s", "The cleaning after run" if cycle.tested else "Run", cycle.run.id, failure
            )
        with self._free:
            self.cycle = None
            if (collecting := self.collecting) and collecting.going_on:
                try:
                    if failure:
                        raise Conflict("run-failed", f"Run {cycle.run.id} was cut short: {failure}.")
                    collecting.view.run_ids.append(self._begin(collecting.next_run).id)
                except (LabError, StoreError) as error:
                    collecting.stop("failed", str(error))
            self._free.notify_all()
        if not cycle.tested:
            self._tell(cycle.run.id)
        self._lab.on_change()

    def _fail_interrupted(self, newest: int) -> None:
        """Up to `newest` only: on a full disk this is tried again, and by then a new run may have begun."""
        interrupted = update(Run).where(Run.state == "running", Run.id <= newest)
        with self._lab.store.write() as session:
            session.execute(interrupted.values(state="failed", failure=INTERRUPTED))

    def _tell(self, run_id: int) -> None:
        self._lab.events.publish("run", lambda: self.describe(run_id))


def _label(lab: Lab, ask: NewRun) -> str | None:
    label = ask.label
    if ask.purpose == "reference" and label is None and lab.version:
        label = lab.version.model.reference
    if label is None and ask.purpose != "sample":
        raise Invalid("label-needed", f"A {ask.purpose} run needs a `label`: say what is in the vial.")
    if label is not None and ask.purpose != "training":
        lab.check_label(label)
    return label
