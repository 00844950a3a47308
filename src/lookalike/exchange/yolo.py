"""Ultralytics' YOLO format: `images/`, `labels/` and `data.yaml`."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ..metadata.boxes import Box
from ..progress import Progress
from .detection import BoxLayout
from .layout import ROLES, role_of
from .pictures import Sample

_log = logging.getLogger("lookalike")


class Yolo(BoxLayout):
    def finish(self, samples: list[Sample], folder: Path, progress: Progress) -> None:
        # YOLO counts from 0 without gaps, as COCO need not.
        names = [name for _, name in self.classes]
        numbers = {name: number for number, name in reversed(list(enumerate(names)))}
        points, outlined = self._task(samples)
        for done, sample in enumerate(samples, 1):
            boxes = (box for box in self.boxes(sample.file) if not box.crowd)
            rows = [_line(numbers[box.name], *_row(box, points, outlined)) for box in boxes]
            path = folder / "labels" / sample.split / f"{sample.place.stem}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes("".join(rows).encode())
            progress("Labelling", done, len(samples))
        # Without `path`, Ultralytics starts from this file's folder, wherever that is moved.
        settings = _splits({sample.split for sample in samples}) | {"names": dict(enumerate(names))}
        settings |= {"kpt_shape": [points, 3]} if points else {}
        (folder / "data.yaml").write_bytes(
            yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()
        )

    def _task(self, samples: list[Sample]) -> tuple[int, bool]:
        """How many keypoints each row has, or whether it is an outline. All rows must be of one kind."""
        counts, poses = Counter[str](), set[int]()
        for box in (box for sample in samples for box in self.boxes(sample.file)):
            counts["crowds"] += box.crowd
            if not box.crowd:
                counts.update(boxes=1, outlines=bool(box.polygons or box.mask), simple=_is_one_outline(box))
                poses.add(len(box.keypoints) // 3)
        points = max(poses) if len(poses) == 1 else 0
        outlined = not points and counts["simple"] == counts["boxes"]
        lost = [f"the boxes of crowds ({counts['crowds']:,})"] if counts["crowds"] else []
        lost += ["the outlines"] if counts["outlines"] and not outlined else []
        lost += ["the keypoints"] if len(poses) > 1 else []
        if lost:
            _log.warning(
                f"Left out what does not fit YOLO's rows: {', '.join(lost)}. --format coco keeps all."
            )
        return points, outlined


def _is_one_outline(box: Box) -> bool:
    """Whether YOLO, which then stores no box, would find the same one around its outline."""
    if len(box.polygons) != 1 or len(box.polygons[0]) < 6:
        return False
    xs, ys = box.polygons[0][::2], box.polygons[0][1::2]
    edges = np.array([min(xs), min(ys), max(xs), max(ys)]), np.array(_edges(box))
    return bool(np.abs(edges[0].clip(0, 1) - edges[1]).max() < 0.002)


def _edges(box: Box) -> list[float]:
    """Left, top, right and bottom. Ultralytics drops a picture that has a coordinate outside it."""
    return [_inside(each) for each in (box.x, box.y, box.x + box.width, box.y + box.height)]


def _inside(value: float) -> float:
    return min(max(0.0, value), 1.0)


def _row(box: Box, points: int, outlined: bool) -> Sequence[float]:
    if outlined:
        return [_inside(value) for value in box.polygons[0]]
    left, top, right, bottom = _edges(box)
    pose = [
        value if place % 3 == 2 else _inside(value) for place, value in enumerate(box.keypoints[: 3 * points])
    ]
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, *pose]


def _line(*values: float) -> str:
    return " ".join(f"{value:.6f}".rstrip("0").rstrip(".") for value in values) + "\n"


def _splits(names: set[str]) -> dict[str, Any]:
    """The keys `train` and `val`, which Ultralytics requires, and any `test`."""
    folders = {role: [f"images/{name}" for name in sorted(names) if role_of(name) == role] for role in ROLES}
    if not folders["val"]:
        stand_in = "train" if folders["train"] else "test"
        folders["val"] = folders[stand_in]
        _log.warning(f"There is no val split, and YOLO needs one, so data.yaml validates on {stand_in}.")
    keys = {role: list(own) if own[1:] else own[0] for role, own in folders.items() if own}
    return {"train": None} | keys
