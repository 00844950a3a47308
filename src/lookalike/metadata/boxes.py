"""The objects that a data set marks in its pictures, and its classes."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..catalogue import Catalogue
from ..catalogue.fields import BOXES

OBJECTS = "objects"
"""The field that lists the names of a picture's boxes."""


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
    return {
        file: [Box(**box) for box in json.loads(text)] for file, text in catalogue.fields.boxes(files).items()
    }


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


def box_fields(boxes: Sequence[Box]) -> dict[str, str]:
    """What is stored for a picture with these boxes. `objects` is empty if it has none."""
    text = json.dumps([box.as_dict() for box in boxes], separators=(",", ":"))
    return {OBJECTS: "; ".join(sorted({box.name for box in boxes})), BOXES: text}


def fields_of_json(given: Any) -> dict[str, str]:
    """The fields for a list of what `Box.as_dict` gives; none for any other value."""
    try:
        boxes = [Box(**each) for each in given]
        is_sound = isinstance(given, list) and all(map(_is_sound, boxes))
    except (TypeError, OverflowError):
        return {}
    return {name: value for name, value in box_fields(boxes).items() if value} if is_sound else {}


def _is_sound(box: Box) -> bool:
    numbers = [
        box.x,
        box.y,
        box.width,
        box.height,
        *box.keypoints,
        *(each for part in box.polygons for each in part),
    ]
    return (
        isinstance(box.name, str)
        and box.name.isprintable()
        and bool(box.name)
        and all(map(math.isfinite, numbers))
        and isinstance(box.mask, dict | None)
    )
