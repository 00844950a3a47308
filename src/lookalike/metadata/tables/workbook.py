"""The visible sheets of an xlsx workbook, as the text that their cells show."""

import io
import itertools
import posixpath
import re
import warnings
from contextlib import closing
from datetime import datetime, time, timedelta
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import ZipFile

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import REL_NS, SHEET_MAIN_NS

from ...errors import LookalikeError
from .rows import Rows, filled

MAX_UNPACKED_BYTES = 300_000_000

_LAST_ROW = 2**20
_ROW, _FORMULA, _VALUE, _MERGE = (f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "f", "v", "mergeCell"))


def read_workbook(data: bytes, path: str) -> dict[str, Rows]:
    try:
        with ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and extensions.
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise LookalikeError(
                    f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB; save it as CSV."
                )
            with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
                sheets = {each.title: _rows(each, path) for each in book if each.sheet_state == "visible"}
            # openpyxl tells of merges only by making an object of every cell, with no limit.
            [main] = _related(archive, "", "officeDocument").values()
            parts = _related(archive, main, "worksheet")
            for sheet in ElementTree.fromstring(archive.read(main)).iterfind(".//{*}sheet"):
                if rows := sheets.get(sheet.attrib["name"]):
                    with archive.open(parts[sheet.attrib[f"{{{REL_NS}}}id"]]) as markup:
                        _fill_down(rows, _merged_areas(markup, path))
            return sheets
    except LookalikeError:
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or number parser alike.
        raise LookalikeError(f"{path} is damaged or is no xlsx workbook; save it as xlsx or CSV.") from error


def _related(archive: ZipFile, part: str, kind: str) -> dict[str, str]:
    """The parts of one kind that `part` refers to, by their ids."""
    folder, name = posixpath.split(part)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    wanted = [link.attrib for link in links if link.get("Type") == f"{REL_NS}/{kind}"]
    return {link["Id"]: posixpath.join(folder, link["Target"]).lstrip("/") for link in wanted}


def _rows(sheet: Any, path: str) -> Rows:
    def texts(row: Any) -> list[str]:
        last = max((place for place, cell in enumerate(row, 1) if cell.value is not None), default=0)
        return list(map(_shown, row[:last]))

    sheet.reset_dimensions()  # Some programs state them wrongly.
    return filled(map(texts, itertools.islice(sheet.iter_rows(), _LAST_ROW)), path)


def _merged_areas(markup: IO[bytes], path: str) -> list[str]:
    """The sheet's merged ranges. It refuses a formula without a result, which would pass for an empty cell."""
    areas = []
    for _, element in ElementTree.iterparse(markup):
        if element.tag == _MERGE:
            areas.append(element.attrib["ref"])
        elif element.tag == _ROW:
            for cell in element:
                if (
                    cell.find(_FORMULA) is not None
                    and not cell.findtext(_VALUE)
                    and cell.get("t", "n") == "n"
                ):
                    raise LookalikeError(
                        f"The formula in {cell.get('r', 'a cell')} of {path} has no saved result; "
                        "open the workbook in a spreadsheet program and save it."
                    )
            element.clear()
    return areas


def _fill_down(rows: Rows, areas: list[str]) -> None:
    """Give the text of a cell that is merged over several rows to each of them."""
    done = dict[int, int]()
    for left, top, _, bottom in sorted(map(range_boundaries, areas)):
        text = "".join(rows.get(top, [])[left - 1 : left])
        if text and top > done.get(left, 0):  # Only in a damaged file do areas overlap.
            done[left] = bottom
            for row in filter(None, map(rows.get, range(top, min(bottom, _LAST_ROW) + 1))):
                row += [""] * (left - len(row))
                row[left - 1] = text


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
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
