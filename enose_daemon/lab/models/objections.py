"""The guard's objections in the lab's terms. The guard sees only rows and columns, and counts them from 1."""

import re
from collections.abc import Sequence

from enose_daemon.wording import listed

_NUMBERS = r"(\d+(?:, \d+)*)"
_RUNS = re.compile(rf"^Run {_NUMBERS} of these \d+")
# Attempts that earlier versions stored name their sensors in this way.
_SENSORS = re.compile(rf"^Sensor {_NUMBERS} \(counting from 1\)")


def by_name(objection: str, run_ids: Sequence[int], sensors: Sequence[str]) -> str:
    def named(numbers: str, names: Sequence[object]) -> str:
        return listed(names[int(number) - 1] for number in numbers.split(", "))

    objection = _RUNS.sub(lambda found: f"Run {named(found[1], run_ids)}", objection)
    return _SENSORS.sub(lambda found: f"Sensor {named(found[1], sensors)}", objection)
