"""An array of gas sensors that respond, recover and age."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from enose_daemon.features import Floats, Recording
from enose_daemon.simulator.chemistry import (
    BEVERAGES,
    COMPOUNDS,
    CONDITIONS,
    FULL_SCALE,
    MODEL,
    SMELLS,
    STRENGTHS,
    array,
    sensitivity,
)
from enose_daemon.simulator.source import Plan, steady_plan
from firmware_protocol import MAX_SENSORS, Board, Durations, Phase

DEFAULT_DURATIONS = Durations()
MAX_RATE_HZ = 1000.0
# The response has a fast part (the surface) and a slow one (the chamber and tubing), each of first order.
SHARES = np.array([[0.85], [0.15]])
RISE_S = ((6.0, 20.0), (35.0, 60.0))
RECOVERY_S = ((12.0, 28.0), (45.0, 75.0))
# The baseline's 100 mL/min purges more slowly than the cleaning's 3 L/min.
SLOW_PURGE = 2.0
WARM_UP_S = 600.0
# Standard deviations, as shares: of each reading, and from run to run of the dose, each compound and each sensor.
NOISE, DOSE, RECIPE, REPEATABILITY = 0.002, 0.05, 0.04, 0.015
# For each month, in logarithms: the loss common to all sensors, and the spread of a sensor's own gain, of its gain
# for each compound (which makes the drift differ between classes) and of its baseline.
FADING, GAIN_DRIFT, SELECTIVITY_DRIFT, BASELINE_DRIFT = 0.10, 0.30, 0.05, 0.04
# In the order of CONDITIONS: the room in which nothing is moved, the limits, and the standard deviation of a reading.
USUAL_ROOM = (22.0, 45.0, 1013.0)
ROOM_LIMITS = ((-20, 60), (0, 100), (500, 1100))
CONDITION_NOISE = (0.03, 0.2, 0.05)
# For each point of relative humidity, in logarithms: the rise of a metal oxide's conductance in clean air, and the
# loss of its sensitivity as water takes up its surface. Each sensor has its own share of that, and a degree counts
# as a point.
HUMID_CONDUCTANCE, HUMID_SENSITIVITY = 0.008, -0.012


class Synthetic:
    """A sensor's conductance is G0·(1 + load), and the load tends to sensitivity·concentration^exponent.

    The same seed and the same calls give the same readings. By default the runs go through the beverages in turn.
    """

    def __init__(
        self, seed: int = 0, sensors: int = 32, rate_hz: float = 1, model: str = MODEL, conditions: bool = False
    ) -> None:
        """With `conditions`, three channels after the sensors give the temperature, the humidity and the pressure."""
        if seed < 0 or not 0 < rate_hz <= MAX_RATE_HZ:
            raise ValueError(f"the seed must not be negative, and the rate must be over 0 and at most {MAX_RATE_HZ:g}")
        gas = array(model, sensors)
        channels = gas + CONDITIONS if conditions else gas
        if len(channels) > MAX_SENSORS:
            raise ValueError(f"with conditions, a board has at most {MAX_SENSORS - len(CONDITIONS)} sensors")
        self.board = Board(model, channels, float(rate_hz), f"SIM{seed:04}")
        self.months = 0.0
        self._seed, self._runs = seed, 0
        self._random = random = np.random.default_rng(seed)
        self._signal = np.array([sensor.kind == "signal" for sensor in gas])
        self._sensitivity = np.array([sensitivity(sensor) for sensor in gas])
        self._sensitivity *= random.lognormal(0, 0.05, (sensors, 1))
        self._exponent = random.uniform(0.4, 0.55, sensors)
        self._resting = random.uniform(0.15, 0.5, sensors)
        rise = np.array([random.uniform(*limits, sensors) for limits in RISE_S])
        recovery = np.array([random.uniform(*limits, sensors) for limits in RECOVERY_S])
        self._time_constants = (SLOW_PURGE * recovery, rise, recovery)
        self._gain_drift = random.normal(-FADING, GAIN_DRIFT, (sensors, 1))
        self._gain_drift = self._gain_drift + random.normal(0, SELECTIVITY_DRIFT, (sensors, COMPOUNDS))
        self._baseline_drift = random.normal(0, BASELINE_DRIFT, sensors)
        self._load = np.zeros((2, sensors))
        self._target = np.zeros(sensors)
        self._cold = np.zeros(sensors)
        self._cold_at_start = np.zeros(sensors)
        # A stream of its own, so that the gas sensors read the same with and without conditions.
        self._room_random = np.random.default_rng([seed, 0, 1])
        self._humidity_share = self._room_random.uniform(0.2, 1.8, sensors) * ~self._signal
        self._room, self._reports_room = np.array(USUAL_ROOM), conditions
        self.present(BEVERAGES)

    def present(self, beverage: str | Sequence[str], strength: float | None = None) -> None:
        """What the next runs smell: one smell, or several in turn. With no strength, the three take turns."""
        smells = [beverage] if isinstance(beverage, str) else list(beverage)
        if not smells or not SMELLS.keys() >= set(smells):
            raise ValueError(f"cannot present {beverage!r}: choose from {', '.join(SMELLS)}")
        if strength is not None and not 0 < strength <= 1:
            raise ValueError(f"a strength is over 0 and at most 1, not {strength}")
        strengths = STRENGTHS if strength is None else (strength,)
        self._samples = cycle([(smell, share) for share in strengths for smell in smells])

    def age(self, months: float) -> None:
        """Lets this many more months pass."""
        if not 0 <= months <= 1200:
            raise ValueError(f"sensors age by 0 to 1200 months at a time, not {months}")
        self.months += months
        self.rest(months * 30 * 86400)

    def set_room(
        self, temperature: float | None = None, humidity: float | None = None, pressure: float | None = None
    ) -> None:
        """In °C, %RH and hPa. The sensors are moved whether or not the board reports the conditions."""
        room = self._room.copy()
        for index, value in enumerate((temperature, humidity, pressure)):
            (low, high), channel = ROOM_LIMITS[index], CONDITIONS[index]
            if value is not None:
                if not low <= value <= high:
                    raise ValueError(f"the {channel.name} is from {low} to {high} {channel.unit}, not {value}")
                room[index] = value
        self._room = room

    def chill(self, sensors: Sequence[int] | None = None, settles: bool = True) -> None:
        """Makes these sensors, or all, cold: their baselines slide for about a run, or in every run from now on."""
        cold = np.zeros_like(self._cold)
        if not set(sensors or ()) <= set(range(len(cold))):
            raise ValueError(f"the sensors are numbered from 0 to {len(cold) - 1}, not {sensors}")
        cold[slice(None) if sensors is None else list(sensors)] = 2.0
        self._cold, self._cold_at_start = cold, cold * (not settles)

    def record(self, durations: Durations = DEFAULT_DURATIONS) -> Recording:
        """The next run, with no pty."""
        plan = self.begin(durations)
        limits = np.searchsorted(plan.phases, range(len(Phase) + 1))
        readings = [self.read(phase, slice(limits[phase], limits[phase + 1])) for phase in Phase]
        return Recording(self.board.sensors, plan.seconds, plan.phases, np.vstack(readings))

    def begin(self, durations: Durations) -> Plan:
        plan = steady_plan("", durations, self.board.rate_hz)
        smell, strength = next(self._samples)
        self._runs += 1
        self._random = random = np.random.default_rng([self._seed, self._runs])
        vapour = np.array(SMELLS[smell]) * random.lognormal(0, RECIPE, COMPOUNDS)
        dose = (strength * random.lognormal(0, DOSE)) ** self._exponent
        aged = self._sensitivity * np.exp(self._gain_drift * self._wear)
        self._target = aged @ vapour * dose * random.lognormal(0, REPEATABILITY, len(dose))
        self._target *= np.exp(HUMID_SENSITIVITY * self._dampness)
        self._cold = np.maximum(self._cold, self._cold_at_start)
        return plan._replace(smell=f"{smell} at {strength:.0%}")

    def begin_cleaning(self, seconds: float) -> Plan:
        self._target = np.zeros_like(self._target)
        return steady_plan("", Durations(0, 0, seconds), self.board.rate_hz)

    def read(self, phase: Phase, rows: slice) -> Floats:
        elapsed = np.arange(rows.stop - rows.start + 1)[:, None] / self.board.rate_hz
        target = SHARES * self._target * (phase == Phase.TEST)
        load = target + (self._load - target) * np.exp(-elapsed[:, None] / self._time_constants[phase])
        cold = self._cold * np.exp(-elapsed / WARM_UP_S)
        self._load, self._cold = load[-1], cold[-1]
        total = load[:-1, 0] + load[:-1, 1]
        resting = self._resting * np.exp(
            self._baseline_drift * self._wear + cold[:-1] + HUMID_CONDUCTANCE * self._dampness
        )
        noise = 1 + NOISE * self._random.standard_normal(total.shape)
        conductance = resting * (1 + total) * noise
        cell = 0.2 * resting * noise + 0.3 * total / (4 + total)
        shares = np.where(self._signal, np.minimum(cell, 1), conductance / (1 + conductance))
        counts = np.asarray(np.rint(FULL_SCALE * shares))
        if not self._reports_room:
            return counts
        room = self._room_random.normal(self._room, CONDITION_NOISE, (len(counts), len(CONDITIONS)))
        return np.hstack([counts, np.round(room, 2)])

    def rest(self, seconds: float) -> None:
        self._load = self._load * np.exp(-seconds / self._time_constants[Phase.BASELINE])
        self._cold = self._cold * np.exp(-seconds / WARM_UP_S)

    @property
    def _dampness(self) -> Floats:
        """For each sensor, how many points of humidity it feels above the usual room's."""
        temperature, humidity, _ = self._room - USUAL_ROOM
        return np.asarray((temperature + humidity) * self._humidity_share)

    @property
    def _wear(self) -> float:
        """Equal to the age in months at first. Ageing slows down, or old sensors would all sit at a rail."""
        return float(6 * np.log1p(self.months / 6))
