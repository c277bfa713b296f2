import numpy as np

from enose_daemon.drift import DriftClassifier
from enose_daemon.drift.caching import KEPT_MASKS


def test_a_masked_run_gets_the_same_answer_whatever_the_model_was_asked_before():
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = random.uniform(1, 2, (3, 12))[y] * random.lognormal(0, 0.02, (90, 12))
    masks = random.random((2 * KEPT_MASKS, 1, 12)) < 0.2
    model = DriftClassifier(3).fit(x, y)
    changes = (lambda: model.calibrate(1.1 * x[y == 0][:4], 0), lambda: model.confirm(1.1 * x[:3], y[:3]))
    for change in (*changes, lambda: model.observe(1.1 * x[:20])):
        for mask in (masks[0], *masks, masks[0]):
            run, fresh = np.ma.MaskedArray(1.1 * x[1:2], mask), DriftClassifier.from_bytes(model.to_bytes())
            np.testing.assert_allclose(model.predict_proba(run), fresh.predict_proba(run))
            np.testing.assert_allclose(model.novelty(run), fresh.novelty(run))
        change()
