"""The objects that a data set marks in its pictures, and its classes."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..catalogue import Catalogue, File
from ..catalogue.fields import BOXES

OBJECTS = "objects"
"""The field that lists the names of a picture's boxes."""
CLASS_KEYS = "category", "categories", "label", "labels", "category_id", "class"
DECIMALS = 6
_SAMPLE = 200

Named = tuple[str, list[float]]
"""A class, and x, y, width and height in pixels."""


@dataclass(frozen=True)
class Box:
    """An object in a picture. Coordinates are fractions of the upright picture's width and height.

    Attributes
    ----------
    name : str
        Its class.
    x, y, width, height : float
        Its top left corner and its size.
    crowd : bool
        Whether it covers many objects, as COCO's `iscrowd` says.
    polygons : list of list of float
        Its outline, if the labels have one: x, y, x, y and so on for each part. A turned box has its four corners.
    mask : dict or None
        COCO's run-length mask, with `size` and `counts`, as it was given.
    keypoints : list of float
        The x, y and visibility of each point of a pose.

    Examples
    --------
    >>> lookalike.Box("gull", 0.25, 0.5, 0.5, 0.25).as_dict()
    {'name': 'gull', 'x': 0.25, 'y': 0.5, 'width': 0.5, 'height': 0.25}
    """

    name: str
    x: float
    y: float
    width: float
    height: float
    crowd: bool = False
    polygons: Sequence[Sequence[float]] = ()
    mask: Mapping[str, Any] | None = None
    keypoints: Sequence[float] = ()

    def as_dict(self) -> dict[str, Any]:
        """The box as it stands in JSON, without the attributes that it lacks."""
        return {
            name: value
            for name, value in vars(self).items()
            if value or name in ("x", "y", "width", "height")
        }


def boxes_of(catalogue: Catalogue, files: Iterable[int]) -> dict[int, list[Box]]:
    """By file id. A file without a label is left out, and one whose label shows nothing has an empty list."""
    found = {}
    for file, text in catalogue.fields.boxes(files).items():
        if isinstance(stored := json.loads(text), list):
            found[file] = [Box(**box) for box in stored]
        elif (boxes := _from_pixels(catalogue, file, stored["pixels"])) is not None:
            found[file] = boxes
    return found


def _from_pixels(catalogue: Catalogue, id: int, pairs: Sequence[Named]) -> list[Box] | None:
    """A container's row is stored before its picture's size is known. The rows around it show its convention."""

    def size_of(file: File) -> tuple[float, float]:
        own = catalogue.files.own_metadata(file.content)
        return own["width"], own["height"]

    def sample_fits() -> bool:
        sample = catalogue.files.by_ids(catalogue.files.ids_within(folder)[:_SAMPLE])
        texts = catalogue.fields.boxes(each.id for each in sample)
        stored = {
            each: json.loads(texts[each.id]) for each in sample if texts.get(each.id, "").startswith("{")
        }
        return are_in_pixels(
            [(*bbox, *size_of(each)) for each in stored for _, bbox in stored[each]["pixels"]]
        )

    [file] = catalogue.files.by_ids([id])
    folder, sides = os.path.dirname(file.path), size_of(file) * 2
    if not catalogue.database.remember(("boxes fit", folder), sample_fits):
        return None
    shares = (np.divide([bbox for _, bbox in pairs], sides)).round(DECIMALS).tolist()
    return [Box(name, *box) for (name, _), box in zip(pairs, shares, strict=True)]


def are_in_pixels(rows: Sequence[Sequence[float]]) -> bool:
    """Of rows of x, y, width, height and the picture's size. Some sets give two corners, or fractions, instead."""
    if not rows:
        return True
    corners, sides, pictures = np.hsplit(np.array(rows, float), 3)
    outside = (corners + sides > 1.05 * pictures).any(axis=1)
    return not (sides.max() <= 1 or (outside.mean() > 0.1 and (sides >= corners).all()))


def classes_of(catalogue: Catalogue) -> list[tuple[int, str]]:
    """The number and name of each class of the loaded data sets, unused ones too, in the order of the numbers.

    The data set that was loaded first keeps its numbers. A later one's class whose number is taken gets a new one.
    """
    names: dict[int, str] = {}
    for source in catalogue.cells.sources():
        known = set(names.values())
        fresh = [each for each in catalogue.fields.options(source).get("classes", []) if each[1] not in known]
        displaced = [name for number, name in fresh if number in names]
        names = dict(fresh) | names
        names |= enumerate(displaced, max(names, default=0) + 1)
    return sorted(names.items())


def listed_names(names: Iterable[str]) -> str:
    """The value of the field `objects`."""
    return "; ".join(sorted(set(names)))


def turned(box: Box, orientation: int) -> Box:
    """The box once its picture is turned as that EXIF orientation says. Its mask is left behind."""

    def moved(numbers: Sequence[float], step: int = 2) -> list[float]:
        points = list(numbers)
        xs, ys = (
            (numbers[1::step], numbers[::step]) if orientation > 4 else (numbers[::step], numbers[1::step])
        )
        points[::step] = [round(1 - x, 9) for x in xs] if orientation in (2, 3, 6, 7) else xs
        points[1::step] = [round(1 - y, 9) for y in ys] if orientation in (3, 4, 7, 8) else ys
        return points

    corners = moved([box.x, box.y, round(box.x + box.width, 9), round(box.y + box.height, 9)])
    width, height = (box.height, box.width) if orientation > 4 else (box.width, box.height)
    x, y, polygons = min(corners[::2]), min(corners[1::2]), list(map(moved, box.polygons))
    return Box(box.name, x, y, width, height, box.crowd, polygons, None, moved(box.keypoints, 3))


def box_fields(boxes: Sequence[Box]) -> dict[str, str]:
    """What is stored for a picture with these boxes. `objects` is empty if it has none."""
    text = _json_writer()([box.as_dict() for box in boxes]).decode()
    return {OBJECTS: listed_names(box.name for box in boxes), BOXES: text}


@functools.cache
def _json_writer() -> Callable[[Any], bytes]:
    """Pydantic writes numbers several times as fast as `json`, and is slow to import."""
    from pydantic import TypeAdapter

    return TypeAdapter(Any).dump_json


def fields_of_record(record: Mapping[str, Any]) -> dict[str, str]:
    """For a sidecar's or a row's `objects`, or its `boxes` as `Box.as_dict` gives them; none for other values."""
    with suppress(ValueError):
        if pairs := named_boxes(record.get(OBJECTS)):
            return {OBJECTS: listed_names(name for name, _ in pairs), BOXES: json.dumps({"pixels": pairs})}
        if pairs == [] and isinstance(record[OBJECTS], dict):
            return {BOXES: "[]"}
    return _fields_of_list(record.get("boxes"))


def _fields_of_list(given: Any) -> dict[str, str]:
    with suppress(TypeError, OverflowError):
        if isinstance(given, list) and all(map(_is_sound, boxes := [Box(**each) for each in given])):
            return {name: value for name, value in box_fields(boxes).items() if value}
    return {}


def named_boxes(objects: Any) -> list[Named] | None:
    """From Hugging Face's `objects`, a record of lists or a list of records; None for any other value.

    A `ValueError` has the end of a sentence about the row.
    """

    def class_of(record: Mapping[str, Any]) -> Any:
        return next((record[key] for key in CLASS_KEYS if key in record), None)

    if isinstance(objects, list) and all(isinstance(each, dict) and "bbox" in each for each in objects):
        pairs = [(class_of(each), each["bbox"]) for each in objects]
    elif isinstance(objects, dict) and isinstance(boxes := objects.get("bbox"), list):
        classes = class_of(objects) or [None] * len(boxes)
        if not isinstance(classes, list) or len(classes) != len(boxes):
            raise ValueError("does not have one category for each bbox")
        pairs = list(zip(classes, boxes, strict=True))
    else:
        return None
    if not all(are_numbers(bbox) and len(bbox) == 4 for _, bbox in pairs):
        raise ValueError("has a bbox that is not four numbers")
    return [(class_name(name) or "object", bbox) for name, bbox in pairs]


def class_name(given: Any) -> str:
    """A name that can be an item of the field `objects`."""
    text = "" if given is None else str(given).encode(errors="replace").decode()
    return " ".join(re.sub(r"[\0-\x1f\x7f]", " ", text).replace(";", ",").split())


def are_numbers(given: Any) -> bool:
    """Whether it is a list of numbers that could be coordinates."""
    return isinstance(given, list) and all(type(each) in (int, float) and abs(each) < 1e9 for each in given)


def is_mask(given: Any) -> bool:
    """Whether it is None, or a run-length mask, whose counts are numbers or packed into text."""
    if not isinstance(given, dict) or given.keys() != {"size", "counts"}:
        return given is None
    counts = given["counts"]
    return are_numbers(given["size"]) and (
        counts.isascii() if isinstance(counts, str) else are_numbers(counts)
    )


def _is_sound(box: Box) -> bool:
    parts = [box.x, box.y, box.width, box.height], list(box.keypoints), *box.polygons
    is_named = bool(box.name) and box.name == class_name(box.name)
    is_whole = len(box.keypoints) % 3 == 0 and not any(len(part) % 2 for part in box.polygons)
    return (
        is_named
        and is_whole
        and type(box.crowd) is bool
        and all(map(are_numbers, parts))
        and is_mask(box.mask)
    )
