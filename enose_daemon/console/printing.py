"""Pages to print and sign: each is one HTML file that needs nothing else. Jinja escapes every value in them."""

from datetime import datetime
from functools import cache
from math import ceil, expm1, floor, isfinite, log10
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from enose_daemon.lab.status import VERSION
from enose_daemon.store.tables import now

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")
STYLE = (TEMPLATES / "print.css").read_text(encoding="utf-8")


class Axis(NamedTuple):
    """A chart's axis from zero, with round ticks. `start` and `end` are where it lies in the picture."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def up_to(cls, values: list[float | None], start: float, end: float) -> "Axis":
        largest = max((value for value in values if value is not None and isfinite(value)), default=0) or 1
        power = 10.0 ** floor(log10(largest / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if largest <= 6 * power * factor)
        return cls([step * tick for tick in range(ceil(largest / step) + 1)], start, end)

    def at(self, value: float) -> float:
        share = min(max(value / self.ticks[-1], 0), 1)
        return round(self.start + share * (self.end - self.start), 1)


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values, written_at=now())


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(style=STYLE, version=VERSION, axis=Axis.up_to)
    environment.filters.update(moment=_moment, figure=_figure, share=_share, change=_change)
    environment.tests.update(measured=_is_measured)
    return environment


def _is_measured(value: float | None) -> bool:
    return value is not None and isfinite(value)


def _moment(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S %z") if moment else "not known"


def _figure(value: float | None) -> str:
    """Four significant digits, and no exponent."""
    if value is None or not isfinite(value):
        return "not measured"
    return np.format_float_positional(value, precision=4, fractional=False, trim="-")


def _share(value: float) -> str:
    return f"{100 * value:.1f}\N{NO-BREAK SPACE}%"


def _change(logarithm: float | None) -> str:
    return f"{expm1(logarithm):+.1%}" if logarithm is not None and isfinite(logarithm) else "not compared"
