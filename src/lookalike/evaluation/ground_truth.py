"""The files that say what to ask and what is right, as they name things: TREC, tables, and Oxford's and Paris's."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import storage
from ..catalogue.fields import field_name
from ..disk import PathLike
from ..errors import LookalikeError
from ..metadata.tables.sheets import MAX_BYTES, Sheet, read_sheets, read_utf8
from . import trec
from .trec import IGNORED, Line

_QUERY_FILE = "_query.txt"
_OXFORD_GRADES = {"good": 1, "ok": 1, "junk": IGNORED}
_SIZE, _CORNERS = ("x", "y", "width", "height"), ("x1", "y1", "x2", "y2")
_NAME = "query"


class QueryBox(NamedTuple):
    picture: str
    corners: Sequence[float]
    """Left, top, right and bottom, in pixels of the upright picture."""
    name: str
    """What judgements and runs call it, if not by its picture."""
    label: str
    source: str
    """For messages."""


def is_list(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".txt")


def read_list(path: PathLike) -> list[str]:
    lines = map(str.strip, read_utf8(os.fspath(path), MAX_BYTES).splitlines())
    return [line.strip('"') for line in lines if line]


def is_oxford(qrels: PathLike | None) -> bool:
    return bool(qrels and storage.is_dir(os.fspath(qrels)))


def judgements(qrels: PathLike) -> Iterator[Line]:
    path = os.fspath(qrels)
    if is_oxford(path):
        return _oxford_judgements(path)
    return _table_judgements(path) if path.lower().endswith((".csv", ".xlsx")) else trec.qrels_lines(path)


def _table_judgements(path: str) -> Iterator[Line]:
    sheet = _read_sheet(path)
    if len(sheet.columns) != 2:
        raise LookalikeError(f"{path} must have two columns: each query, and the images that it should find.")
    for number, query, images in zip(sheet.numbers, *sheet.columns.values(), strict=True):
        if not query:
            raise LookalikeError(f"Row {number} of {path} names no query.")
        yield from [Line(query, image, 1) for image in images.replace(";", " ").split()] or [
            Line(query, "", 0)
        ]


def _read_sheet(path: str) -> Sheet:
    sheet = read_sheets(path)[0]
    if re.search(r"\.|\d\W*$", sheet.header[0]) and sheet.header[0] not in _CORNERS:
        raise LookalikeError(f"{path} begins with {sheet.header[0]}; give it a row of column names.")
    return sheet


def read_boxes(qrels: PathLike | None, table: PathLike | None, labels: str | None) -> list[QueryBox]:
    """Oxford's, or else the table's. Those have labels only if `labels` is one of its columns."""
    if qrels and is_oxford(qrels):
        return _oxford_boxes(qrels)
    return _table_boxes(table, field_name(labels or "")) if table else []


def _table_boxes(table: PathLike, labels: str) -> list[QueryBox]:
    sheet = _read_sheet(os.fspath(table))
    columns, blank = sheet.columns, [""] * len(sheet.numbers)
    sides = next((each for each in (_SIZE, _CORNERS) if columns.keys() >= set(each)), None)
    pictures = next(
        (cells for name, cells in columns.items() if name not in (*_SIZE, *_CORNERS, _NAME)), None
    )
    if not sides or not pictures:
        raise LookalikeError(
            f"{table} needs a column of pictures, and then {', '.join(_SIZE)} or {', '.join(_CORNERS)}."
        )
    boxes, names = [], set()
    for row, number in enumerate(sheet.numbers):
        source, name = f"row {number} of {table}", columns.get(_NAME, blank)[row]
        if name in names:
            raise LookalikeError(f"The query {name} in {source} is named twice; give each box its own name.")
        names |= {name} - {""}
        corners = _corners([columns[side][row] for side in sides], sides, source)
        boxes.append(QueryBox(pictures[row], corners, name, columns.get(labels, blank)[row], source))
    if all(max(box.corners) < 2 for box in boxes):
        raise LookalikeError(f"The boxes of {table} look like fractions; give them in pixels.")
    return boxes


def _corners(texts: Sequence[str], sides: Sequence[str], source: str) -> list[float]:
    numbers = list(map(trec.number_in, texts))
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
        raise LookalikeError(f"Cannot read the box in {source}; it needs four numbers, {' '.join(sides)}.")
    left, top, right, bottom = numbers
    if sides == _SIZE:
        right, bottom = left + right, top + bottom
    if right <= left or bottom <= top:
        raise LookalikeError(f"The box in {source} is empty; its numbers must be {' '.join(sides)}.")
    return [left, top, right, bottom]


def _oxford_boxes(folder: PathLike) -> list[QueryBox]:
    """The query `all_souls_1` has the label `all_souls`."""
    boxes = []
    for name in _oxford_queries(os.fspath(folder)):
        path = os.path.join(folder, name + _QUERY_FILE)
        picture, *numbers = " ".join(read_list(path)).split() or [""]
        corners, label = _corners(numbers, _CORNERS, path), re.sub(r"_\d+$", "", name)
        boxes.append(QueryBox(picture.removeprefix("oxc1_"), corners, name, label, path))
    return boxes


def _oxford_judgements(folder: str) -> Iterator[Line]:
    for name in _oxford_queries(folder):
        yield Line(name, "", 0)
        for kind, grade in _OXFORD_GRADES.items():
            if not storage.is_file(path := os.path.join(folder, f"{name}_{kind}.txt")):
                raise LookalikeError(f"There is no {path}; each query needs its good, ok and junk files.")
            yield from (Line(name, image, grade) for image in read_list(path))


def _oxford_queries(folder: str) -> list[str]:
    names = [name for name in storage.list_names(folder) if name.endswith(_QUERY_FILE) and name[0] != "."]
    if not names:
        raise LookalikeError(
            f"There is no *{_QUERY_FILE} in {folder}; give Oxford's or Paris's ground truth, or a qrels file."
        )
    return sorted(name.removesuffix(_QUERY_FILE) for name in names)


def files_of(qrels: PathLike) -> list[PathLike]:
    if not is_oxford(qrels):
        return [qrels]
    kinds = "query", *_OXFORD_GRADES
    names = _oxford_queries(os.fspath(qrels))
    return [os.path.join(qrels, f"{name}_{kind}.txt") for name in names for kind in kinds]
