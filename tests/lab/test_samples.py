"""Sample ids, lots, declared classes and replicates."""

from datetime import date, timedelta

from support.labs import refused

from enose_daemon.simulator import UNTAUGHT


def test_a_lot_that_is_declared_as_one_thing_and_smells_of_another_fails(trained):
    events = trained.client.events("prediction", "status")
    next(events)
    for smell, verdict in (("liquor", "pass"), ("wine", "fail"), (UNTAUGHT, None)):
        run = trained.measure(smell, sample_id="007", lot="L1", expected="liquor")
        result = trained.client.predict()
        assert (result["verdict"], result["sample_id"], result["lot"]) == (verdict, "007", "L1")
        assert (result["expected"], trained.client.run(run["id"])["verdict"]) == ("liquor", verdict)
        assert next(data for topic, data in events if topic == "prediction") == result
    assert trained.client.predict(trained.measure("wine")["id"])["verdict"] is None
    assert "liquor" in refused(trained, 422, "unknown-label", "POST", "/runs", json={"expected": "cola"})


def test_results_are_listed_by_exact_lot_sample_date_and_since_an_id(trained):
    for sample_id, lot in (("S1", "L1"), ("S10", "L10"), ("S1", "L1"), ("S%", "L1")):
        trained.measure("liquor", sample_id=sample_id, lot=lot)
    trained.client.rescore(64)

    def found(**query):
        return [result["run_id"] for result in trained.get("/results", **query)["items"]]

    assert (found(lot="L1"), found(sample_id="S1"), found(sample_id="S%")) == ([67, 66, 64], [66, 64], [67])
    assert (found(since=2), found(since=4), found(since=4, rescored=True)) == ([66, 67], [], [64])
    assert trained.get("/results", since=0, limit=3)["next"] == 3
    assert [result["run_id"] for result in trained.client.results(assay="default")] == [64, 65, 66, 67]
    days = [date.today() - timedelta(days=back) for back in (0, 1)]
    assert (sum(len(found(date=str(day))) for day in days), found(date="2001-01-01")) == (4, [])
    assert (len(found(start="2001-01-01T00:00:00Z")), found(end="2001-01-01T00:00:00")) == (4, [])
    refused(trained, 422, "invalid-request", "GET", "/results?start=0001-01-01T00:00:00")


def test_replicates_give_one_result_and_a_disagreement_gives_no_verdict(trained):
    for sample_id, smell in (("A", "liquor"), ("B", "liquor"), ("A", "liquor"), ("B", "wine")):
        last = trained.measure(smell, sample_id=sample_id, lot="L1", expected="liquor")
    first, second = trained.client.samples(lot="L1")
    assert (first["sample_id"], first["verdict"], len(first["replicates"])) == ("A", "pass", 2)
    assert (second["status"], second["verdict"], "disagree" in second["reason"]) == ("uncertain", None, True)
    trained.client.correct(last["id"], excluded=True)
    (second,) = trained.client.samples(sample_id="B")
    assert (second["verdict"], second["excluded_run_ids"]) == ("pass", [last["id"]])
    refused(trained, 422, "invalid-request", "GET", "/samples")


def test_a_corrected_lot_moves_the_run_and_leaves_its_issued_result(trained):
    run_id = trained.measure("liquor", sample_id="A", lot="L1")["id"]
    issued = trained.client.predict()
    trained.client.correct(run_id, lot="L2")
    assert trained.client.predict() == issued
    assert (trained.client.samples(lot="L1"), trained.client.samples(lot="L2")[0]["replicates"]) == ([], [issued])
