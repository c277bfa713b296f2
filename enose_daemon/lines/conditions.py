"""Which names and units stand for a temperature, a humidity or a pressure."""

import re
import unicodedata
from collections.abc import Collection
from typing import Literal

Quantity = Literal["temperature", "humidity", "pressure"]

_UNITS: dict[Quantity, str] = {
    "temperature": r"(?:[°*\ufffdo]|deg(?:rees?)?) ?[cf]|celsius|fahrenheit|kelvin",
    "humidity": r"% ?r\.?[hf]\.?|rh ?%|g/m3",
    "pressure": r"[hk]?pa|m?bar|mmhg|inhg|psi|atm|torr",
}
# Found anywhere in a word, so that `airtemp`, `Luftfeuchte` and `环境温度` need no entries of their own.
_STEMS: dict[Quantity, str] = {
    "temperature": r"temperat|temp[cf]?$|dewpoint|^dew$|suhu|sicakl|teplot|температур|温度|溫度|気温|온도",
    "humidity": r"humid|humed|^umid|hum$|^[ra]h$|feucht|vochtig|kelemba|wilgotn|vlhkost|влажн|湿度|濕度|습도",
    "pressure": r"pressure|press?(?:ion|ao)|^baro|druck|tekanan|cisnien|давлени|[气気氣][压圧壓]|压力|기압|압력",
}
_GAS_UNIT = re.compile(r"[kmg]?(?:ohms?|ω)|pp[mbt]")
_GAS_WORD = re.compile(r"mq|tgs|gas|t?voc|resistance|[km]?ohms?|pp[mbt]")
_LONGEST_NAME = 200


def condition_of(name: str, unit: str = "", among: Collection[str] = ()) -> Quantity | None:
    """What a channel measures, or None if nothing says that it is a condition. The unit may be part of the name.

    `among` holds the names of all the channels: `H` is a humidity, but not in a row of sensors named A to H.
    A bare `t` is taken for a temperature, so rule out a time first.
    """
    words = re.findall(r"[^\W\d_]+|\d+", _folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name[:_LONGEST_NAME])))
    unit = _folded(unit).strip("()[] ")
    if _GAS_UNIT.fullmatch(unit):
        return None
    if unit in ("c", "f"):
        return "temperature"
    for quantity, pattern in _UNITS.items():
        if re.fullmatch(pattern, unit) or re.search(rf".[ _(\[/](?:{pattern})[)\]]?$", _folded(name)):
            return quantity
    # `MQ3_temp_corrected` is a gas reading, while `gas_temp` is the gas's temperature.
    if any(map(_GAS_WORD.fullmatch, words)):
        words = words[-1:] if len(words) > 1 else []
    for quantity, pattern in _STEMS.items():
        if any(re.search(pattern, word) or _abbreviates(word, quantity) for word in words):
            return quantity
    return _by_initial(name, words, among)


def _folded(text: str) -> str:
    """In lower case, without accents or full-width forms."""
    letters = unicodedata.normalize("NFKD", text[:_LONGEST_NAME].replace("º", "°"))
    plain = "".join(letter for letter in letters if unicodedata.category(letter) != "Mn")
    return unicodedata.normalize("NFC", plain).casefold().strip()


def _abbreviates(word: str, full: str) -> bool:
    """`humd` and `tmp` do, by keeping the start or dropping the vowels. `tea`, `pre` and `tempe` do not."""
    letters = iter(full)
    if len(word) < 3 or word in ("pre", "tempe") or not all(letter in letters for letter in word):
        return False
    return word.startswith(full[:3]) or (word[:2] in ("tm", "hm", "pr") and not set(word) & set("aeiou"))


def _by_initial(name: str, words: list[str], among: Collection[str]) -> Quantity | None:
    """`T`, `h (%)` and `T_in`, but not `H2` or `T1`."""
    if words[:2] == ["r", "h"]:
        return "humidity"
    initial = words[0] if words and re.match(r"\W*[a-z](?![a-z\d]|[ _-]?\d)", _folded(name)) else ""
    quantity = next((quantity for quantity in _STEMS if quantity[0] == initial), None)
    if quantity is None or not set(words[1:]) <= {"c", "f", "k", "pct", "in", "out", "air", "amb", "ambient", "env"}:
        return None
    letters_before = {chr(ord(initial) - 1), chr(ord(initial) - 2)}
    return None if letters_before <= {other.casefold() for other in among} else quantity
