"""Simulated recordings of any shape, with the truth about each."""

from dataclasses import dataclass

import numpy as np

RISES = {
    "exponential": lambda share, pace: np.expm1(-share / pace) / np.expm1(-1 / pace),
    "linear": lambda share, pace: share,
    "delayed": lambda share, pace: (np.expm1(-share / pace) / np.expm1(-1 / pace)) ** 2,
}


@dataclass
class Generated:
    readings: np.ndarray
    start: int
    stop: int
    change: np.ndarray  # each sensor's true relative change at the end of the test


def generate(random):
    """Rises and falls with time constants from 2 % to 200 % of the test, of either sign, with noise and drift."""
    test = int(np.exp(random.uniform(np.log(20), np.log(400))))
    # Without a baseline, the first row is the last of clean air.
    start = 1 if random.random() < 0.25 else max(5, int(test * random.uniform(0.15, 1.5)))
    clean = 0 if random.random() < 0.15 else int(test * random.uniform(0.5, 3))
    sensors, row = random.integers(2, 9), np.arange(start + test + clean)[:, None]
    rise, fall = np.exp(random.uniform(np.log(0.02), np.log(2), (2, 1))) * random.uniform(0.7, 1.4, (2, sensors))
    shape = RISES[random.choice(list(RISES))]
    response = shape(np.clip((row - start + 1) / test, 0, 1), rise)
    response = response * np.exp(-np.clip(row - start - test + 1, 0, None) / test / fall)
    change = random.uniform(0.08, 0.7, sensors) * np.where(random.random(sensors) < random.choice([0, 0.5, 1]), 1, -1)
    drift = random.normal(0, 0.005, sensors) * row / len(row)
    noise = random.normal(0, np.exp(random.uniform(np.log(0.0005), np.log(0.01))), response.shape)
    readings = np.exp(random.uniform(np.log(200), np.log(50_000), sensors)) * (1 + change * response + drift + noise)
    return Generated(readings.round(random.choice([0, 2])), start, start + test, change)
