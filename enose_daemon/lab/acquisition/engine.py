"""The run engine: starts runs on the instrument, and hands what comes of them to `processing`."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from enose_daemon import config
from enose_daemon.features import Recording
from enose_daemon.instrument import CANCELLED, Instrument, InstrumentError, Status
from enose_daemon.lab import checks, fingerprints, processing, results, runs
from enose_daemon.lab.acquisition import planning
from enose_daemon.lab.acquisition.adaptive import AdaptiveCycle
from enose_daemon.lab.errors import Conflict
from enose_daemon.lab.events import Events
from enose_daemon.lab.models import arrays
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import NewRun
from enose_daemon.lab.responses.runs import RunView
from enose_daemon.lab.settings import CycleSettings, Settings
from enose_daemon.lab.worker import Worker
from enose_daemon.store import CannotWrite, frames
from enose_daemon.store.tables import Label, Run, now
from firmware_protocol import Board, Phase, Sensor

log = logging.getLogger(__name__)

NO_INSTRUMENT = Status("not in use: the daemon was started without one", hint="`serial` is none")
INTERRUPTED = "the daemon stopped, or the power failed, before the test phase ended"
# A caller that has just been told `done` may ask for the next run an instant before the cleaning ends.
GRACE_S = 0.5
HUNG_S = 600


@dataclass
class ActiveRun:
    """The run that the instrument is on, until all of it is stored."""

    run: Run
    channels: tuple[Sensor, ...]
    adaptive: AdaptiveCycle | None
    recording: Recording | None = None
    tested: bool = False


class Follower(Protocol):
    """Whoever plans the runs that follow."""

    def tested(self, run_id: int) -> None:
        """The run and its result are stored."""

    def freed(self, failure: str | None) -> None:
        """The cycle is over, and no other run can begin before this call returns."""


class RunEngine:
    """The instrument's listener. What it is told is stored in order by one worker, which waits out a full disk.

    `on_change` is called when the status has changed.
    """

    def __init__(self, settings: Settings, registry: Registry, events: Events, on_change: Callable[[], object]) -> None:
        self._settings, self._registry, self._store = settings, registry, registry.store
        self._events, self._on_change = events, on_change
        self._free = threading.Condition()
        self._recorder = Worker("recorder")
        self.active: ActiveRun | None = None
        self.follower: Follower | None = None
        self._instrument: Instrument | None = None
        if settings.serial != "none":
            self._instrument = Instrument(
                settings.serial,
                self,
                baud=settings.baud,
                lines=settings.lines,
                dividers=settings.dividers,
                cleaning_file=settings.data / config.CLEANING_DUE,
            )

    def open(self) -> None:
        with self._store.read() as session:
            newest = session.scalar(select(func.max(Run.id))) or 0
        self._recorder.submit(lambda: self._fail_interrupted(newest)).wait(GRACE_S)
        self._recorder.submit(lambda: checks.judge_interrupted(self._registry)).wait(GRACE_S)
        if self._instrument:
            self._instrument.start()

    def close(self) -> None:
        if self._instrument:
            self._instrument.close()
        self._recorder.close(1.0)

    def status(self) -> Status:
        return self._instrument.status() if self._instrument else NO_INSTRUMENT

    def start(self, request: NewRun) -> RunView:
        request, cycle = planning.checked(self._registry, request, self._settings.cycle)
        with self.idle():
            return self.describe(self._begin(request, cycle).id)

    def begin(self, request: NewRun, attach: Callable[[Session, int], None]) -> int:
        """Inside `idle`, or from the follower's `freed`. `attach` writes in the transaction that stores the run."""
        return self._begin(*planning.checked(self._registry, request, self._settings.cycle), attach).id

    def cancel(self, run_id: int, if_running: bool = False) -> RunView:
        """The run is marked at once, though the sensors may still have to be cleaned."""
        with self._free:
            with self._store.write() as session:
                run = runs.find(session, run_id)
                if running := run.state == "running":
                    run.state = "cancelled"
                elif not if_running:
                    raise Conflict("not-running", f"Run {run_id} is {run.state} already. To drop it, exclude it.")
            if running and self.active and self.active.run.id == run_id and self._instrument:
                self._instrument.abort()
        self._publish(run_id)
        self._on_change()
        return self.describe(run_id)

    def describe(self, run_id: int, provisional: bool = False) -> RunView:
        view, active, status = runs.view(self._store, run_id), self.active, self.status()
        if active and active.run.id == run_id:
            view.phase = None if status.phase is None else runs.PHASE_NAMES[status.phase]
            view.seconds_left = status.seconds_left
            if provisional and view.state == "running" and view.purpose == "sample" and active.recording:
                snapshot = self._registry.snapshot(active.run.assay)
                view.provisional = results.provisional(snapshot, active.run, active.recording)
        return view

    def recording(self, run_id: int, most: int | None = None) -> Recording:
        """A run's frames so far, evenly thinned if there are more than `most`."""
        active = self.active
        if active and active.run.id == run_id and active.recording:
            return active.recording.rows(slice(None, None, frames.thinning(len(active.recording), most)))
        with self._store.read() as session:
            runs.find(session, run_id)
        return fingerprints.stored_recording(self._store, run_id, most)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """No run is in progress inside this block. Refuses if there is one, or if none could be stored."""
        if (storage := self._store.health()) != "ok":
            raise CannotWrite(storage)
        with self._free:
            if self.active and self.active.tested:
                self._free.wait_for(lambda: self.active is None, GRACE_S)
            if (status := self.status()).busy or self.active:
                doing = f"on run {self.active.run.id}" if self.active else "cleaning"
                left = f", with {status.seconds_left:.0f} s of this phase left" if status.seconds_left else ""
                raise Conflict("busy", f"The instrument is {doing}{left}. Try again when its cleaning is over.")
            yield

    @contextmanager
    def ready(self) -> Iterator[None]:
        """`idle`, and refuses if no board is connected."""
        with self.idle():
            self._connected()
            yield

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other thread begins or ends a run inside this block."""
        with self._free:
            yield

    def responsive(self) -> bool:
        """False once one piece of the recorder's work has hung."""
        return self._recorder.busy_for() < HUNG_S

    # The instrument calls the next six, on its own thread.

    def connected(self, board: Board) -> None:
        self._recorder.submit(lambda: arrays.follow_board(self._registry, board)).wait(GRACE_S)

    def disconnected(self, reason: str) -> None:
        self.status_changed()

    def status_changed(self) -> None:
        self._recorder.submit(self._on_change)

    def progressed(self, recording: Recording) -> None:
        if active := self.active:
            before, active.recording = active.recording, recording
            seen = len(before) if before else 0
            self._events.publish("frames", lambda: runs.frames_view(active.run.id, recording, seen))
            if not before or before.phases[-1] != recording.phases[-1]:
                self.status_changed()
            if active.adaptive and self._instrument and active.adaptive.phase_is_over(recording):
                self._instrument.end_phase(Phase(recording.phases[-1]))

    def tested(self, recording: Recording) -> None:
        # Other channels than expected: the board was changed in the instant before the run began.
        if (active := self.active) and recording.sensors == active.channels:
            active.tested = True
            self._recorder.submit(lambda: self._finish_test(active, recording))

    def ended(self, recording: Recording, failure: str | None) -> None:
        if active := self.active:
            if not active.tested:
                failure = failure or "the board was changed as the run began"
            kept = recording if recording.sensors == active.channels else None
            self._recorder.submit(lambda: self._finish_cycle(active, kept, failure))

    def _connected(self) -> tuple[Instrument, Board]:
        status = self.status()
        if self._instrument is None or status.board is None:
            raise Conflict("not-connected", f"The instrument is not connected: {status.connection}")
        return self._instrument, status.board

    def _begin(
        self, request: NewRun, cycle: CycleSettings, attach: Callable[[Session, int], None] | None = None
    ) -> Run:
        registry, (instrument, board) = self._registry, self._connected()
        planning.check_fits(cycle, board)
        array = arrays.follow_board(registry, board)
        arrays.bring_onto_board(registry, request.assay)
        with self._store.write() as session:
            run = Run(**dict(request), array_id=array.id, state="running", measured_at=now())
            session.add(run)
            session.flush()
            run.position = run.id
            if request.label is not None:
                session.add(Label(run_id=run.id, label=request.label, operator=request.operator))
            if attach:
                attach(session, run.id)
        self.active = active = ActiveRun(run, array.channels, AdaptiveCycle(registry, run) if cycle.adaptive else None)
        self._publish(run.id)
        try:
            instrument.begin(cycle.durations)
        except InstrumentError as error:
            failure = str(error)
            self._recorder.submit(lambda: self._finish_cycle(active, None, failure))
        return run

    def _finish_test(self, active: ActiveRun, recording: Recording) -> None:
        planned_exposure = active.adaptive.planned_exposure if active.adaptive else None
        try:
            processing.process(
                self._registry,
                self._events,
                active.run.id,
                recording,
                planned_exposure,
                self._settings.learn_from_samples,
            )
            checks.judge(self._registry, active.run.id)
        except CannotWrite:
            raise
        except Exception:
            log.exception("Run %d could not be processed", active.run.id)
        self._publish(active.run.id)
        if self.follower:
            self.follower.tested(active.run.id)

    def _finish_cycle(self, active: ActiveRun, recording: Recording | None, failure: str | None) -> None:
        """Stores the frames of the cleaning too, and frees the instrument."""
        run_id, state = active.run.id, "cancelled" if failure == CANCELLED else "failed"
        try:
            cause = failure or "a fault in enose, which the daemon's log describes"
            processing.store_recording(self._store, run_id, recording, state=state, failure=cause)
        except CannotWrite:
            raise
        except Exception:
            log.exception("Run %d could not be stored", run_id)
        if failure:
            log.warning(
                "%s %d was cut short: %s", "The cleaning after run" if active.tested else "Run", run_id, failure
            )
        with self._free:
            self.active = None
            if self.follower:
                self.follower.freed(failure)
            self._free.notify_all()
        if not active.tested:
            self._publish(run_id)
        self._on_change()

    def _fail_interrupted(self, newest: int) -> None:
        """Up to `newest` only: on a full disk this is tried again, and by then a new run may have begun."""
        interrupted = update(Run).where(Run.state == "running", Run.id <= newest)
        with self._store.write() as session:
            session.execute(interrupted.values(state="failed", failure=INTERRUPTED))

    def _publish(self, run_id: int) -> None:
        self._events.publish("run", lambda: self.describe(run_id))
