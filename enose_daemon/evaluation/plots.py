"""A report's charts, and the runs' principal components by batch, as image files."""

import math
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from enose_daemon.drift.published.linear import Scaling, evenly
from enose_daemon.evaluation.report import Panel, Report
from enose_daemon.evaluation.runs import Runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKERS = "os^Dv<>PX"
MAX_PANELS = 12
MAX_POINTS = 500
MAX_TICKS = 20
# Labels stay text: `$` starts no formula, and an SVG leaves the choice of font to the viewer, which knows every script.
STYLE = {"text.parse_math": False, "svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False}


def prepare(folder: Path) -> None:
    """Fails now, and not after a long study."""
    if find_spec("matplotlib") is None:
        raise ValueError("Plots need matplotlib. Install enose with its extra: enose[plots].")
    folder.mkdir(parents=True, exist_ok=True)


def draw(report: Report, batches: Sequence[Runs], folder: Path, suffix: str) -> list[Path]:
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        if suffix == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figures = {name: _lines(report.title, panels) for name, panels in report.charts.items()}
        figures["pca-by-batch"] = _components(batches, report.data.get("simulated"))
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.{suffix}", dpi=120)
    return [folder / f"{name}.{suffix}" for name in figures]


def _grid(title: str, count: int, size: tuple[float, float], shared: bool) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    columns = math.ceil(count / math.isqrt(count))
    rows = math.ceil(count / columns)
    figure = Figure((max(size[0] * columns, 9), max(size[1] * rows, 5)), layout="constrained")
    figure.suptitle(title, wrap=True)
    axes = list(figure.subplots(rows, columns, sharex=shared, sharey=True, squeeze=False).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def _lines(title: str, panels: Sequence[Panel]) -> "Figure":
    figure, axes = _grid(title, len(panels), (4.8, 3.8), shared=False)
    for plot, panel in zip(axes, panels, strict=True):
        places = np.arange(len(panel.x)) if panel.logarithmic or isinstance(panel.x[0], str) else np.array(panel.x)
        for number, (name, values) in enumerate(panel.lines.items()):
            plot.plot(places, np.array(values, dtype=float), marker=MARKERS[number % len(MARKERS)], label=name)
        ticks = evenly(len(places), MAX_TICKS)
        names = [
            f"{panel.x[tick]:.0e}".replace("e+0", "e").replace("-0", "-") if panel.logarithmic else str(panel.x[tick])
            for tick in ticks
        ]
        long = sum(map(len, names)) > 70
        plot.set_xticks(places[ticks], names, rotation=30 if long else 0, ha="right" if long else "center")
        plot.set(title=panel.title, xlabel=panel.x_name, ylabel=panel.y_name, ylim=(0, 102))
        plot.grid(alpha=0.3)
        plot.legend(fontsize="small")
    return figure


def _components(batches: Sequence[Runs], simulated: str | None) -> "Figure":
    """Every panel has the same axes, so drift shows as movement."""
    shown = [
        batch[evenly(len(batch), MAX_POINTS)] for batch in map(batches.__getitem__, evenly(len(batches), MAX_PANELS))
    ]
    x = np.vstack([batch.x for batch in shown])
    scaling = Scaling.of(x)
    z = np.nan_to_num(scaling(x))
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(z.T @ z))
    # With one feature, the second component is zero.
    shares = np.append(variances / (variances.sum() or 1), 0)
    directions = np.column_stack([directions, np.zeros(len(directions))])[:, :2]
    classes = sorted({label for batch in shown for label in batch.classes})

    title = f"Principal components of the compressed, standardised features{', SIMULATED drift' if simulated else ''}"
    figure, axes = _grid(title, len(shown), (3.6, 3.0), shared=True)
    for plot, batch in zip(axes, shown, strict=True):
        across, up = (np.nan_to_num(scaling(batch.x)) @ directions).T
        dots = [
            plot.scatter(across[own], up[own], s=14, alpha=0.7, lw=0, marker=MARKERS[number % len(MARKERS)])
            for number, own in enumerate(batch.labels == label for label in classes)
        ]
        plot.set_title(batch.name, fontsize="medium")
    figure.supxlabel(f"first component ({shares[0]:.0%} of the variance)", fontsize="medium")
    figure.supylabel(f"second component ({shares[1]:.0%})", fontsize="medium")
    figure.legend(dots, classes, loc="outside right center", title="class", markerscale=2)
    return figure
