"""Label sets that list their pictures in one file, with boxes in pixels: COCO and Hugging Face's."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ... import storage
from ..boxes import DECIMALS, Box, are_in_pixels, are_numbers, turned
from .keys import IMAGE_NAME, Key, NoKey, find_key
from .label_sets import LabelSet, some
from .matching import Matcher
from .placing import place_names
from .sheets import Sheet, sounds_like_key

_log = logging.getLogger("lookalike")
_ORIENTATION = 0x0112

Size = tuple[float, float]


class Mark(NamedTuple):
    """A `Box` in pixels."""

    name: str
    bbox: Sequence[float]
    crowd: bool = False
    polygons: Sequence[np.ndarray] = ()
    mask: Mapping[str, Any] | None = None
    keypoints: Sequence[float] = ()


def as_numbers(given: Any) -> list[float] | None:
    """Converters from XML leave numbers as text."""
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(given, list) and are_numbers(numbers := list(map(float, given))):
            return numbers
    return None


def stated_size(record: Mapping[str, Any]) -> Size | None:
    size = as_numbers([record.get("width"), record.get("height")])
    return (size[0], size[1]) if size and min(size) >= 1 else None


@dataclass
class Annotations(LabelSet):
    sheet: Sheet
    split: str | None
    marks: Mapping[int, list[Mark]] = field(default_factory=dict)
    """By the place of each row that has a label."""
    sizes: Mapping[int, Size | None] = field(default_factory=dict)
    classes: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.has_boxes, self._home = bool(self.marks), ""

    def keyed(self, matcher: Matcher, column: str | None) -> tuple[Sheet, Key]:
        sheet, self._home = self.sheet, matcher.folder
        likely = [column] if column else filter(sounds_like_key, sheet.columns)
        for name in likely:
            cells = sheet.columns.get(name, [])
            if name == "file_name" or any(map(IMAGE_NAME.search, cells[:100])):
                matches, self._home = place_names(list(filter(None, cells)), matcher, self.split)
                if (key := Key(name, "file", cells, matches)).reach:
                    return sheet, key
                fault = "could each be several images" if matches else "match no indexed image"
                of_split = f" of the split {self.split}" if self.split else ""
                raise NoKey(
                    f"The file names in {sheet.title}, such as {max(cells)[:100]!r}, {fault}{of_split}."
                )
        return sheet, find_key(sheet, matcher, column)

    def orphans(self, matcher: Matcher, key: Key) -> Iterable[str]:
        return missing_files(self._home, key)

    def boxes(self, matcher: Matcher, files: Mapping[int, int]) -> Iterator[tuple[int, list[Box]]]:
        rows = {row: file for row, file in files.items() if row in self.marks}
        shown = matcher.sizes(rows.values())
        sizes = {row: self.sizes.get(row) or shown[file] for row, file in rows.items()}
        if not are_in_pixels([(*mark.bbox, *sizes[row]) for row in rows for mark in self.marks[row]]):
            _log.warning(
                f"The boxes of {self.sheet.title} do not fit its pictures as x, y, width and height in pixels, "
                "and are left out."
            )
            return
        sideways = {row for row, file in rows.items() if _is_sideways(sizes[row], shown[file])}
        paths = dict(matcher.files)
        turns = _turns({row: paths[file] for row, file in rows.items()}, sideways, sizes)
        if unsure := sorted(paths[rows[row]] for row in sideways - turns.keys()):
            _log.warning(
                f"Pictures whose width and height {self.sheet.title} gives the other way round get no boxes: "
                f"{some(unsure)}."
            )
        for row in rows:
            if row in turns or row not in sideways:
                boxes = _in_fractions(self.marks[row], sizes[row])
                yield row, [turned(box, turns[row]) for box in boxes] if row in turns else boxes


def missing_files(folder: str, key: Key) -> list[str]:
    """The paths, from that folder, of the key's file names that name nothing, in the index or outside it."""
    names = dict.fromkeys(cell for cell in key.cells if cell and cell not in key.matches)
    paths = [os.path.join(folder, name) for name in names if key.kind == "file"]
    there = storage.read_each(storage.exists, paths)
    return [path for path, exists in zip(paths, there, strict=True) if not exists]


def _is_sideways(stated: Size, shown: Size) -> bool:
    """Whether the stated shape is the picture's with a quarter turn. It may have been resized since."""
    ratio, own = math.log(stated[0] / stated[1]), math.log(shown[0] / shown[1])
    return abs(ratio + own) < min(0.02, abs(ratio - own))


def _turns(paths: Mapping[int, str], sideways: set[int], sizes: Mapping[int, Size]) -> dict[int, int]:
    """By row, the EXIF orientation that its boxes have yet to follow.

    Some tools draw on the upright picture and others on the stored one. Only a quarter turn shows which, so one
    such picture speaks for those that are upside down, mirrored or square.
    """

    def read(rows: Iterable[int]) -> list[tuple[int, int]]:
        rows = list(rows)
        return list(zip(rows, storage.read_each(_orientation, [paths[row] for row in rows]), strict=True))

    turns = {row: turn for row, turn in read(sideways) if turn > 4}
    others = read(paths.keys() - sideways) if turns else []
    return turns | {row: turn for row, turn in others if 1 < turn <= (8 if len(set(sizes[row])) == 1 else 4)}


def _orientation(path: str) -> int:
    from PIL import Image

    with (
        suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
        storage.open_file(path) as file,
        Image.open(file, formats=["JPEG", "PNG", "TIFF", "WEBP"]) as image,
    ):
        if (turn := image.getexif().get(_ORIENTATION, 1)) in range(1, 9):
            return int(turn)
    return 1


def _in_fractions(marks: Sequence[Mark], size: Size) -> list[Box]:
    """All pairs of one picture are scaled at once, as there may be 50 million numbers in a set."""
    parts = [part for mark in marks for part in (mark.bbox, *mark.polygons)]
    pairs = np.concatenate([[], *parts]).reshape(-1, 2)
    numbers, at, boxes = (pairs / size).round(DECIMALS).ravel().tolist(), 0, []
    for mark in marks:
        x, y, width, height = numbers[at : (at := at + 4)]
        polygons = [numbers[at : (at := at + len(part))] for part in mark.polygons]
        box = Box(mark.name, x, y, width, height, mark.crowd, polygons, mark.mask)
        if mark.keypoints:
            points = np.reshape(mark.keypoints, (-1, 3)) / (*size, 1)
            box = replace(box, keypoints=points.round(DECIMALS).ravel().tolist())
        boxes.append(box)
    return boxes
