"""Dates as ISO and numbers with a decimal point. Where a value reads two ways, its column must settle which."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from ...errors import LookalikeError
from .reading import Sheet

Readings = dict[str, str]
"""What a value means under each convention that it fits."""

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.:, 年]{1,2}(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/.:, 月]{1,2}(\d{1,4})日?"
    r"(?:(?:t|,? |,? at )(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt|[-+]\d\d:?\d?\d?)?)?"
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_DATE_HEADER = re.compile(r"(?<![a-z])(study|series|exam|birth|acquisition)?(date|datum|day|taken)(?![a-z])")
_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{grouping} '’]\d\d\d)+)([{mark}]\d+)?([eE][-+]?\d+)?")
    for mark, grouping in (".,", ",.")
}
_DIGIT = re.compile(r"\d")
_FIGURES = re.compile(r"[-+−(\uff0d]?\d[\d.,'’ \uff0e]*([eE][-+]?\d+)?[-)]?")
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.]+,(\d\d?|\d{4,})")
_LONGEST = 50


def standardised(sheet: Sheet, name: str) -> list[str]:
    cells = sheet.columns[name]
    values = [value for value in dict.fromkeys(cells) if _DIGIT.search(value)]
    named_date = bool(_DATE_HEADER.search(name))

    def where(value: str) -> str:
        return f"{value!r} in row {sheet.numbers[cells.index(value)]} of {sheet.title} (column {name})"

    dates = {value: found for value in values if (found := _date_readings(value, named_date))}
    if dates and (named_date or 2 * len(dates) >= len(values)):
        meanings = _settled(dates, _proven(dates), where, "write dates like 2024-01-31")
        if odd := [
            value for value in values if value not in dates and not re.fullmatch(r"\d{4}(-\d\d)?", value)
        ]:
            logging.getLogger("lookalike").warning(f"{where(odd[0])} is no date, so ranges leave it out.")
    elif named_date and values and all(re.fullmatch(r"[34]\d{4}([.,]\d+)?", value) for value in values):
        raise LookalikeError(f"{where(values[0])} is a spreadsheet's day count; format the column as dates.")
    else:
        meanings = _numbers(sheet, values, where)
    return [meanings.get(cell, cell) for cell in cells]


def _numbers(sheet: Sheet, values: list[str], where: Callable[[str], str]) -> dict[str, str]:
    figures = [
        value for value in values if not (value.isascii() and value.isdigit()) and _FIGURES.fullmatch(value)
    ]
    readings = {value: _number_readings(value) for value in figures}
    if not all(readings.values()):  # Lists such as 3,4,5, or version numbers.
        return {}
    proven = _proven(readings)
    doubtful = [value for value, each in readings.items() if len(set(each.values())) > 1]
    if sheet.delimiter != ";" and doubtful and all("." in value for value in doubtful):
        # 1.234 is plain, unless the table has decimal commas too, which may be one person's slip.
        cells = values if proven else itertools.chain(*sheet.columns.values())
        proven = set() if any(map(_DECIMAL_COMMA.fullmatch, cells)) else proven or {"."}
    return _settled(readings, proven, where, "write numbers without thousands separators")


def _proven(readings: dict[str, Readings]) -> set[str]:
    """The conventions that some value can only be read by."""
    return {convention for each in readings.values() if len(each) == 1 for convention in each} - {"any"}


def _settled(
    readings: dict[str, Readings], proven: set[str], where: Callable[[str], str], remedy: str
) -> dict[str, str]:
    meanings = {}
    for value, each in readings.items():
        fitting = {each[convention] for convention in proven & each.keys()} or set(each.values())
        if len(fitting) > 1:
            raise LookalikeError(
                f"{where(value)} could be {' or '.join(sorted(fitting))}; {remedy}, "
                "or leave the column out with --columns."
            )
        meanings[value] = fitting.pop()
    return meanings


def _number_readings(value: str) -> Readings:
    text = unicodedata.normalize("NFKC", value).replace("−", "-")
    # As accountants write negatives; (1890) and 1890- are more likely years.
    text = re.sub(r"^\((.*[.,].*)\)$|^(.*[.,].*)-$", r"-\1\2", text)
    return {
        mark: re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", ".")
        for mark, pattern in _NUMBERS.items()
        if pattern.fullmatch(text)
    }


def _date_readings(value: str, named_date: bool) -> Readings:
    if len(value) > _LONGEST:
        return {}
    text = " ".join(value.lower().split())
    if named_date and (compact := _COMPACT_DATE.fullmatch(text)):
        text = "-".join(compact.groups())
    if not (match := _DATE.fullmatch(text)):
        return {}
    first, second, third, *clock = match.groups()
    worded = first.isalpha() or second.isalpha()
    if len(first) == 4 and first.isdigit():
        orders = {"any": (first, second, third)}
    elif len(third) == 4:
        orders = {"day first": (third, second, first), "month first": (third, first, second)}
    elif len(third) == 2 and (named_date or worded or text.count("/") == 2):
        # Nothing in the column can tell the century.
        orders = {
            f"{century} {place}": (century + third, *order)
            for century in ("19", "20")
            for place, order in enumerate([(second, first), (first, second)])
        }
    else:
        return {}
    readings = {convention: iso for convention, order in orders.items() if (iso := _iso(*order, *clock))}
    return {"any": next(iter(readings.values()))} if worded and len(readings) == 1 else readings


def _iso(year: str, month: str, day: str, *clock: str | None) -> str | None:
    hour, minute, second, half = clock
    with suppress(ValueError, StopIteration):
        number = (
            int(month)
            if month.isdigit()
            else next(n for n, m in enumerate(_MONTHS, 1) if m.startswith(month))
        )
        hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
        moment = datetime(int(year), number, int(day), hours, int(minute or 0), int(second or 0))
        return (moment if hour else moment.date()).isoformat()
    return None
