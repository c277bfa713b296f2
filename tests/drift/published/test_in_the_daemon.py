import pytest
from support.daemon import TEA, bench, in_process

from enose_daemon.drift.published import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_the_daemon_trains_calibrates_and_answers_with_it_and_answers_the_same_after_a_restart(tmp_path, method):
    with bench(tmp_path) as lab:
        lab.train(["beer", "liquor", TEA], repeats=1)
        lab.http.post("/train", json={"reference": TEA, "method": method}).raise_for_status()
        for _ in range(3):
            lab.measure(TEA, "reference")
        lab.http.post("/calibrate").raise_for_status()
        features = lab.measure("liquor")["features"]
        before = lab.http.post("/predict", json={"features": features}).raise_for_status().json()
    with in_process(tmp_path / "data") as lab:
        after = lab.http.post("/predict", json={"features": features}).raise_for_status().json()
        assert lab.get(f"/models/{after['model_id']}")["method"] == method
    assert before["label"] == "liquor"
    assert after["candidates"] == before["candidates"]
