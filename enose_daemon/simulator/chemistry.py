"""Made-up chemistry: what is in each smell, and what each sensor responds to. Only the sensors' names are real."""

from binascii import crc32

import numpy as np

from firmware_protocol import MAX_SENSORS, Sensor

FULL_SCALE = 65535.0
MODEL = "SIM-32"
# The shares of the original solution in Liu et al.'s one-class drift compensation paper.
STRENGTHS = (0.14, 0.25, 1.0)
EMPTY = "empty"
UNTAUGHT = "vinegar"

# Ethanol, esters, aldehydes, terpenes, amines and sulphides, aromatics, acids, water.
SMELLS = {
    "beer": (1.6, 0.9, 0.2, 0.7, 0.5, 0.1, 0.2, 0.5),
    "liquor": (5.0, 2.0, 0.7, 0.0, 0.1, 0.1, 0.5, 0.4),
    "wine": (2.8, 1.5, 0.3, 0.3, 0.3, 0.6, 0.6, 0.5),
    "pu'erh tea": (0.1, 0.2, 0.4, 0.3, 0.5, 0.8, 0.1, 0.5),
    "oolong tea": (0.1, 0.6, 0.4, 0.8, 0.2, 0.4, 0.0, 0.5),
    "green tea": (0.1, 0.2, 0.8, 0.4, 0.4, 0.1, 0.0, 0.5),
    "black tea": (0.1, 0.5, 0.9, 0.6, 0.1, 0.5, 0.2, 0.5),
    UNTAUGHT: (0.2, 0.4, 0.1, 0.0, 0.0, 0.0, 4.0, 0.5),
    EMPTY: (0.0,) * 8,
}
BEVERAGES = tuple(smell for smell in SMELLS if smell not in (UNTAUGHT, EMPTY))
COMPOUNDS = len(SMELLS[EMPTY])

# Table 2 of that paper: 28 metal oxide sensors, three electrochemical cells and a solid electrolyte.
_METAL_OXIDE = (
    *("TGS800", "TGS813", "TGS816", "TGS822", "TGS2600", "TGS2602", "TGS2610", "TGS2612", "TGS2620", "TGS2201A"),
    *("TGS2201B", "GSBT11", "MQ-2", "MQ-3B", "MQ-4", "MQ-6", "MQ-7B", "MQ131", "MQ135", "MQ136", "MP-3B", "MP-4"),
    *("MP-5", "MP-135", "MP-901", "WSP2110", "WSP5110", "SP3-AQ2-01"),
)
_SIGNAL = ("ME2-CO", "ME2-CH2O", "ME2-O2", "TGS4161")
_FOR_ETHANOL = ("TGS822", "TGS2620", "MQ-3B", "MP-3B", "MP-901")

CONDITIONS = (
    Sensor("temperature", "condition", "°C"),
    Sensor("humidity", "condition", "%RH"),
    Sensor("pressure", "condition", "hPa"),
)


def array(model: str, count: int) -> tuple[Sensor, ...]:
    """The paper's sensors, repeated past 32. Any other model has sensors of its own, which respond differently."""
    if not 1 <= count <= MAX_SENSORS:
        raise ValueError(f"a board has 1 to {MAX_SENSORS} sensors, not {count}")
    if model != MODEL:
        return tuple(Sensor(f"{model}-{index + 1:02}", "resistive", "count", FULL_SCALE) for index in range(count))
    names = _METAL_OXIDE + _SIGNAL
    sensors = []
    for index in range(count):
        copy, name = index // len(names), names[index % len(names)]
        numbered = f"{name}.{copy + 1}" if copy else name
        sensors.append(Sensor(numbered, "signal" if name in _SIGNAL else "resistive", "count", FULL_SCALE))
    return tuple(sensors)


def sensitivity(sensor: Sensor) -> list[float]:
    """To each compound. It goes by the sensor's name, so that two boards of one model smell alike."""
    weights = 0.3 * np.random.default_rng(crc32(sensor.name.encode())).lognormal(-0.5, 1.0, COMPOUNDS)
    weights[0] += sensor.name.startswith(_FOR_ETHANOL)
    return [float(weight) for weight in weights]
