"""What goes wrong between the board and the Pi, as the daemon's callers see it."""

import os
import shutil
import signal
import threading
from contextlib import suppress

import numpy as np
import pytest
import serial
from support.daemon import TEA, bench, in_process
from support.labs import hold, refused, release
from support.rig import wait_until

from enose_daemon import config
from enose_daemon.features import extract
from enose_daemon.simulator import Simulator, Synthetic


def trouble(client, words):
    return wait_until(lambda: words in (instrument := client.health()["instrument"]) and instrument)


def is_whole(served, run):
    return run["state"] == "done" and len(served.get(f"/runs/{run['id']}/curves")["seconds"]) == 960


def test_a_board_that_ignores_its_first_three_seconds_is_greeted_until_it_answers(tmp_path):
    with Simulator(tmp_path / "board", Synthetic()) as board:
        board.reboot(delay=3)
        with in_process(tmp_path / "data", board.link) as served:
            assert served.ready().client.measure()["state"] == "done"


@pytest.mark.parametrize("seconds", [30, 200])
@pytest.mark.parametrize(("fault", "cause"), [("reboot", "rebooted"), ("replug", "unplugged")])
def test_a_reboot_or_an_unplugging_fails_that_run_alone(trained, fault, cause, seconds):
    trained.measure("beer")
    trained.simulator.at(seconds, getattr(trained.simulator, fault))
    run = trained.measure("wine")
    assert (run["state"], run["features"]) == ("failed", None)
    assert cause in run["failure"]
    trained.ready()
    assert cause in refused(trained, 409, "run-failed", "GET", "/predict")
    assert is_whole(trained, trained.measure("wine"))
    assert trained.client.predict()["label"] == "wine"


@pytest.mark.parametrize("fault", ["reboot", "replug"])
def test_losing_the_board_while_it_cleans_keeps_the_answer(trained, fault):
    trained.simulator.at(500, getattr(trained.simulator, fault))
    run = trained.measure("wine")
    assert trained.ready().client.predict()["run_id"] == run["id"]


@pytest.mark.parametrize("noise", ["stray_bytes", "flood", "modem_chatter"])
def test_noise_between_runs_is_counted_and_dropped(trained, noise):
    getattr(trained.simulator, noise)()
    trained.simulator.send(b"\n")
    wait_until(lambda: trained.get("/status")["dropped_lines"])
    assert is_whole(trained, trained.measure("beer"))


@pytest.mark.parametrize("fault", ["tear_lines", "corrupt_lines", "drop_lines"])
def test_no_damaged_frame_is_stored_and_the_gap_is_flagged(trained, fault):
    trained.simulator.at(200, lambda: getattr(trained.simulator, fault)(5))
    run = trained.measure("beer")
    curves, twin = trained.get(f"/runs/{run['id']}/curves"), Synthetic()
    twin.present("beer", 0.25)
    sent = twin.record().readings.tolist()
    assert len(curves["seconds"]) == 955
    assert [list(row) for row in zip(*curves["readings"], strict=True)] == [sent[int(t)] for t in curves["seconds"]]
    assert {"flag": "gaps", "sensor": None} in run["flags"]
    assert trained.get("/status")["lost_frames"] == 5


def test_a_port_that_is_missing_at_the_start_is_explained_and_then_followed_to_a_new_device(tmp_path):
    with in_process(tmp_path / "data", link := tmp_path / "board") as served:
        trouble(served.client, "is missing: plug the board in")
        assert "is missing" in refused(served, 409, "not-connected", "POST", "/runs")
        with Simulator(link, Synthetic()) as board:
            served.ready()
            before = link.readlink()
            # Held open, its name cannot be given out again: ttyACM0 comes back as ttyACM1.
            with os.fdopen(os.open(before, os.O_RDONLY | os.O_NOCTTY), "rb", buffering=0):
                board.unplug()
                trouble(served.client, "is missing")
                board.replug()
            assert link.readlink() != before
            assert served.ready().client.measure()["state"] == "done"


def test_frames_that_a_second_reader_steals_are_noticed(trained):
    stolen = threading.Event()

    def steal(topic, frames):
        # On the daemon's own reading thread, so that the thief wins the race for the next lines.
        if stolen.is_set() or frames.seconds[-1] < 19:
            return
        thief, lines = os.open(trained.simulator.link, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK), 0
        while lines < 3:
            with suppress(BlockingIOError):
                lines += sum(len(line) > 100 for line in os.read(thief, 4096).splitlines())
        os.close(thief)
        stolen.set()

    trained.simulator.at(20, lambda: setattr(trained.simulator, "speed", 20))
    with trained.station.events.listening(steal, "frames"):
        run = trained.client.start()
        assert stolen.wait(60)
    release(trained)
    assert {"flag": "gaps", "sensor": None} in trained.client.run(run["id"])["flags"]


def test_a_second_daemon_is_kept_off_the_port_and_the_first_measures_on(trained, tmp_path):
    hold(trained, 200)
    run = trained.client.start()
    with in_process(tmp_path / "second", trained.simulator.link) as second:
        trouble(second.client, "is busy: close the other daemon")
        release(trained)
    assert is_whole(trained, trained.client.run(run["id"]))


def test_a_port_that_modemmanager_holds_is_retried_with_a_hint(tmp_path):
    with (
        Simulator(tmp_path / "board", Synthetic()) as board,
        serial.Serial(str(board.link), exclusive=True) as modem_manager,
        in_process(tmp_path / "data", board.link) as served,
    ):
        modem_manager.write(b"AT\rAT+GCAP\r")
        assert "udev rule" in trouble(served.client, "ModemManager")
        modem_manager.close()
        assert served.ready().client.measure()["state"] == "done"


def test_a_forbidden_port_gets_a_hint_of_its_own(pi, need):
    if os.geteuid() == 0:
        need(shutil.which("setpriv"), "root opens any port, unless setpriv takes its capabilities")
        pi.launcher = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *pi.launcher]
    pi.simulator.link.chmod(0)
    pi.start()
    assert "usermod" in trouble(pi.client, "is forbidden")
    pi.simulator.link.chmod(0o600)
    pi.ready()


@pytest.mark.parametrize(("fault", "flag"), [("zero", "rail"), ("saturate", "rail"), ("nan", "dead")])
def test_an_unusable_reading_is_kept_and_flagged_and_the_other_sensors_answer(trained, fault, flag):
    getattr(trained.simulator, f"{fault}_sensor")(2)
    sensor, run = trained.simulator.source.board.sensors[2], trained.measure("liquor")
    assert run["flags"] == [{"flag": flag, "sensor": sensor.name}]
    assert [index for index, value in enumerate(run["features"]) if value is None] == [2]
    raw = {"zero": 0, "saturate": sensor.full_scale, "nan": None}[fault]
    assert set(trained.get(f"/runs/{run['id']}/curves")["readings"][2]) == {raw}
    answer = trained.client.predict()
    assert (answer["label"], answer["missing_sensors"]) == ("liquor", [sensor.name])


def test_nan_leaves_the_daemon_as_null_and_is_refused_on_its_way_in(trained):
    for index in range(32):
        trained.simulator.nan_sensor(index)
    run = trained.measure(TEA)
    for path in (f"/runs/{run['id']}", f"/runs/{run['id']}/curves", "/runs", "/predict", "/sensors", "/status"):
        trained.http.get(path).raise_for_status().json(parse_constant=pytest.fail)
    assert run["features"] == [None] * 32
    assert trained.client.predict()["status"] != "ok"
    for number in ("NaN", "Infinity", "-Infinity", "1e999"):
        refused(trained, 422, "invalid-request", "POST", "/predict", content=f'{{"features": [{number}]}}')
        refused(trained, 422, "invalid-request", "POST", "/calibrate", content=f'{{"collect": {number}}}')


@pytest.mark.parametrize("settles", [True, False])
def test_a_cold_sensor_is_named_and_no_label_is_confident_until_it_has_settled(trained, settles):
    trained.simulator.source.chill([4], settles)
    name = trained.measure("beer")["sensors"][4]
    answer = trained.client.predict()
    assert answer["status"] == "uncertain"
    assert f"Warming up: {name} " in answer["reason"]
    assert trained.get("/status")["warming_up"] == [name]
    for _ in range(4):
        trained.measure("beer")
    assert (trained.client.predict()["status"] == "ok") == settles
    assert trained.get("/status")["warming_up"] == [name] * (not settles)


def test_the_daemon_computes_with_the_configured_side_of_the_dividers(tmp_path):
    with bench(tmp_path, Synthetic(sensors=4), dividers={"side": "ground"}) as served:
        features = np.array(served.client.measure()["features"])
    # The same counts mean the inverse resistance on the other side.
    np.testing.assert_allclose(1 + features, 1 / (1 + extract(Synthetic(sensors=4).record()).values), rtol=1e-3)


@pytest.mark.parametrize("table", [{"supply": 0}, {"side": "top"}, {"sensors": {"a": {"suply": 5}}}])
def test_impossible_dividers_are_refused_by_name(tmp_path, table):
    with (
        pytest.raises(ValueError, match=r"wrong: (unknown key dividers\.|dividers)"),
        in_process(tmp_path, dividers=table),
    ):
        pass


def test_after_a_power_cut_in_mid_test_the_daemon_cleans_before_it_is_ready(pi):
    pi.start()
    pi.ready()
    pi.simulator.at(200, lambda: setattr(pi.simulator, "speed", 1))
    pi.client.start()
    wait_until(lambda: pi.simulator.speed and (pi.data / config.CLEANING_DUE).exists())
    pi.stop(signal.SIGKILL)
    pi.simulator.replug()
    pi.start()
    status = wait_until(lambda: (status := pi.client.status())["instrument"] == "connected" and status)
    assert (status["busy"], status["phase"]) == (True, "clean")
    pi.simulator.speed = None
    pi.ready()
    assert pi.client.measure()["state"] == "done"
