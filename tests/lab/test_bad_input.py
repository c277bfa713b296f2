import pytest
from support.labs import refused


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/predict", None),
        ("POST", "/predict", {"features": [0.1]}),
        ("POST", "/calibrate", None),
        ("POST", "/calibrate", {"collect": 2}),
        ("POST", "/array", {"like_for_like": True}),
    ],
)
def test_nothing_is_predicted_or_calibrated_before_training(untrained, method, path, body):
    untrained.measure("beer")
    assert "POST /train" in refused(untrained, 409, "not-trained", method, path, json=body)


def test_training_needs_two_classes(untrained):
    refused(untrained, 409, "too-few-classes", "POST", "/train", json={"reference": "beer"})
    untrained.measure("beer", "training")
    assert "beer" in refused(untrained, 409, "too-few-classes", "POST", "/train", json={"reference": "beer"})


def test_no_run_starts_without_a_board(boardless):
    refused(boardless, 409, "not-connected", "POST", "/runs", json={})


def test_bad_requests_name_their_cause_and_change_nothing(trained):
    sample = trained.measure("beer")["id"]
    cases = [
        (422, "unknown-label", "POST", "/train", {"reference": "cola"}, "cola"),
        (422, "invalid-request", "POST", "/train", {"method": "magic"}, "odcm"),
        (422, "unknown-label", "POST", "/runs", {"purpose": "reference", "label": "cola"}, "beer"),
        (422, "unknown-label", "POST", "/calibrate", {"collect": 1, "label": "cola"}, "beer"),
        (422, "unknown-label", "POST", f"/questions/{sample}", {"label": "Beer"}, "beer"),
        (422, "label-needed", "POST", "/runs", {"purpose": "training"}, "label"),
        (422, "label-needed", "PATCH", "/runs/1", {"label": None}, "exclude"),
        (422, "invalid-request", "POST", "/runs", {"purpose": "taste"}, "purpose"),
        (422, "invalid-request", "POST", "/runs", {"lable": "beer"}, "lable"),
        (422, "wrong-features", "POST", "/predict", {"features": [0.1] * 31}, "32 features"),
        (422, "not-a-reference", "POST", "/calibrate", {"runs": [1]}, "run 1"),
        (422, "wrong-mapping", "POST", "/array", {"origin": [0, 1]}, "32 sensors"),
        (422, "wrong-mapping", "POST", "/array", {"replaced": ["nose"]}, "nose"),
        (422, "invalid-request", "POST", "/array", {"origin": [0] * 32}, "sensor"),
        (422, "invalid-request", "POST", "/array", {"origin": list(range(1, 33))}, "32"),
        (404, "unknown-run", "POST", "/questions/999", {"label": "beer"}, "999"),
        (404, "unknown-run", "GET", "/predict?run=999", None, "999"),
        (404, "unknown-model", "POST", "/models/9/activate", None, "9"),
        (404, "not-found", "GET", "/nothing", None, "/docs"),
        (409, "no-reference-runs", "POST", "/calibrate", None, "collect"),
    ]
    for status, code, method, path, body, cause in cases:
        assert cause in refused(trained, status, code, method, path, json=body)


def test_what_is_not_a_finite_number_is_refused(trained):
    for value in ("NaN", "Infinity", "-Infinity", "1e999", '"0.1"', "true"):
        body = f'{{"features": [{value}{", 0.1" * 31}]}}'
        assert "features.0" in refused(trained, 422, "invalid-request", "POST", "/predict", content=body)


@pytest.mark.parametrize("value", [1e99, -1e99, None])
def test_absurd_features_get_no_confident_answer(trained, value):
    assert trained.client.predict_features([value] * 32)["status"] != "ok"
