import numpy as np
import pytest


class Array:
    """Simulated features: 8 sensors of 3 columns, which respond to the square root of the amount."""

    sensors, per_sensor = 8, 3

    def __init__(self):
        fixed, self.random = np.random.default_rng(1), np.random.default_rng(2)
        self.smells = {name: fixed.lognormal(0, 0.8, self.sensors) for name in ("wine", "tea", "vinegar")}
        self.gain_drift = fixed.normal(0, 1, self.sensors)

    def runs(self, amounts, smell="wine", vinegar=0.0, drift=0.0):
        """A run for each amount, or so many runs at an amount of 100."""
        amounts = np.full(amounts, 100.0) if isinstance(amounts, int) else np.asarray(amounts, float)
        pattern = ((1 - vinegar) * self.smells[smell] + vinegar * self.smells["vinegar"]) * np.exp(
            drift * self.gain_drift
        )
        dose = np.sqrt(amounts * self.random.lognormal(0, 0.04, len(amounts)))
        sensors = dose[:, None] * pattern * self.random.lognormal(0, 0.01, (len(amounts), self.sensors))
        columns = (sensors[:, :, None] * [1, 0.3, 20]).reshape(len(amounts), -1)
        return columns * self.random.lognormal(0, 0.01, columns.shape) + self.random.normal(0, 1e-3, columns.shape)

    def without(self, x, sensors=(), columns=()):
        sensor, column = np.divmod(np.arange(x.shape[1]), self.per_sensor)
        return np.ma.array(x, mask=np.broadcast_to(np.isin(sensor, sensors) | np.isin(column, columns), x.shape))


@pytest.fixture
def array():
    return Array()
