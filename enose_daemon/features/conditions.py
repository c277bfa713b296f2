"""Whether a run was measured in other conditions than the training runs were."""

from collections.abc import Sequence

import numpy as np

from enose_daemon.features.recording import Floats
from enose_daemon.lines import condition_of
from firmware_protocol import Sensor

# A run may lie outside the training runs' range by this share of that range, or by the margin of its quantity:
RANGE_SHARE = 0.25
DEGREES_C, PERCENT_RH, GRAMS_PER_M3 = 5.0, 15.0, 3.0
# and as shares of the level, for a pressure (more than the weather moves it), and for any other or uncalibrated one.
PRESSURE_SHARE, OTHER_SHARE = 0.05, 0.2
# A larger temperature is not in degrees of any scale, but in counts or hundredths.
HOTTEST = 1000.0


def unusual_conditions(channels: Sequence[Sensor], training: Floats, run: Floats) -> list[str]:
    """A sentence for each condition that is well outside the training runs'. What is NaN is not judged.

    `training` has a row for each run and a column for each channel. Only each column's least and greatest count.
    """
    reasons = []
    for channel, taught, level in zip(channels, np.transpose(training), run, strict=True):
        taught = taught[np.isfinite(taught)]
        if not len(taught):
            continue
        low, high = taught.min(), taught.max()
        margin = max(RANGE_SHARE * (high - low), _margin(channel, max(abs(low), abs(high))))
        if level < low - margin or level > high + margin:
            unit = f" {channel.unit}" if channel.unit else ""
            span = " to ".join(dict.fromkeys(map(_rounded, (low, high))))
            reasons.append(f"{channel.name} was {_rounded(level)}{unit}, and {span}{unit} in the training runs.")
    return reasons


def _margin(channel: Sensor, level: float) -> float:
    quantity, unit = condition_of(channel.name, channel.unit), channel.unit.casefold()
    if unit.rstrip("s") in ("count", "v", "mv"):
        return OTHER_SHARE * level
    if quantity == "temperature" and level <= HOTTEST:
        return 1.8 * DEGREES_C if unit.endswith(("f", "fahrenheit")) else DEGREES_C
    if quantity == "humidity" and unit.startswith("g/"):
        return GRAMS_PER_M3
    if quantity == "humidity" and level <= 100:
        is_fraction = level <= 1 and "%" not in unit
        return PERCENT_RH / 100 if is_fraction else PERCENT_RH
    return (PRESSURE_SHARE if quantity == "pressure" else OTHER_SHARE) * level


def _rounded(level: float) -> str:
    return f"{level:.0f}" if abs(level) >= 100 else f"{level:.3g}"
