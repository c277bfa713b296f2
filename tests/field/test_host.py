"""What goes wrong on the Pi itself: its clock, its power, its readers and writers, and being told to stop."""

import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import psutil
import pytest
from support.daemon import TEA
from support.labs import hold
from support.rig import wait_until

from benchmarks.pi import Clock
from enose_daemon.client import Refused
from enose_daemon.store import database
from enose_daemon.store.tables import Run
from firmware_protocol import Phase

YEAR_S = 365 * 86400


def into_the_test_phase(pi):
    hold(pi, 200)
    run = pi.begin("beer")
    wait_until(lambda: pi.client.status()["phase"] == "test" and pi.simulator.speed == 1)
    return run


@pytest.mark.parametrize("step", [-3600, 20 * YEAR_S, -50 * YEAR_S])
def test_a_clock_that_steps_within_a_run_changes_no_order_duration_or_record(pi, need, step):
    need(shutil.which("cc"), "stepping a process's clock needs a C compiler")
    clock = Clock(pi)
    pi.start()
    pi.ready()
    stored = len(list(pi.client.runs()))
    pi.simulator.at(200, lambda: clock.step(step))
    during, after = pi.measure("beer"), pi.measure("wine")
    times = [datetime.fromisoformat(run["measured_at"]) for run in (during, after)]
    assert (times[1] - times[0]).total_seconds() == pytest.approx(step, abs=600)
    assert during["exposure_s"] == after["exposure_s"] == pytest.approx(180, abs=1)
    answer = pi.client.predict()
    assert (answer["run_id"], answer["label"]) == (after["id"], "wine")
    assert answer["calibration_age_s"] >= 0
    assert not answer["calibration_due"]
    references = [pi.measure(TEA, "reference")["id"] for _ in range(3)]
    calibration = pi.client.calibrate()
    assert calibration["run_ids"] == references
    pi.start()
    assert pi.client.status()["model"]["model_id"] == calibration["model_id"]
    assert [run["id"] for run in pi.client.runs()] == list(range(stored + 5, 0, -1))


def test_a_power_cut_keeps_what_was_acknowledged_and_fails_the_run_that_it_interrupted(pi):
    pi.start()
    pi.ready()
    done = pi.measure("wine")
    answer = pi.client.predict()
    pi.ready()
    interrupted = into_the_test_phase(pi)
    pi.stop(signal.SIGKILL)
    pi.simulator.reboot()
    pi.start()
    stored = pi.require_kept({done["id"]: done, interrupted["id"]: interrupted})
    assert stored[interrupted["id"]]["state"] == "failed"
    assert pi.client.predict(done["id"])["candidates"] == answer["candidates"]
    with pytest.raises(Refused, match="the power failed"):
        pi.client.predict()


def test_each_commit_waits_for_the_disk(boardless):
    # A kill leaves the system's cache alive, so it cannot show this.
    with boardless.station.store.write() as session:
        assert session.connection().exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_caller_that_reads_slowly_does_not_hold_up_the_write_ahead_log(trained):
    with trained.station.store.write() as session:
        session.add_all(Run(array_id=1, purpose="sample", state="failed", note="n" * 10_000) for _ in range(3000))
    for path in ("/exports/runs.csv", "/backup", "/events"):
        with trained.http.stream("GET", path) as stalled, closing(sqlite3.connect(trained.data / "enose.db", 60)) as db:
            chunks = stalled.iter_bytes()
            next(chunks)
            trained.measure("beer")
            # This succeeds only if no reader is left in the past.
            assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


def test_the_log_that_another_programs_long_read_made_grow_shrinks_again(trained):
    log = trained.data / "enose.db-wal"
    with closing(sqlite3.connect(trained.data / "enose.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM runs")
        with trained.station.store.write() as session:
            session.add(Run(array_id=1, purpose="sample", state="failed", note="n" * 2 * database.WAL_LIMIT))
        assert trained.measure("beer")["state"] == "done"
        assert log.stat().st_size > 2 * database.WAL_LIMIT
    trained.measure("beer")
    assert log.stat().st_size <= database.WAL_LIMIT


def test_many_callers_that_read_and_then_write_never_meet_a_locked_database(trained):
    def call(number):
        if number % 20 == 0:
            return trained.http.post("/train")
        if number % 2:
            return trained.http.patch(f"/runs/{number % 60 + 1}", json={"note": str(number)})
        return trained.http.get("/predict", params={"run": number % 60 + 1})

    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(call, range(120))
        runs = [trained.measure("beer") for _ in range(3)]
    assert {answer.status_code for answer in answers} == {200}
    assert {run["state"] for run in runs} == {"done"}


def test_a_run_waits_for_another_program_that_has_locked_the_database(trained):
    hold(trained, 200)
    run = trained.client.start()
    wait_until(lambda: trained.simulator.speed == 1)
    with closing(sqlite3.connect(trained.data / "enose.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        trained.simulator.speed = None
        wait_until(lambda: trained.station.engine.active.tested)
        assert trained.client.run(run["id"])["state"] == "running"
        assert trained.http.patch("/runs/1", json={"note": "locked out"}).status_code == 507
    assert trained.client.run(run["id"], wait=60)["state"] == "done"


def test_sigterm_ends_the_daemon_in_5_s_despite_open_streams_with_frames_stored_and_valves_on_clean_air(pi):
    pi.start()
    pi.ready()
    run, events = into_the_test_phase(pi), pi.client.events()
    next(events)
    with ThreadPoolExecutor() as pool:
        pool.submit(pi.client.run, run["id"], 3600)
        pi.process.terminate()
        assert pi.process.wait(5) == 0
    wait_until(lambda: pi.simulator.phase in (Phase.CLEAN, None))
    pi.start()
    assert pi.client.run(run["id"])["failure"] == "the daemon was stopped"
    assert len(pi.client.call("GET", f"/runs/{run['id']}/curves")["seconds"]) >= 200


def test_sigterm_ends_the_daemon_whichever_thread_the_kernel_hands_it_to(pi):
    pi.start()
    pi.ready()
    # Linux offers a signal first to the thread whose id it was sent to.
    threads = {thread.id for thread in psutil.Process(pi.process.pid).threads()}
    os.kill(min(threads - {pi.process.pid}), signal.SIGTERM)
    assert pi.process.wait(20) == 0
