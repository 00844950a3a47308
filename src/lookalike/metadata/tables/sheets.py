<<<<<<< Updated upstream
"""A CSV, TSV or xlsx file as sheets of text, with the header found."""

import csv
import io
=======
"""A table's file as sheets of named columns."""

>>>>>>> Stashed changes
import itertools
import logging
import os
import re
import statistics
<<<<<<< Updated upstream
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
=======
>>>>>>> Stashed changes
from dataclasses import dataclass
from pathlib import Path

from ...catalogue.fields import field_name
from ...errors import LookalikeError
<<<<<<< Updated upstream

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000

_SAMPLE = 100
_DELIMITERS = "\t;,|"  # Ties go to the first: commas also stand in numbers and prose.
_INVISIBLE = "\ufeff\u200b\u200e\u200f"
_FIXED_SPACE = re.compile("[\u00a0\u2009\u202f]")
=======
from .rows import Rows, read_text

MAX_BYTES = 100_000_000
TITLE_ROWS = 20

_log = logging.getLogger("lookalike")
>>>>>>> Stashed changes
_TITLE_CELL = re.compile(r".*:|\d+[-/.]\d+[-/.]\d+.*")
_KEY_HEADER = re.compile(
    r"(file|path|image|img|photo|picture|folder|directory|case|accession|study|series)"
    r"[-_]?(instance)?[-_]?(name|file|path|folder|u?id|number|no)?|name|id"
)

<<<<<<< Updated upstream
Row = tuple[int, list[str]]
"""Its number as a spreadsheet shows it, and its cells."""


@dataclass(frozen=True)
class Sheet:
    title: str
    """What messages call it."""
    name: str
    """Empty unless the file has several sheets."""
    delimiter: str
    """Empty in a workbook."""
    header: list[str]
    """As it was written; `columns` has the fields' names."""
=======

@dataclass(frozen=True)
class Sheet:
    title: str  # What messages call it.
    name: str  # Empty unless the file has several sheets.
    delimiter: str  # Empty in a workbook.
    header: list[str]  # As it was written; `columns` has the fields' names.
>>>>>>> Stashed changes
    numbers: list[int]
    columns: dict[str, list[str]]


def sounds_like_key(name: str) -> bool:
    return bool(_KEY_HEADER.fullmatch(field_name(name)))


def read_sheets(path: Path) -> list[Sheet]:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LookalikeError(f"Cannot read the table {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise LookalikeError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB; split it.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise LookalikeError(f"{path} is an old or password-protected workbook; save it as xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        from .workbook import read_workbook

<<<<<<< Updated upstream
        delimiter, grids = "", {name: _filled(rows, path) for name, rows in read_workbook(data, path)}
    else:
        delimiter, records = _read_text(data, path)
        grids = {"": _filled(records, path)}
    grids = {name: rows for name, rows in grids.items() if sum(_width(cells) > 1 for _, cells in rows) > 1}
=======
        delimiter, grids = "", read_workbook(data, path)
    else:
        delimiter, rows = read_text(data, path)
        grids = {"": rows}
    grids = {name: rows for name, rows in grids.items() if sum(_width(row) > 1 for row in rows.values()) > 1}
>>>>>>> Stashed changes
    if not grids:
        raise LookalikeError(
            f"{path} holds no table; it needs a header and a row, each with two or more columns "
            "(in a text file, divided by commas, semicolons or tabs)."
        )
    return [_sheet(path, name if len(grids) > 1 else "", delimiter, rows) for name, rows in grids.items()]


<<<<<<< Updated upstream
def _read_text(data: bytes, path: Path) -> tuple[str, Iterator[list[str]]]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise LookalikeError(
            f'The encoding of {path} is not UTF-8; save it as "CSV UTF-8" or xlsx.'
        ) from None
    if "\0" in text:
        raise LookalikeError(
            f"{path} holds NUL characters, so it is damaged or its encoding is not UTF-8; save it again."
        )
    if declared := re.match(r'"?sep=([^"\r\n])"?\1*(\r\n?|\n)', text, re.IGNORECASE):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        lines = re.sub(r'"[^"]*"', "", text[: 2**17]).splitlines()[:_SAMPLE]
        delimiter = max(_DELIMITERS, key=lambda each: _regularity(lines, each))
    return delimiter, _records(text, delimiter, path)


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many lines the delimiter divides, plus how many it divides alike."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return counts.total() + max(counts.values(), default=0)


def _records(text: str, delimiter: str, path: Path) -> Iterator[list[str]]:
    # The csv module allows padding before a quoted cell, but not after it.
    text = re.sub(rf'"(?<!"") +(?=[{re.escape(delimiter)}\r\n]|$)', '"', text)
    rows = csv.reader(
        io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = 1
    try:
        for row in rows:
            yield row
            number += 1
    except csv.Error as error:
        long = f", or a cell of over {csv.field_size_limit():,} characters" if "limit" in str(error) else ""
        raise unclosed_quote(number, str(path), long) from None


def unclosed_quote(number: int, title: str, other_cause: str = "") -> LookalikeError:
    return LookalikeError(
        f'Row {number} of {title} has a quote (") that is not closed at the end of its cell{other_cause}; '
        "close it, and double any quote inside a cell."
    )


def _filled(records: Iterable[list[str]], path: Path) -> list[Row]:
    rows: list[Row] = []
    widest = 0
    for number, record in enumerate(records, 1):
        cells = [cell.strip() if cell.isascii() else _tidied(cell) for cell in record]
        if any(cells):
            rows.append((number, cells))
            widest = max(widest, len(cells))
            if len(rows) > MAX_ROWS + 1 or widest > MAX_COLUMNS or len(rows) * widest > MAX_CELLS:
                raise LookalikeError(
                    f"{path} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
                    f"or {MAX_CELLS:,} cells; split it."
                )
    return rows


def _tidied(cell: str) -> str:
    return _FIXED_SPACE.sub(" ", unicodedata.normalize("NFC", cell)).strip().strip(_INVISIBLE).strip()


=======
>>>>>>> Stashed changes
def _width(cells: list[str]) -> int:
    return len(cells) - cells.count("")


<<<<<<< Updated upstream
def _header_place(rows: list[list[str]]) -> int:
    """The first row as wide as the data. Titles can be as wide, so a familiar column name counts for more."""
    usual = statistics.median_low([width for cells in rows if (width := _width(cells)) > 1] or [2])
    for place, cells in enumerate(rows):
        if any(re.search(r"\.[A-Za-z]\w\w\w?$", cell) for cell in cells) and _width(cells) >= usual:
            rows = rows[: place + 1]  # File names: the data have begun.
            break
    # An index column, as data frames write it, has no name.
    wide = [place for place, cells in enumerate(rows) if _width(cells) + (not cells[0]) >= usual]
    wide = [place for place in wide if _width(rows[place]) > 1] or [0]
    plain = [place for place, cells in enumerate(rows) if not re.search(r"\d|\.\w", " ".join(cells))]
    if any(map(_TITLE_CELL.fullmatch, rows[wide[0]])):
        wide = [place for place in wide[1:] if place in plain] or wide
    familiar = [
        place
        for place, cells in enumerate(rows)
        if _width(cells) > max(1, usual / 2) and any(map(sounds_like_key, cells))
        if place <= wide[0] or place in plain
    ]
    return max(familiar, key=lambda place: min(usual, _width(rows[place])), default=wide[0])


def _sheet(path: Path, name: str, delimiter: str, rows: list[Row]) -> Sheet:
    title = f"{path} (sheet {name})" if name else str(path)
    place = _header_place([cells for _, cells in rows[:_SAMPLE]])
    header = rows[place][1]
    rows = [row for row in rows[place + 1 :] if row[1] != header]  # Joined exports repeat their header.
=======
def _header_number(rows: Rows) -> int:
    """The first row as wide as the data. Titles can be as wide, so a familiar column name counts for more."""
    top = dict(itertools.islice(((number, row) for number, row in rows.items() if _width(row) > 1), 100))
    usual = statistics.median_low(map(_width, top.values()))
    # An index column, as data frames write it, has no name.
    wide = [number for number, row in top.items() if _width(row) >= (usual if row[0] else usual - 1)]
    first = next((number for number in wide if not any(map(_TITLE_CELL.fullmatch, top[number]))), wide[0])
    familiar = []
    for number, row in itertools.islice(top.items(), TITLE_ROWS):
        is_data = number > first and re.search(r"\d|\.\w", " ".join(row))
        if 2 * _width(row) > usual and any(map(sounds_like_key, row)) and not is_data:
            familiar.append(number)
    return max(familiar, key=lambda number: min(usual, _width(top[number])), default=first)


def _sheet(path: Path, name: str, delimiter: str, rows: Rows) -> Sheet:
    title = f"{path} (sheet {name})" if name else str(path)
    start = _header_number(rows)
    header = rows[start]
    rows = {number: row for number, row in rows.items() if number > start and row != header}
>>>>>>> Stashed changes
    if not rows:
        raise LookalikeError(f"{title} has no rows below its header.")
    if delimiter:
        _check_lengths(title, delimiter, header, rows)
    columns: dict[str, list[str]] = {}
<<<<<<< Updated upstream
    for column, (label, *values) in enumerate(
        itertools.zip_longest(header, *(cells for _, cells in rows), fillvalue="")
    ):
        if not label and any(values):
            logging.getLogger("lookalike").warning(
                f"Column {column + 1} of {title} has no name and is left out."
            )
        elif label and columns.setdefault(field_name(label), values) != values:
            raise LookalikeError(f"{title} has two columns named {label!r}; rename one.")
    return Sheet(title, name, delimiter, header, [number for number, _ in rows], columns)


def _check_lengths(title: str, delimiter: str, header: list[str], rows: list[Row]) -> None:
    """An unquoted delimiter shifts the rest of its row into the wrong columns."""
    usual = max(len(header), statistics.mode(len(cells) for _, cells in rows))
    for number, cells in rows:
=======
    for place, (label, *cells) in enumerate(itertools.zip_longest(header, *rows.values(), fillvalue=""), 1):
        if not label and any(cells):
            _log.warning(f"Column {place} of {title} has no name and is left out.")
        elif label and columns.setdefault(field_name(label), cells) != cells:
            raise LookalikeError(f"{title} has two columns named {label!r}; rename one.")
    return Sheet(title, name, delimiter, header, list(rows), columns)


def _check_lengths(title: str, delimiter: str, header: list[str], rows: Rows) -> None:
    """An unquoted delimiter shifts the rest of its row into the wrong columns."""
    usual = max(len(header), statistics.mode(map(len, rows.values())))
    for number, cells in rows.items():
>>>>>>> Stashed changes
        if len(cells) > usual or any(cells[len(header) :]):
            raise LookalikeError(
                f"Row {number} of {title} has {len(cells)} cells but the header has {len(header)}; "
                f"put quotes around any cell that holds {delimiter!r}."
            )
<<<<<<< Updated upstream
    named = max(place for place, label in enumerate(header, 1) if label)
    if short := [number for number, cells in rows if 1 < len(cells) < named]:
        logging.getLogger("lookalike").warning(
            f"Row {short[0]} of {title} has fewer cells than the header"
            + (f", as do {len(short) - 1:,} more" if short[1:] else "")
            + "; the last columns are taken to be empty."
=======
    if short := [number for number, cells in rows.items() if len(cells) > 1 and any(header[len(cells) :])]:
        _log.warning(
            f"Rows of {title} with fewer cells than the header are taken to end in empty ones: "
            f"{len(short):,}, from row {short[0]}."
>>>>>>> Stashed changes
        )
