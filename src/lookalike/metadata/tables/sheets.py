"""A table's file as sheets of named columns."""

import itertools
import logging
import os
import re
import statistics
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from ... import storage
from ...catalogue.fields import field_name
from ...errors import LookalikeError
from ..text_files import text_of
from .rows import Rows, read_text

MAX_BYTES = 100_000_000
TITLE_ROWS = 20

_log = logging.getLogger("lookalike")
_TITLE_CELL = re.compile(r".*:|\d+[-/.]\d+[-/.]\d+.*")
_KEY_HEADER = re.compile(
    r"(file|path|image|img|photo|picture|folder|directory|case|accession|study|series)"
    r"[-_]?(instance)?[-_]?(name|file|path|folder|u?id|number|no)?|name|id"
)


@dataclass(frozen=True)
class Sheet:
    title: str  # What messages call it.
    name: str  # Empty unless the file has several sheets.
    delimiter: str  # Empty in a workbook.
    header: list[str]  # As it was written; `columns` has the fields' names.
    numbers: list[int]
    columns: dict[str, list[str]]
    plain: Collection[str] = ()  # The columns that hold no dates or numbers, whatever they look like.


def sounds_like_key(name: str) -> bool:
    return bool(_KEY_HEADER.fullmatch(field_name(name)))


@contextmanager
def reading(path: str) -> Iterator[BinaryIO]:
    try:
        with storage.open_file(path) as file:
            yield file
    except OSError as error:
        raise LookalikeError(f"Cannot read the table {path}: {error.strerror or error}.") from None


def _read_bytes(path: str, limit: int) -> bytes:
    with reading(path) as file:  # A pipe has no size.
        if storage.stat(os.fspath(path)).size > limit or len(data := file.read(limit + 1)) > limit:
            raise LookalikeError(f"{path} is larger than the limit of {limit // 10**6:,} MB; split it.")
    return data


def read_utf8(path: str, limit: int) -> str:
    return text_of(_read_bytes(path, limit), path)


def read_sheets(path: str) -> list[Sheet]:
    data = _read_bytes(path, MAX_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise LookalikeError(f"{path} is an old or password-protected workbook; save it as xlsx or CSV.")
    if data.startswith(b"PK\x03\x04"):
        from .workbook import read_workbook

        delimiter, grids = "", read_workbook(data, path)
    else:
        delimiter, rows = read_text(data, path)
        grids = {"": rows}
    grids = {name: rows for name, rows in grids.items() if sum(_width(row) > 1 for row in rows.values()) > 1}
    if not grids:
        raise LookalikeError(
            f"{path} holds no table; it needs a header and a row, each with two or more columns "
            "(in a text file, divided by commas, semicolons or tabs)."
        )
    return [_sheet(path, name if len(grids) > 1 else "", delimiter, rows) for name, rows in grids.items()]


def _width(cells: list[str]) -> int:
    return len(cells) - cells.count("")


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


def _sheet(path: str, name: str, delimiter: str, rows: Rows) -> Sheet:
    title = f"{path} (sheet {name})" if name else path
    start = _header_number(rows)
    header = rows[start]
    rows = {number: row for number, row in rows.items() if number > start and row != header}
    if not rows:
        raise LookalikeError(f"{title} has no rows below its header.")
    if delimiter:
        _check_lengths(title, delimiter, header, rows)
    columns: dict[str, list[str]] = {}
    for place, (label, *cells) in enumerate(itertools.zip_longest(header, *rows.values(), fillvalue=""), 1):
        if not label and any(cells):
            _log.warning(f"Column {place} of {title} has no name and is left out.")
        elif label and columns.setdefault(field_name(label), cells) != cells:
            raise LookalikeError(f"{title} has two columns named {label!r}; rename one.")
    return Sheet(title, name, delimiter, header, list(rows), columns)


def _check_lengths(title: str, delimiter: str, header: list[str], rows: Rows) -> None:
    """Refuse rows that are too long, as an unquoted delimiter shifts the rest of its row."""
    usual = max(len(header), statistics.mode(map(len, rows.values())))
    for number, cells in rows.items():
        if len(cells) > usual or any(cells[len(header) :]):
            raise LookalikeError(
                f"Row {number} of {title} has {len(cells)} cells but the header has {len(header)}; "
                f"put quotes around any cell that holds {delimiter!r}."
            )
    if short := [number for number, cells in rows.items() if len(cells) > 1 and any(header[len(cells) :])]:
        _log.warning(
            f"Rows of {title} with fewer cells than the header are taken to end in empty ones: "
            f"{len(short):,}, from row {short[0]}."
        )
