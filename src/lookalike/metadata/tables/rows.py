"""The rows of a CSV or TSV file, and the limits of every table."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ...errors import LookalikeError
from ..text_files import text_of

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000

_DELIMITERS = "\t;,|"  # Ties go to the first: commas also stand in numbers and prose.
_FIXED_SPACE = re.compile("[\u00a0\u2009\u202f]")

Rows = dict[int, list[str]]
"""The cells of each row that has any, by its number as a spreadsheet shows it."""


def read_text(data: bytes, path: str) -> tuple[str, Rows]:
    """The delimiter and the rows."""
    text = text_of(data, path, 'save it as "CSV UTF-8" or xlsx')
    if declared := re.match(r'"?sep=([^"\r\n])"?\1*(\r\n?|\n)', text, re.IGNORECASE):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        lines = re.sub(r'"[^"]*"', "", text[: 2**17]).splitlines()[:100]
        delimiter = max(_DELIMITERS, key=lambda each: _regularity(lines, each))
    # The csv module allows padding before a quoted cell, but not after it.
    text = re.sub(rf'"(?<!"") +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True
    )

    def records() -> Iterable[list[str]]:
        number = 1
        try:
            for record in reader:
                yield record
                number += 1
        except csv.Error:
            raise unclosed_quote(number, path) from None

    return delimiter, filled(records(), path)


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many lines the delimiter divides, plus how many it divides alike."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return counts.total() + max(counts.values(), default=0)


def unclosed_quote(number: int, title: str) -> LookalikeError:
    return LookalikeError(
        f'Row {number} of {title} has a quote (") that is not closed at the end of its cell, or a cell of over '
        f"{csv.field_size_limit():,} characters; close it, and double any quote inside a cell."
    )


def filled(records: Iterable[list[str]], path: str) -> Rows:
    rows, widest = {}, 0
    for number, record in enumerate(records, 1):
        cells = [cell.strip() if cell.isascii() else _tidied(cell) for cell in record]
        if any(cells):
            rows[number], widest = cells, max(widest, len(cells))
        check_size(len(rows) - 1, widest, path)
    return rows


def check_size(rows: int, columns: int, path: str) -> None:
    """`rows` is without the header, whose cells count."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or (rows + 1) * columns > MAX_CELLS:
        raise LookalikeError(
            f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells; split it."
        )


def _tidied(cell: str) -> str:
    cell = _FIXED_SPACE.sub(" ", unicodedata.normalize("NFC", cell))
    return cell.strip().strip("\ufeff\u200b\u200e\u200f").strip()
