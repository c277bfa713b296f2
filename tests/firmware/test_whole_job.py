"""The whole job, with no stand-in but the emulator: the sketch behind the stock bootloader, and `enose serve`.

The daemon has no configuration file, so each run is the default cycle of 16 minutes on the board's clock. The sensors'
voltages are made up.
"""

import numpy as np
import pytest
from support.daemon import as_process

RANDOM = np.random.default_rng(0)
CLEAN_AIR = RANDOM.uniform(0.2, 0.4, 32)
SMELLS = {"tea": RANDOM.uniform(0.3, 1.5, 32), "beer": RANDOM.uniform(0.3, 1.5, 32)}
AGED_GAIN = RANDOM.lognormal(-0.3, 0.2, 32)


def millivolts(conductance):
    """Across the load resistor, for a conductance in units of the load's."""
    return 5000 * conductance / (1 + conductance)


@pytest.mark.timeout(1500)
def test_a_lab_trains_calibrates_and_predicts_with_a_stock_mega(mega, tmp_path):
    random = np.random.default_rng(1)

    def present(smell, gain=1.0):
        response = SMELLS[smell] * gain * random.lognormal(0, 0.03) * random.lognormal(0, 0.02, 32)
        board.set_sensors(millivolts(CLEAN_AIR), millivolts(CLEAN_AIR * (1 + response)), time_constant_ms=15_000)

    def post(path, **body):
        response = daemon.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def measure(smell, gain=1.0, **request):
        daemon.ready()
        present(smell, gain)
        run = daemon.get(f"/runs/{post('/runs', **request)['id']}", wait=110)
        assert (run["failure"], run["state"], run["flags"]) == (None, "done", [])
        return run

    with mega(None) as board, as_process(tmp_path / "data", board.link) as daemon:
        for smell in 2 * list(SMELLS):
            measure(smell, purpose="training", label=smell)
        trained = post("/train", reference="tea")["model_id"]
        for _ in range(2):
            measure("tea", AGED_GAIN, purpose="reference", label="tea")
        calibrated = post("/calibrate")["model_id"]
        run = measure("beer", AGED_GAIN, purpose="sample")
        result = daemon.get("/predict")
        assert len(daemon.get("/runs/1/curves")["seconds"]) == 960
    assert calibrated != trained
    assert (result["run_id"], result["model_id"], result["label"]) == (run["id"], calibrated, "beer")
