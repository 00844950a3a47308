"""COCO's format: `images/SPLIT/` and `annotations/instances_SPLIT.json`."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ..metadata.boxes import Box
from ..progress import Progress
from .detection import BoxLayout
from .pictures import Sample


class Coco(BoxLayout):
    def finish(self, samples: list[Sample], folder: Path, progress: Progress) -> None:
        categories = [{"id": number, "name": name} for number, name in self.classes]
        ids = {name: number for number, name in reversed(self.classes)}
        # From 1, as COCO's evaluation takes the id 0 for no match.
        annotation_ids, done = itertools.count(1), itertools.count(1)

        def annotations(own: dict[int, Sample]) -> Iterator[dict[str, Any]]:
            for image, sample in own.items():
                size = self._size(sample)
                for box in self.boxes(sample.file):
                    named = {"id": next(annotation_ids), "image_id": image, "category_id": ids[box.name]}
                    yield named | _geometry(box, **size)
                progress("Labelling", next(done), len(samples))

        (folder / "annotations").mkdir()
        for split in sorted({sample.split for sample in samples}):
            own = {image: sample for image, sample in enumerate(samples, 1) if sample.split == split}
            images = (
                {"id": image, "file_name": each.place.name, **self._size(each)} for image, each in own.items()
            )
            with open(folder / "annotations" / f"instances_{split}.json", "x", encoding="ascii") as file:
                _write(file, licenses=[], categories=categories, images=images, annotations=annotations(own))

    def _size(self, sample: Sample) -> dict[str, int]:
        fields = self.catalogue.files.own_metadata(sample.file.content)
        return {side: fields[side] for side in ("width", "height")}


def _write(file: TextIO, **lists: Iterable[dict[str, Any]]) -> None:
    """An item at a time, each on a line of its own."""
    file.write('{"info": {}')
    for name, items in lists.items():
        file.write(f',\n"{name}": [')
        file.writelines(f"{',' if place else ''}\n{json.dumps(item)}" for place, item in enumerate(items))
        file.write("]")
    file.write("}\n")


def _geometry(box: Box, width: int, height: int) -> dict[str, Any]:
    def in_pixels(values: Sequence[float], *scales: int) -> list[float]:
        return [round(value * scale, 2) for value, scale in zip(values, itertools.cycle(scales))]

    bbox = in_pixels([box.x, box.y, box.width, box.height], width, height)
    polygons = [in_pixels(polygon, width, height) for polygon in box.polygons]
    area = sum(map(_area, polygons)) or _mask_area(box) or bbox[2] * bbox[3]
    geometry = {
        "bbox": bbox,
        "area": round(area, 2),
        "iscrowd": int(box.crowd),
        "segmentation": box.mask or polygons,
    }
    if box.keypoints:
        visible = sum(visibility > 0 for visibility in box.keypoints[2::3])
        geometry |= {"keypoints": in_pixels(box.keypoints, width, height, 1), "num_keypoints": visible}
    return geometry


def _area(polygon: list[float]) -> float:
    """The shoelace formula."""
    xs, ys = np.reshape(polygon[: len(polygon) // 2 * 2], (-1, 2)).T
    return abs(float(xs @ np.roll(ys, 1) - ys @ np.roll(xs, 1))) / 2


def _mask_area(box: Box) -> int:
    """0 unless it has a mask whose runs are a plain list."""
    runs = (box.mask or {}).get("counts")
    return sum(runs[1::2]) if isinstance(runs, list) else 0
