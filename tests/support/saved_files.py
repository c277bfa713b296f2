"""A made-up recording, and ways to save and read it."""

import re
import shlex

import numpy as np

from enose_daemon.files import ReadOptions, read
from firmware_protocol import gas_sensors

NAMES = ["MQ3", "MQ135", "TGS2600"]
ROWS, TEST, CLEAN = 60, 15, 40
SECONDS = np.arange(ROWS) / 2
PHASES = np.repeat([0, 1, 2], [TEST, CLEAN - TEST, ROWS - CLEAN])
_exposed = 1 - np.exp(-np.clip(np.arange(ROWS) - TEST + 1, 0, CLEAN - TEST) / 2)
_response = _exposed * np.exp(-np.clip(np.arange(ROWS) - CLEAN + 1, 0, None) / 4)
READINGS = np.round(
    [1500, 820, 2400] * (1 - _response[:, None] * [0.5, 0.3, 0.2]) + np.random.default_rng(0).normal(size=(ROWS, 3)), 2
)


def table(header="time,MQ3,MQ135,TGS2600", row="{t},{0},{1},{2}", time=lambda second: second):
    """The recording as text. `row` may use the readings, t, n (its number), and phase."""
    rows = [
        row.format(*values, t=time(SECONDS[n]), n=n, phase=["baseline", "test", "clean"][PHASES[n]])
        for n, values in enumerate(READINGS)
    ]
    return "\n".join([header] * bool(header) + rows) + "\n"


def with_lines(text, lines):
    """`lines` maps a row of the recording to the text that goes before it."""
    rows = text.splitlines()
    above = len(rows) - ROWS
    for row in sorted(lines, reverse=True):
        rows.insert(row + above, lines[row])
    return "\n".join(rows) + "\n"


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def save_distinct(folder, *paths):
    """The recording under each name, a little different each time."""
    return save(folder, {path: table() + f"30,1500,820,{2400 + n / 100}\n" for n, path in enumerate(paths)})


def read_text(folder, text, name="run.csv", **options):
    return read([save(folder, {name: text}) / name], ReadOptions(**options))


def names(run):
    return [sensor.name for sensor in gas_sensors(run.sensors)]


def first_values(run):
    return run.features if run.recording is None else run.recording.readings[0]


def proposal(error):
    """The first option that a message proposes, as keyword arguments."""
    found = re.search(r"(?:give|Give|such as) (--[\w-]+ (?:'[^']*'|\S*[^\s.,]))", str(error.value))
    name, value = shlex.split(found[1])
    return {name[2:].replace("-", "_"): value}


def said(run, text):
    return any(text in remark for remark in run.remarks)
