"""The visible sheets of an xlsx workbook, as the text that their cells show."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from ...errors import LookalikeError

MAX_UNPACKED_BYTES = 300_000_000

_LAST_ROW = 2**20
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(data: bytes, path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    with _explaining(path):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise LookalikeError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB; save it as CSV."
            )
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    with closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _rows(sheet, path)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions.
            yield
    except LookalikeError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or number parser alike.
        raise LookalikeError(f"{path} is damaged or is no xlsx workbook; save it as xlsx or CSV.") from error


def _rows(sheet: Any, path: Path) -> Iterator[list[str]]:
    with _explaining(path):
        with sheet._get_source() as source:  # The streaming reader tells of neither merges nor formulas.
            markup = source.read()
        if formula := _UNCALCULATED.search(markup):
            raise LookalikeError(
                f"The formula in {formula[1].decode()} of {path} has no saved result; "
                "open the workbook in a spreadsheet program and save it."
            )
        merges: dict[int, list[tuple[int, int]]] = {}
        for area in _MERGED.findall(markup):
            left, top, _, bottom = range_boundaries(area.decode())
            merges.setdefault(top, []).append((left - 1, bottom))
        sheet.reset_dimensions()  # Some programs state them wrongly.
        carried: dict[int, tuple[str, int]] = {}
        for number, row in zip(range(1, _LAST_ROW + 1), sheet.iter_rows(), strict=False):
            cells = {place: _shown(cell) for place, cell in enumerate(row) if cell.value is not None}
            carried = {place: each for place, each in carried.items() if cells and each[1] >= number}
            cells |= {place: text for place, (text, _) in carried.items()}
            carried |= {place: (cells.get(place, ""), bottom) for place, bottom in merges.get(number, [])}
            yield [cells.get(place, "") for place in range(max(cells, default=-1) + 1)]


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", unescape(value)).encode(errors="replace").decode()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        moment = (value + timedelta(seconds=0.5)).replace(microsecond=0)
        return (moment.date() if moment.time() == time() else moment).isoformat()
    if isinstance(value, int | float) and value == int(value) and abs(value) < 1e20:
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(digits)
    return f"{value:.15g}" if isinstance(value, float) else str(value)
