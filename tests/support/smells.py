"""Simulated features: classes with their own pattern, a dose that varies, and sensors whose gain drifts."""

import numpy as np

CLASSES = np.array(["beer", "tea", "wine"])


def smells(each, seed=0, drift=0.0, sensors=8):
    """`each` runs of every class, interleaved."""
    array, rng = np.random.default_rng(1), np.random.default_rng(seed)
    patterns, gains = array.normal(0, 0.4, (len(CLASSES), sensors)), array.normal(0, 1, sensors)
    y = np.tile(np.arange(len(CLASSES)), each)
    noise = rng.normal(0, 0.1, (len(y), 1)) + rng.normal(0, 0.05, (len(y), sensors))
    return np.exp(patterns[y] + drift * gains + noise), CLASSES[y]
