"""Backups, upgrades, and databases that the daemon must leave alone."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest
from support.daemon import enose, in_process
from support.migrations import add_migration
from support.rig import wait_until

from enose_daemon.store import Store, StoreError, files, schema

REBUILD_RUNS = """
    with op.batch_alter_table("runs", recreate="always") as runs:
        runs.add_column(sa.Column("humidity", sa.Float))
"""


def execute(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def damage_the_runs(path):
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'runs'")
    overwrite(path, (page - 1) * 4096, b"\xff" * 4096)


def drop_every_table(path):
    for (name,) in execute(path, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
        execute(path, f'DROP TABLE "{name}"')


def cut_off_a_write(path):
    """Leaves half of a transaction in the file, and the rollback journal that undoes it."""
    script = "PRAGMA journal_mode=DELETE; PRAGMA cache_size=1; BEGIN; DELETE FROM curves; DELETE FROM runs"
    program = f"import os, sqlite3; db = sqlite3.connect({str(path)!r}); db.executescript({script!r}); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], check=True)
    with (
        pytest.raises(sqlite3.OperationalError, match="readonly"),
        closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as reader,
    ):
        reader.execute("SELECT * FROM runs")


SPOILED = {
    "zeroed head": (lambda path: overwrite(path, 0, bytes(4096)), "is damaged"),
    "bad page": (damage_the_runs, "is damaged"),
    "cut short": (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
    "no bytes": (lambda path: os.truncate(path, 0), "is empty"),
    "no tables": (drop_every_table, "is empty"),
    "newer": (lambda path: execute(path, "UPDATE alembic_version SET version_num = '9999'"), "a newer enose"),
    "foreign": (lambda path: execute(path, "DROP TABLE alembic_version"), "not an enose database"),
}


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "MIGRATIONS", shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations"))
    return schema.MIGRATIONS


@pytest.mark.parametrize("how", SPOILED)
def test_a_damaged_or_newer_database_is_refused_untouched_and_a_backup_restores(pi, how):
    path, backup, (spoil, cause) = pi.data / "enose.db", pi.log.with_name("backup.db"), SPOILED[how]
    files.back_up(path, backup)
    spoil(path)
    spoiled = path.read_bytes()
    # On a slow machine a bad page is only found after the start, and then the daemon stays up and writes nothing.
    pi.launch()
    wait_until(lambda: cause in pi.log.read_text())
    assert how == "bad page" or pi.process.wait(60) == os.EX_CONFIG
    pi.stop()
    assert path.read_bytes() == spoiled

    assert enose("restore", backup, "--data", pi.data).returncode == 0
    assert [kept.read_bytes() for kept in pi.data.glob("before-restore-*/enose.db")] == [spoiled]
    pi.start()
    assert pi.client.predict(1)["label"] == "beer"


@pytest.mark.parametrize("size", [0, 1, None])
def test_the_write_ahead_log_of_an_emptied_or_missing_database_is_kept_and_no_new_lab_is_started(pi, size):
    pi.start()
    pi.client.correct(1, note="only in the log")
    pi.stop(signal.SIGKILL)
    path, log = pi.data / "enose.db", (pi.data / "enose.db-wal").read_bytes()
    if size is None:
        path.unlink()
    else:
        os.truncate(path, size)
    for _ in range(2):
        with pytest.raises(StoreError, match=r"is (empty|missing).*enose restore"):
            Store(pi.data)
    assert b"only in the log" in log
    assert (pi.data / "enose.db-wal").read_bytes() == log


def test_a_restore_that_was_cut_off_starts_no_new_lab_and_can_be_done_again(trained_folder):
    data, backup = trained_folder / "data", trained_folder / "backup.db"
    files.back_up(data / "enose.db", backup)
    (data / "enose.db").rename(data / files.RESTORING)
    with pytest.raises(StoreError, match="enose restore"):
        Store(data)
    files.restore(backup, data)
    with in_process(data) as served:
        assert served.client.run(1)["label"] == "beer"


@pytest.mark.parametrize("moment", ["CREATE TABLE", "COMMIT", "rename", "journal_mode = WAL"])
def test_a_first_start_that_was_cut_off_is_made_again(tmp_path, moment):
    program = f"""
import os, pathlib, sqlite3, sys
from enose_daemon.store import Store

def cut_at(text):
    if {moment!r} in text:
        os._exit(9)

def traced(*args, connect=sqlite3.connect, **options):
    database = connect(*args, **options)
    database.set_trace_callback(cut_at)
    return database

sqlite3.connect = traced
sys.addaudithook(lambda event, args: event == "os.rename" and args[0].endswith(".db") and cut_at(event))
Store(pathlib.Path(sys.argv[1]))
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "data"], check=False).returncode == 9
    with in_process(tmp_path / "data") as served:
        assert (served.get("/health")["storage"], served.get("/runs")["items"]) == ("ok", [])
    assert execute(tmp_path / "data/enose.db", "PRAGMA journal_mode") == [("wal",)]
    assert list(tmp_path.glob(f"data/{files.CREATING}*")) == []


@pytest.mark.parametrize("first", ["start", "backup"])
def test_a_write_that_was_cut_off_with_a_rollback_journal_is_undone(trained_folder, first):
    path = trained_folder / "data/enose.db"
    runs = execute(path, "SELECT * FROM runs")
    cut_off_a_write(path)
    if first == "backup":
        files.back_up(path, backup := trained_folder / "backup.db")
        assert execute(backup, "SELECT * FROM runs") == runs
    with in_process(path.parent) as served:
        assert len(list(served.client.runs())) == len(runs) > 0
        assert served.get("/runs/1/curves")["seconds"]
    assert execute(path, "SELECT * FROM runs") == runs


def test_damage_that_is_found_after_the_start_is_reported_and_stops_all_writing(trained_folder, monkeypatch):
    path = trained_folder / "data/enose.db"
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'curves'")
    overwrite(path, (page - 1) * 4096, b"\xff" * 4096)
    damaged, verify = path.read_bytes(), files.verify
    monkeypatch.setattr(files, "verify", lambda path, *hurried: not hurried and verify(path))
    with in_process(path.parent) as served:
        wait_until(lambda: "enose restore" in served.get("/health")["storage"])
        for method, route in (("POST", "/train"), ("POST", "/runs"), ("GET", "/backup")):
            answer = served.http.request(method, route)
            assert (answer.status_code, f"{path} is damaged" in answer.text) == (507, True)
    assert path.read_bytes() == damaged


def test_random_damage_to_the_schema_is_explained_and_never_a_crash(trained_folder):
    path, random = trained_folder / "data/enose.db", Random(0)
    sound, refusals = path.read_bytes(), 0
    statements = [found.start() for found in re.finditer(b"CREATE ", sound)]
    for _ in range(100):
        path.write_bytes(sound)
        overwrite(path, random.choice(statements) + random.randrange(-40, 80), random.randbytes(4))
        try:
            Store(path.parent).close()
        except StoreError:
            refusals += 1
    assert refusals > 10


def test_a_backup_taken_while_the_daemon_measures_is_whole_and_answers_the_same(trained, tmp_path):
    first = trained.measure("wine")
    answer, backup = trained.client.predict(), tmp_path / "backup.db"
    with ThreadPoolExecutor() as pool:
        command = pool.submit(enose, "backup", backup, "--data", trained.data)
        meanwhile = 0
        while not command.done():
            meanwhile += trained.measure("beer")["state"] == "done"
    assert meanwhile
    assert command.result().returncode == 0
    assert execute(backup, "PRAGMA integrity_check") == [("ok",)]
    assert enose("restore", backup, "--data", tmp_path / "spare").returncode == 0
    with in_process(tmp_path / "spare") as spare:
        assert spare.client.predict(first["id"])["candidates"] == answer["candidates"]
        assert spare.get("/runs", state="running")["items"] == []


def test_a_restore_does_not_replay_the_log_that_a_power_cut_left(pi):
    files.back_up(pi.data / "enose.db", backup := pi.data / "enose.db.backup")
    pi.start()
    pi.ready()
    later = pi.measure("beer")
    pi.stop(signal.SIGKILL)
    aside = files.restore(backup, pi.data).aside
    assert backup.exists()
    assert execute(pi.data / "enose.db", "SELECT max(id) FROM runs") == [(later["id"] - 1,)]
    assert execute(aside / "enose.db", "SELECT max(id) FROM runs") == [(later["id"],)]


@pytest.mark.parametrize("how", SPOILED)
def test_a_bad_backup_is_refused_and_replaces_nothing(trained_folder, how):
    path, (spoil, cause) = trained_folder / "data/enose.db", SPOILED[how]
    spoil(backup := shutil.copy(path, trained_folder / "backup.db"))
    before = path.read_bytes()
    with pytest.raises(StoreError, match=f"{backup}.*{cause}"):
        files.restore(backup, path.parent)
    assert path.read_bytes() == before


def test_only_one_daemon_uses_a_data_folder_and_nothing_is_restored_under_it(trained, tmp_path):
    trained.client.download("/backup", backup := tmp_path / "backup.db")
    for command in (["serve", "--serial", "none", "--http-port", 0], ["restore", backup]):
        done = enose(*command, "--data", trained.data, timeout=60)
        assert (done.returncode, "Another enose process is using" in done.stderr) == (1, True)
    assert (trained.data / "enose.lock").read_text() == trained.url
    assert trained.measure("beer")["state"] == "done"


def test_a_migration_follows_a_backup_and_may_rebuild_a_table_that_others_refer_to(trained_folder, migrations):
    path, before = trained_folder / "data/enose.db", schema.revisions()[-1]
    rows = execute(path, "SELECT *, NULL FROM runs")
    add_migration(migrations, REBUILD_RUNS)
    with in_process(path.parent) as served:
        assert execute(path, "SELECT * FROM runs") == rows
        assert served.client.predict(1)["label"] == "beer"
    backup = path.parent / f"backups/before-upgrade-from-{before}.db"
    assert files.revision_of(backup) == before != files.revision_of(path)
    assert execute(backup, "SELECT *, NULL FROM runs") == rows


@pytest.mark.parametrize("mistake", ["1 / 0", "op.execute('DELETE FROM runs')"])
def test_a_migration_that_fails_or_orphans_rows_leaves_the_database_as_it_was(trained_folder, migrations, mistake):
    path, before = trained_folder / "data/enose.db", schema.revisions()[-1]
    rows = execute(path, "SELECT * FROM runs")
    add_migration(migrations, f"{REBUILD_RUNS}    {mistake}")
    with pytest.raises(StoreError, match="could not be upgraded"):
        Store(path.parent)
    assert (files.revision_of(path), execute(path, "SELECT * FROM runs")) == (before, rows)


def test_what_sudo_makes_in_the_data_folder_belongs_to_the_daemons_user(tmp_path, migrations, need):
    need(os.geteuid() == 0, "only root can make files in another user's folder")
    (data := tmp_path / "data").mkdir()
    os.chown(data, 4242, 4243)
    Store(data).close()
    add_migration(migrations, "    pass")
    Store(data).close()
    files.restore(next(data.glob("backups/*")), data)
    made = [path for path in data.iterdir() if not path.name.startswith("before-restore")]
    assert {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(4242, 4243)}
