"""Dates as ISO and numbers with a decimal point, where a column leaves no doubt. Other cells stay as typed."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from itertools import chain

from ...errors import LookalikeError
from .sheets import Sheet

_log = logging.getLogger("lookalike")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.:, 年]{1,2}(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/.:, 月]{1,2}(\d{1,4})日?"
    r"(?:(?:t|,? |,? at )(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt|[-+]\d\d:?\d?\d?)?)?"
)
_DATE_HEADER = re.compile(r"(?<![a-z])(study|series|exam|birth|acquisition)?(date|datum|day|taken)(?![a-z])")
_FIGURES = re.compile(r"[-+]?\d[\d.,'’ ]*([eE][-+]?\d+)?")
_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{grouping} '’]\d\d\d)+)([{mark}]\d+)?([eE][-+]?\d+)?")
    for mark, grouping in (".,", ",.")
}
_SURE_DECIMAL_COMMA = re.compile(r"([-+]?\d{1,3}([. ]\d\d\d)+|-0),\d+")
_WORDS_FOR_NONE = 3
_REMEDY = "or leave the column out"

Where = Callable[[str], str]
"""Says where in the table a value stands."""


def standardised(sheet: Sheet, name: str) -> list[str]:
    cells = sheet.columns[name]
    values = [value for value in dict.fromkeys(cells) if re.search(r"\d", value)]

    def where(value: str) -> str:
        return f"{value!r} in row {sheet.numbers[cells.index(value)]} of {sheet.title} (column {name})"

    meanings = _dates(values, bool(_DATE_HEADER.search(name)), where) or _numbers(values, sheet, name, where)
    odd = [value for value in values if value not in meanings and not re.fullmatch(r"\d{4}(-\d\d)?", value)]
    if meanings and odd:
        _log.warning(f"{where(odd[0])} is no date or number like the rest, so no range finds it.")
    return [meanings.get(cell, cell) for cell in cells]


def _numbers(values: list[str], sheet: Sheet, name: str, where: Where) -> dict[str, str]:
    texts = {value: unicodedata.normalize("NFKC", value).replace("−", "-") for value in values}
    figures = {value: text for value, text in texts.items() if _FIGURES.fullmatch(text)}
    if 2 * len(figures) + _WORDS_FOR_NONE < len(set(sheet.columns[name])):
        return {}
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if all(map(pattern.fullmatch, figures.values())):
            plain = str.maketrans(mark, ".", " '’.,".replace(mark, ""))
            readings[mark] = {value: text.translate(plain) for value, text in figures.items()}
    pointed = [value for value, text in figures.items() if "." in text]
    with_comma = [value for value, text in figures.items() if "," in text]
    if pointed and not with_comma and len(readings) == 2:
        if _decimal_commas(sheet, chain(*sheet.columns.values())):
            either = " or ".join(each[pointed[0]] for each in readings.values())
            raise LookalikeError(
                f"{where(pointed[0])} could be {either}; drop thousands separators, {_REMEDY}."
            )
        return readings["."]
    if list(readings) == [","] and _decimal_commas(sheet, figures.values()):
        return readings[","]
    if list(readings) == ["."] and pointed:
        return readings["."]
    if readings and with_comma:
        _log.warning(f"{where(with_comma[0])} could be one number or several, so its column stays as typed.")
        return {}
    # With no plain number beside it, 555 123 456 may be a telephone number.
    return readings.get(".", {}) if any(text.lstrip("+-").isdigit() for text in figures.values()) else {}


def _decimal_commas(sheet: Sheet, cells: Iterable[str]) -> bool:
    """Read commas as decimal marks.

    Spreadsheets save with semicolons where the comma is the decimal mark. Elsewhere 1,2 may be a list.
    """
    return sheet.delimiter == ";" or any(map(_SURE_DECIMAL_COMMA.fullmatch, cells))


def _dates(values: list[str], named_date: bool, where: Where) -> dict[str, str]:
    if named_date and values and all(re.fullmatch(r"[34]\d{4}([.,]\d+)?", value) for value in values):
        raise LookalikeError(f"{where(values[0])} is a spreadsheet's day count; format the column as dates.")
    readings = {value: found for value in values if (found := _date_readings(value, named_date))}
    if not readings or not (named_date or 2 * len(readings) >= len(values)):
        return {}
    proven = {order for each in readings.values() if len(each) == 1 for order in each}
    meanings = {}
    for value, each in readings.items():
        fitting = {each[order] for order in proven & each.keys()} or set(each.values())
        if len(fitting) > 1:
            raise LookalikeError(
                f"{where(value)} could be {' or '.join(sorted(fitting))}; write dates like 2024-01-31, {_REMEDY}."
            )
        meanings[value] = fitting.pop()
    return meanings


def _date_readings(value: str, named_date: bool) -> dict[str, str]:
    """The date under each order of its parts that gives one."""
    text = " ".join(value.lower().split())
    if named_date:
        text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text)
    if not (match := _DATE.fullmatch(text)):
        return {}
    first, second, third, *clock = match.groups()
    worded = first.isalpha() or second.isalpha()
    orders = {}
    if len(first) == 4 and first.isdigit():
        orders["any"] = first, second, third
    elif len(third) == 4 and worded:
        orders["any"] = (third, first, second) if first.isalpha() else (third, second, first)
    elif len(third) == 4:
        orders = {"day first": (third, second, first), "month first": (third, first, second)}
    elif len(third) == 2 and (named_date or worded):
        for year in ("19" + third, "20" + third):  # Nothing in the column can tell the century.
            orders[f"{year}, day first"] = year, second, first
            orders[f"{year}, month first"] = year, first, second
    return {order: iso for order, parts in orders.items() if (iso := _iso(*parts, *clock))}


def _iso(year: str, month: str, day: str, *clock: str | None) -> str | None:
    hour, minute, second, half = clock
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + (12 if half == "pm" else 0)
    month = next((str(number) for number, name in enumerate(_MONTHS, 1) if name.startswith(month)), month)
    with suppress(ValueError):
        moment = datetime(int(year), int(month), int(day), hours, int(minute or 0), int(second or 0))
        return (moment if hour else moment.date()).isoformat()
    return None
