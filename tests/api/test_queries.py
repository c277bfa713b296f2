"""A query that a route would only half read is refused."""

import re

import pytest
from support.labs import contents, refused


@pytest.mark.parametrize("name", ["run_id", "Run", "RUN", "runs", "run[]", "run "])
def test_a_misspelt_run_does_not_get_the_latest_runs_answer(trained, name):
    first, _ = trained.measure("beer"), trained.measure("wine")
    detail = refused(trained, 422, "invalid-request", "GET", "/predict", params={name: first["id"]})
    assert f"`{name}`. The nearest is `run`" in detail
    assert trained.get("/predict", run=first["id"])["label"] == "beer"


def test_every_operation_refuses_an_unknown_parameter_and_a_repeated_single_one(untrained):
    before, repeated = contents(untrained), []
    for template, operations in untrained.get("/openapi.json")["paths"].items():
        path = re.sub(r"\{\w+\}", "1", template)
        for method, operation in operations.items():
            response = untrained.http.request(method, f"{path}?nonsense")
            assert (response.status_code, "`nonsense`" in response.text) == (422, True), (method, path)
            for parameter in operation.get("parameters", []):
                if parameter["in"] == "query" and "array" not in str(parameter["schema"].get("anyOf", "")):
                    name = parameter["name"]
                    response = untrained.http.request(method, f"{path}?{name}=1&{name}=1")
                    assert (response.status_code, f"`{name}` 2 times" in response.text) == (422, True), (path, name)
                    repeated.append((template, name))
    assert {("/predict", "run"), ("/runs", "limit"), ("/imports", "dry_run")} <= set(repeated)
    assert contents(untrained) == before


def test_a_list_may_repeat_and_the_consoles_pages_take_any_query(boardless):
    assert next(boardless.client.events("run", "status"))[0] == "status"
    for path in ("/?from=mail", "/docs?from=mail", "/static/base.css?v=2", "/health?", "/health?&"):
        assert boardless.http.get(path).status_code == 200
