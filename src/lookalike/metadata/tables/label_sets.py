"""What the formats of data sets have in common. Each is loaded as a table with a row for each picture."""

import os
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ... import storage
from ..boxes import Box, class_name
from ..splits import is_usual_split, usual_split
from .keys import Key
from .matching import Matcher
from .sheets import Sheet


class LabelSet(ABC):
    sheet: Sheet
    """As far as it can be read without the index."""
    classes: Mapping[int, str] = {}
    has_boxes = False
    stamps: Mapping[str, str] = {}
    """After `keyed`: those of its other files and folders."""

    @abstractmethod
    def keyed(self, matcher: Matcher, column: str | None) -> tuple[Sheet, Key]:
        """Its rows, and the pictures that they name. `column` is the user's `--key`."""

    @abstractmethod
    def boxes(self, matcher: Matcher, files: Mapping[int, int]) -> Iterator[tuple[int, list[Box]]]:
        """After `keyed`: of these rows, each with its file's id, the boxes of those that have a label."""

    @abstractmethod
    def orphans(self, matcher: Matcher, key: Key) -> Iterable[str]:
        """After `keyed`: a path for each label whose picture does not exist, indexed or not."""


def distinct_classes(names: Mapping[Any, Any], used: Container[Any] = ()) -> dict[Any, str]:
    """By number. Boxes know their class by its name, so a repeated name gets its number; an unused one first."""
    found: dict[str, Any] = {}
    for number in sorted(names, key=lambda number: number not in used):
        name = class_name(names[number]) or str(number)
        found[f"{name} ({number})" if name in found else name] = number
    return {number: name for name, number in found.items()}


def split_named_by(path: str) -> str | None:
    """The split of a label file: that of its name, or of the folder that holds it or its `annotations`."""
    folder, name = os.path.split(path)
    if split := usual_split(name):
        return split
    if os.path.basename(folder).lower() == "annotations":
        folder = os.path.dirname(folder)
    above, name = os.path.split(folder)
    split = usual_split(name) if is_usual_split(name) else None
    # People try things out in folders called test.
    return None if split == "test" and splits_within(above) == {"test"} else split


def splits_within(folder: str) -> set[str | None]:
    """The splits that have a folder or an archive in this one."""
    with suppress(OSError):
        return {usual_split(name) for name in storage.list_names(folder) if is_usual_split(name)}
    return set()


def some(examples: Sequence[str]) -> str:
    """The end of a message that counts things."""
    return f"{len(examples):,}, such as {examples[0][:300]}"
