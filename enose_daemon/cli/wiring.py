"""What `enose doctor` cannot hear from a board, and has to ask: how its sensors are wired."""

from contextlib import suppress
from dataclasses import replace
from math import inf

from enose_daemon.instrument.diagnosis import Diagnosis
from enose_daemon.instrument.dividers import Divider
from enose_daemon.instrument.proposal import raw_columns
from enose_daemon.instrument.settings import LineSettings

SUPPLY = (
    "Are the dividers supplied with the converter's reference voltage? If not, give `supply` in a table [dividers]: "
    "the full scale × the supply voltage / the reference voltage."
)
SIDE = (
    "Is each sensor between the supply and the input, with its load resistor to ground? "
    'If the sensors are on the ground side, give side = "ground" in a table [dividers].'
)


def wiring_questions(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.settings and (raw := raw_columns(diagnosis.settings)):
        what = (
            f"What are the readings of {', '.join(raw)}? For counts or volts from voltage dividers, add full_scale, "
            "the highest possible reading, such as 1023. For resistances, delete `raw`. Until then they are taken as "
            "plain signals, and their features are differences, not (Rs−R0)/R0."
        )
        return [what, SUPPLY, SIDE]
    sensors = diagnosis.board.sensors if diagnosis.board else ()
    divided = [sensor for sensor in sensors if sensor.kind == "resistive" and sensor.full_scale]
    is_stated = any(sensor.supply or sensor.side != "supply" for sensor in divided)
    return [SUPPLY, SIDE] if divided and not is_stated else []


def ask_wiring(settings: LineSettings) -> tuple[LineSettings, Divider] | None:
    """Asks at the terminal. None if the user leaves a question unanswered."""
    raw = raw_columns(settings)
    with suppress(EOFError):
        print("  The wiring cannot be heard from a board. Press Enter alone if you do not know.")
        kinds = ("dividers", "resistances", "signals")
        kind = _choose("Are the readings counts or volts from dividers, resistances, or other signals?", *kinds)
        if kind != "dividers":
            signals = (*settings.signals, *raw) if kind == "signals" else settings.signals
            return replace(settings, raw=False, signals=signals), Divider()
        full_scale = _number("What is the highest possible reading, such as 1023 or 3.3?")
        reference = _number("How many volts at the input give that reading?")
        supply = _number("How many volts supply the dividers?")
        side = _choose("Is each sensor wired from its input to the supply, or to ground?", "supply", "ground")
        in_readings = None if supply == reference else float(f"{full_scale * supply / reference:.6g}")
        divider = Divider(in_readings, "ground" if side == "ground" else None)
        return replace(settings, raw=False, full_scale=full_scale), divider
    return None


def _answer(question: str) -> str:
    if not (answer := input(f"  {question} ").strip().casefold()):
        raise EOFError
    return answer


def _choose(question: str, *choices: str) -> str:
    while True:
        answer = _answer(f"{question} [{'/'.join(choices)}]")
        if chosen := [choice for choice in choices if choice.startswith(answer)]:
            return chosen[0]


def _number(question: str) -> float:
    while True:
        with suppress(ValueError):
            if 0 < (number := float(_answer(question).removesuffix("v").replace(",", "."))) < inf:
                return number
