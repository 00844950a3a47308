"""What YOLO and COCO have in common: pictures in `images/SPLIT/`, their boxes, and numbered classes."""

from collections.abc import Hashable
from functools import cached_property
from pathlib import Path

from ..catalogue import Catalogue, File
from ..errors import LookalikeError, require
from ..metadata.boxes import Box, boxes_of, classes_of
from .layout import Layout
from .names import Names


class BoxLayout(Layout):
    """A picture that was never labelled is left out, since a detector would learn that it shows nothing."""

    def __init__(self, catalogue: Catalogue, files: list[File], labels: str | None) -> None:
        super().__init__(catalogue, files, labels)
        require(not labels, "--labels gives a picture's class, and in this format each box has its own.")
        if all(self.label_of(file) is None for file in files):
            raise LookalikeError(
                "None of the chosen images has boxes; load a COCO file or a data.yaml with `index --metadata`. "
                "For a class a picture, use --format folders."
            )
        self._names = Names()

    def boxes(self, file: File) -> list[Box]:
        """Read for each file in turn, as all the outlines together can be larger than memory."""
        return boxes_of(self.catalogue, [file.id])[file.id]

    def label_of(self, file: File) -> Hashable | None:
        boxes = boxes_of(self.catalogue, [file.id]).get(file.id)
        return None if boxes is None else tuple(sorted(box.name for box in boxes))

    def place(self, file: File, split: str, stem: str) -> Path:
        return Path("images", split, self._names.new(stem))

    @cached_property
    def classes(self) -> list[tuple[int, str]]:
        """The numbers and names. Those of the whole index are listed, so that any two exports agree."""
        known = classes_of(self.catalogue)
        unnumbered = {
            box.name
            for file in self.catalogue.files.every()
            for box in boxes_of(self.catalogue, [file.id]).get(file.id, ())
        } - {name for _, name in known}
        return [*known, *enumerate(sorted(unnumbered), known[-1][0] + 1 if known else 0)]
