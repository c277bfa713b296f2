"""The daily check, on the simulator."""

import pytest
from sqlalchemy import delete, update
from support.daemon import TEA, bench
from support.labs import dilutions, refused, standard, state

from enose_daemon.simulator import EMPTY
from enose_daemon.store.tables import Check, Model


def check(served, smell=TEA, strength=0.25, **more):
    served.simulator.source.present(smell, strength)
    return served.client.check(**more)


def calibrate(served, smell=TEA, **more):
    served.client.wait_until_free()
    served.simulator.source.present(smell, 0.25)
    served.client.calibrate(4, **more)
    served.client.wait_until_free()
    assert served.get("/status")["collection"]["state"] == "calibrated"


def result(served, smell=TEA, **more):
    return served.client.predict(served.measure(smell, **more)["id"])


def held_back(served, smell=TEA, **more):
    found = result(served, smell, **more)
    return (found["status"], found["verdict"]) == ("uncertain", None) and "The check in run" in found["reason"]


def test_checks_pass_without_drift_fail_with_it_and_make_a_control_chart(trained):
    before = state(trained)
    fresh = [check(trained, operator="day shift") for _ in range(8)]
    assert [each["verdict"] for each in fresh] == ["pass"] * 8
    assert len({each["limit"] for each in fresh}) == 1
    refused(trained.ready(), 409, "no-reference-runs", "POST", "/calibrate")
    trained.simulator.source.age(1)
    failed = check(trained)
    assert (failed["verdict"], len(failed["moved"])) == ("fail", 32)
    assert failed["deviating_sensors"]
    assert state(trained) == before
    calibrate(trained)
    calibrated = [check(trained) for _ in range(8)]
    assert [each["verdict"] for each in calibrated] == ["pass"] * 8
    trained.simulator.source.age(1)
    again = check(trained)
    assert again["verdict"] == "fail"
    assert trained.get("/checks")["items"][::-1] == [*fresh, failed, *calibrated, again]
    assert trained.get("/checks", limit=1)["next"] == again["run_id"]


def test_after_a_failed_check_nothing_but_a_new_calibration_gives_ok(trained_folder):
    with bench(trained_folder) as served:
        stale = served.measure(TEA, "reference")["id"]
        assert result(served)["status"] == "ok"
        # The sensors have not moved, so each result below would be ok but for the check.
        failed = check(served, "wine")["run_id"]
        assert held_back(served)
        assert served.client.predict()["next_step"]["action"] == "calibrate"
    with bench(trained_folder) as served:
        assert served.get("/status")["failed_check"] == failed
        assert held_back(served)
        assert check(served)["verdict"] == "pass"
        served.client.correct(failed, excluded=True)
        served.client.correct(1, excluded=True)
        state(served)
        assert served.get("/status")["model"]["kind"] == "rebuild"
        assert held_back(served)
        served.measure("beer", "training")
        served.client.train()
        assert held_back(served)
        refused(served, 409, "no-reference-runs", "POST", "/calibrate")
        served.client.calibrate(runs=[stale], force=True)
        assert held_back(served)
        calibrate(served)
        assert (result(served)["status"], served.get("/status")["failed_check"]) == ("ok", None)
        served.client.call("POST", "/models/1/activate")
        assert held_back(served)


def test_excluding_the_runs_of_the_calibration_brings_the_failed_check_back(trained):
    check(trained, "wine")
    run_id = trained.measure(TEA, "reference")["id"]
    trained.client.calibrate()
    assert not held_back(trained)
    trained.client.correct(run_id, excluded=True)
    state(trained)
    assert held_back(trained)


def test_a_failed_check_holds_back_other_assays_until_their_own_check_or_calibration(trained):
    standard(trained)
    assert check(trained, "beer")["verdict"] == "fail"
    assert held_back(trained, "beer", assay="house wine")
    assert check(trained, "wine", assay="house wine")["verdict"] == "pass"
    assert result(trained, "beer", assay="house wine")["verdict"] == "fail"
    assert held_back(trained)
    trained.simulator.source.age(1)
    assert check(trained, "wine", assay="house wine")["verdict"] == "fail"
    assert held_back(trained, "wine", assay="house wine")
    calibrate(trained, "wine", assay="house wine")
    assert result(trained, "wine", assay="house wine")["verdict"] == "pass"


def test_a_quantity_assay_is_checked_with_a_standard_of_known_amount(untrained):
    dilutions(untrained)
    for amount in (None, 500):
        refused(untrained, 422, "amount-needed", "POST", "/checks", json={"assay": "strength", "amount": amount})
    sound = [check(untrained, "liquor", amount / 100, assay="strength", amount=amount) for amount in (10, 30, 50, 80)]
    assert [each["verdict"] for each in sound] == ["pass"] * 4
    assert sound[1]["found"] == pytest.approx(30, rel=0.2)
    untrained.simulator.source.age(1)
    assert check(untrained, "liquor", 0.3, assay="strength", amount=30)["verdict"] == "fail"
    assert held_back(untrained, "liquor", assay="strength")


def test_the_check_follows_a_change_of_reference(trained):
    calibrate(trained, "beer", label="beer", make_reference=True)
    found = check(trained, "beer")
    assert (found["label"], found["verdict"]) == ("beer", "pass")


def test_an_empty_vial_gives_no_verdict_and_comes_up_again(trained):
    worklist = trained.client.create_worklist([{"purpose": "check"}])["id"]
    trained.simulator.source.present(EMPTY)
    trained.client.wait_for(trained.client.start_row(worklist, 1))
    status = trained.ready().get("/status")
    assert (status["last_check"]["verdict"], status["failed_check"]) == (None, None)
    assert "no response" in status["worklist"]["next"]["remark"]


def test_a_check_with_no_limits_is_refused_before_it_is_measured(untrained):
    refused(untrained, 409, "not-trained", "POST", "/checks")
    for smell in ("beer", TEA) * 2:
        untrained.measure(smell, "training")
    untrained.client.train()
    refused(untrained, 409, "no-reference", "POST", "/checks")
    untrained.client.train(TEA)
    assert "3 or more runs" in refused(untrained, 409, "no-check-limits", "POST", "/checks")
    refused(untrained, 404, "unknown-check", "GET", "/checks/1")
    calibrate(untrained)
    assert check(untrained)["verdict"] == "pass"


def test_a_check_whose_verdict_a_power_cut_prevented_is_judged_at_the_next_start(trained_folder):
    with bench(trained_folder) as served:
        check(served, "wine")
        with served.ready().station.store.write() as session:
            session.execute(delete(Check))
            session.execute(update(Model).values(failed_check=None))
    with bench(trained_folder) as served:
        assert held_back(served)
