"""CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from .disk import PathLike
from .errors import LookalikeError


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that would run as a formula gets an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def write_csv(path: PathLike, data: bytes) -> None:
    try:
        Path(path).write_bytes(data)
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror}.") from None


def _inert(cell: object) -> object:
    runs = isinstance(cell, str) and (
        cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(tuple("\t\r"))
    )
    return f"'{cell}" if runs else cell
