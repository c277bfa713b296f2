"""Working through worklists on the run engine."""

import logging
import threading
from collections.abc import Callable

from sqlalchemy.orm import Session

from enose_daemon.lab.acquisition.engine import RunEngine
from enose_daemon.lab.errors import Invalid, LabError
from enose_daemon.lab.models.registry import Registry
from enose_daemon.lab.requests import Calibrating, Explained, NewWorklist, ReferenceSeries, Signed
from enose_daemon.lab.responses.calibrations import Collection
from enose_daemon.lab.responses.runs import RunView
from enose_daemon.lab.responses.worklists import WorklistView
from enose_daemon.lab.settings import CycleSettings
from enose_daemon.lab.worklists import creating, finishing, progress, views
from enose_daemon.store import StoreError

log = logging.getLogger(__name__)


class WorklistRunner:
    """The engine's follower. All that it knows is stored, but for whether an automatic series is going on:
    after a failure or a restart, nobody knows what is on the instrument."""

    def __init__(
        self, registry: Registry, engine: RunEngine, cycle: CycleSettings, on_change: Callable[[], object]
    ) -> None:
        self._registry, self._store, self._engine = registry, registry.store, engine
        self._cycle, self._on_change = cycle, on_change
        self._finishing = threading.Lock()
        # The list of the run on the instrument, or of the last one, and whether its next row is to follow unasked.
        self._worklist_id: int | None = None
        self._run_id: int | None = None
        self._going_on = False
        engine.follower = self

    def create(self, request: NewWorklist, where: Callable[[int], str] = "Row {}".format) -> WorklistView:
        return self._changed(creating.store(self._store, creating.draft(self._registry, request, self._cycle, where)))

    def start(self, worklist_id: int, number: int, operator: str) -> tuple[RunView, bool]:
        """The row's run, and whether this call started it. A repeated call gets the run of the first."""
        with self._engine.locked():
            with self._store.read() as session:
                row, state = progress.find_row(session, worklist_id, number)
                if row.run_id and state in ("running", "done"):
                    return self._engine.describe(row.run_id), False
                progress.run_for(session, worklist_id, number, operator)
            with self._engine.idle():
                run_id = self._begin(worklist_id, number, operator)
        self._on_change()
        return self._engine.describe(run_id), True

    def skip(self, worklist_id: int, number: int, request: Explained) -> WorklistView:
        with self._engine.locked(), self._store.write() as session:
            progress.skip(session, worklist_id, number, request)
        self._finish_if_complete(worklist_id)
        return self._changed(worklist_id)

    def cancel(self, worklist_id: int, request: Explained) -> WorklistView:
        """A run that is going on is measured to its end."""
        with self._finishing, self._store.write() as session:
            progress.cancel(session, worklist_id, request)
        return self._changed(worklist_id)

    def collect(self, request: Calibrating) -> Collection:
        """Make an automatic reference series, and start it."""
        if request.runs:
            raise Invalid("invalid-request", "Give `collect` or `runs`, not both.")
        how = request.model_dump(include={"label", "shared", "until_enough", "make_reference", "force"})
        series = ReferenceSeries(count=request.collect or 1, automatic=True, **how)
        plan = NewWorklist(assay=request.assay, operator=request.operator, references=series)
        draft = creating.draft(self._registry, plan, self._cycle)
        with self._engine.ready():
            self._begin(creating.store(self._store, draft), 1, request.operator)
            collection = self.collection()
        assert collection is not None
        return collection

    def collection(self) -> Collection | None:
        return views.collection(self._store, lambda: self._worklist_id if self._going_on else None)

    def cancel_run(self, run_id: int, request: Signed) -> RunView:
        """An automatic series ends with its run, even if only the cleaning was left."""
        with self._engine.locked():
            ends_series = self._going_on and run_id == self._run_id
            if ends_series and self._worklist_id:
                self._going_on = False
                with self._store.write() as session:
                    series = progress.find(session, self._worklist_id)
                    if ends_series := series.state == "open":
                        progress.close(series, "cancelled", f"Run {run_id} was cancelled.", request.operator)
            return self._engine.cancel(run_id, if_running=ends_series)

    def finish_complete_lists(self) -> None:
        """After a restart, and after a calibration that may have overtaken a series."""
        with self._store.read() as session:
            waiting = progress.open_lists(session)
        for worklist in waiting:
            self._finish_if_complete(worklist.id)
        self._on_change()

    # The engine calls the next two, on its recorder's thread.

    def tested(self, run_id: int) -> None:
        if run_id == self._run_id and self._worklist_id:
            self._finish_if_complete(self._worklist_id)
            self._on_change()

    def freed(self, failure: str | None) -> None:
        if self._going_on and self._worklist_id:
            try:
                self._going_on = failure is None and self._begin_next(self._worklist_id)
            except (LabError, StoreError) as error:
                self._going_on = False
                log.warning("Worklist %d cannot go on: %s", self._worklist_id, error)

    def _begin_next(self, worklist_id: int) -> bool:
        with self._store.read() as session:
            is_open = progress.find(session, worklist_id).state == "open"
            row = progress.first_row(session, worklist_id, "waiting") if is_open else None
        if row:
            self._begin(worklist_id, row.number, "")
        return row is not None

    def _begin(self, worklist_id: int, number: int, operator: str) -> int:
        with self._store.read() as session:
            request = progress.run_for(session, worklist_id, number, operator)
            automatic = progress.find(session, worklist_id).automatic

        def attach(session: Session, run_id: int) -> None:
            progress.attach(session, worklist_id, number, run_id)
            self._worklist_id, self._run_id, self._going_on = worklist_id, run_id, automatic

        try:
            return self._engine.begin(request, attach)
        except BaseException:
            self._going_on = False
            raise

    def _finish_if_complete(self, worklist_id: int) -> None:
        with self._finishing:
            finishing.finish_if_complete(self._registry, worklist_id)

    def _changed(self, worklist_id: int) -> WorklistView:
        self._on_change()
        return views.view(self._registry, worklist_id)
