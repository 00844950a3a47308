"""The JSON that goes with each sample of a WebDataset."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ..catalogue import Catalogue, File
from ..disk import is_within
from ..learning.folder_labels import folder_level
from ..metadata.boxes import boxes_of
from ..metadata.groups import grouping_fields
from ..metadata.splits import SPLIT
from .classes import NUMBER_FIELD
from .pictures import SCANS, Sample

_CORRECTED = "corrected_"
_SAID_ELSEWHERE = {"format", "width", "height", "frames", "duration", "caption", NUMBER_FIELD, SPLIT}
"""By the picture, the other members and the shard's name."""


class Records:
    """All have the same fields and types, as Hugging Face's loader keeps only those of a split's first five."""

    def __init__(
        self, catalogue: Catalogue, samples: list[Sample], label_of: Callable[[File], str | None]
    ) -> None:
        self._catalogue, self._label_of, self._roots = catalogue, label_of, list(catalogue.files.roots())
        counts, types = Counter[str](), defaultdict[str, set[type]](set)
        firsts: dict[tuple[str, str], int] = {}
        self.has_captions = False
        for sample in samples:
            self.has_captions = self.has_captions or bool(self.caption(sample))
            for name, value in self._fields(sample).items():
                counts[name] += 1
                types[name].add(type(value))
            for box in self._boxes(sample) or ():
                for attribute in box:
                    firsts.setdefault((sample.split, attribute), sample.file.id)
        self.leaders = set(firsts.values())
        """The files to put first: those of a split have every attribute of its boxes between them."""
        self._types = {
            name: str if str in own or counts[name] < len(samples) else float if float in own else int
            for name, own in sorted(types.items())
        }

    def of(self, sample: Sample) -> dict[str, Any]:
        fields, boxes = self._fields(sample), self._boxes(sample)
        record = {name: kind(fields.get(name, "")) for name, kind in self._types.items()}
        return record if boxes is None else record | {"boxes": boxes}

    def caption(self, sample: Sample) -> str:
        return str(self._catalogue.fields.metadata([sample.file.id])[sample.file.id].get("caption", ""))

    def _boxes(self, sample: Sample) -> list[dict[str, Any]] | None:
        boxes = boxes_of(self._catalogue, [sample.file.id]).get(sample.file.id)
        return None if boxes is None else [box.as_dict() for box in boxes]

    def _fields(self, sample: Sample) -> dict[str, Any]:
        """With their corrections and the class's name, and without paths of the source or a scan's identity."""
        file, fields = sample.file, self._catalogue.fields
        given, record = fields.metadata([file.id])[file.id], {}
        for name in sorted(given, key=lambda name: name.startswith(_CORRECTED)):
            field, value = name.removeprefix(_CORRECTED), given[name]
            if not (field in _SAID_ELSEWHERE or folder_level(field) or is_within(str(value), *self._roots)):
                record[field] = value
        if sample.format in SCANS:
            record.pop("date", None)
            for name, value in record.items():
                if grouping_fields([name.removeprefix("table_")]):
                    record[name] = fields.keyed(str(value))
        if (label := self._label_of(file)) and str(record.get("label")) != label:
            record["label"] = label
        return record
