"""A COCO file of instances, keypoints or captions."""

import logging
import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from ...errors import LookalikeError
from ..boxes import OBJECTS, are_numbers, is_mask, listed_names
from ..records import flattened
from ..splits import SPLIT
from .annotations import Annotations, Mark, as_numbers, stated_size
from .label_sets import distinct_classes, some
from .rows import check_size
from .sheets import Sheet

Record = dict[str, Any]


def with_arrays(record: Record) -> Record:
    """A hook for the JSON parser. Sound polygons become a tuple of arrays, which take a quarter of the memory."""
    if (parts := record.get("segmentation")) and isinstance(parts, list):
        parts = parts if isinstance(parts[0], list) else [parts]  # Some tools leave out the outer list.
        with suppress(TypeError, ValueError, OverflowError):
            if all(len(part) % 2 == 0 and sum(map(abs, part)) < 1e12 for part in parts):
                record["segmentation"] = tuple(np.array(part, np.float64) for part in parts if part)
    return record


def read_coco(data: Record, path: str, split: str | None) -> Annotations:
    images, annotations, categories = (
        _records(data, name, path) for name in ("images", "annotations", "categories")
    )
    check_size(len(images), 1, path)
    rows = {str(image.get("id")): row for row, image in enumerate(images)}
    if len(rows) < len(images):
        twice = next(image for row, image in enumerate(images) if rows[str(image.get("id"))] != row)
        raise LookalikeError(
            f"Two images of {path} have the id {str(twice.get('id'))[:100]}; give each its own."
        )
    names = [_file_name(image, row, path) for row, image in enumerate(images)]
    used = {str(each["category_id"]) for each in annotations if "category_id" in each}
    known = {str(each.get("id")): each.get("name", "") for each in categories}
    classes = distinct_classes(known | dict.fromkeys(sorted(used - known.keys()), ""), used)

    objects, captions = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    marks, faulty = defaultdict[int, list[Mark]](list), dict[int, str]()
    for number, annotation in enumerate(annotations, 1):
        if (row := rows.get(image_id := str(annotation.get("image_id")))) is None:
            row = rows[image_id] = len(names)
            names.append(f"{os.path.basename(path)}#image_id={image_id}")
        if "caption" in annotation:
            captions[row] += map(str, flattened({"caption": annotation["caption"]}).values())
        if "category_id" in annotation:
            objects[row].append(name := classes[str(annotation["category_id"])])
            try:
                marks[row] += _marks(annotation, name)
            except ValueError as error:
                faulty[row] = f"{names[row]} (annotation {number:,} {error})"
    if faulty:
        logging.getLogger("lookalike").warning(
            f"Pictures with a faulty annotation in {path} get no boxes: {some(list(faulty.values()))}."
        )

    places = range(len(names))
    splits = [str(flattened({SPLIT: image.get(SPLIT)}).get(SPLIT, split or "")) for image in images]
    columns = {
        SPLIT: splits + [""] * (len(names) - len(images)),
        OBJECTS: [listed_names(objects.get(row, ())) for row in places],
        "caption": ["\n".join(captions.get(row, ())) for row in places],
    }
    columns = {"file_name": names} | {name: cells for name, cells in columns.items() if any(cells)}
    has_boxes = any(marks.values()) or (data.get("annotations") == [] and bool(categories))
    return Annotations(
        Sheet(path, "", "", list(columns), [row + 1 for row in places], columns, plain=columns.keys()),
        split,
        {row: marks[row] for row in places if has_boxes and row not in faulty},
        dict(enumerate(map(stated_size, images))),
        {int(number): name for number, name in classes.items() if number.isdecimal() and len(number) < 19},
    )


def _records(data: Record, name: str, path: str) -> list[Record]:
    records = data.get(name) or []
    if not (isinstance(records, list) and all(isinstance(each, dict) for each in records)):
        raise LookalikeError(f"{path} is no COCO file, as its {name} are not a list of objects.")
    return records


def _file_name(image: Record, row: int, path: str) -> str:
    """LVIS gives only an address, which ends in the picture's folder and name."""
    given = image.get("file_name") or "/".join(str(image.get("coco_url", "")).split("/")[-2:])
    if not (name := flattened({"name": given}).get("name")):
        raise LookalikeError(f"Image {row + 1:,} of {path} has no file_name.")
    return str(name)


def _marks(annotation: Record, name: str) -> list[Mark]:
    """One, or none if the annotation gives only a class."""
    outline, bbox, keypoints = (annotation.get(each) or [] for each in ("segmentation", "bbox", "keypoints"))
    mask, polygons = (outline, ()) if isinstance(outline, dict) else (None, outline or ())
    mask = mask and {part: mask.get(part) for part in ("size", "counts")}
    if not (isinstance(polygons, tuple) and is_mask(mask)):
        raise ValueError("has a segmentation that is neither pairs of numbers nor a mask")
    if polygons and not bbox:
        points = np.concatenate(polygons).reshape(-1, 2)
        bbox = np.r_[points.min(axis=0), np.ptp(points, axis=0)].tolist()
    if not bbox:
        return []
    if not ((bbox := as_numbers(bbox)) and len(bbox) == 4 and min(bbox[2:]) >= 0):
        raise ValueError("has a bbox that is not x, y, width and height")
    if keypoints and not (are_numbers(keypoints) and len(keypoints) % 3 == 0):
        raise ValueError("has keypoints that are not triples of numbers")
    return [Mark(name, bbox, annotation.get("iscrowd") in (1, "1"), polygons, mask, keypoints)]
