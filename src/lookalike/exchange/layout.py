"""What the formats of a data set have in common: each picture's split and name."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Hashable
from pathlib import Path

from ..catalogue import Catalogue, File
from ..images import could_be_image
from ..learning.splits import splits_of
from ..metadata.splits import usual_split
from ..progress import Progress
from ..storage import file_name
from .names import Names
from .parquet import shown_digest
from .pictures import SCANS, Sample, extension_for, say_left_out

ROLES = "train", "val", "test"
"""Each is held out from those before it."""
_OTHER_ROLES = {"dev": "val", "eval": "test", "evaluation": "test", "holdout": "test"}


def role_of(split: str) -> str:
    """What a split is for. One with an unknown name, such as `fold2`, counts as training data."""
    return usual_split(split) or _OTHER_ROLES.get(split.lower(), "train")


class Layout(ABC):
    """A format. It is made with the chosen files, and refuses those whose labels do not suit it."""

    needs_labels = True

    def __init__(self, catalogue: Catalogue, files: list[File], labels: str | None) -> None:
        self.catalogue, self.splits = catalogue, splits_of(catalogue, files)

    @abstractmethod
    def label_of(self, file: File) -> Hashable | None:
        """Equal for copies that are labelled alike; None for a picture without labels."""

    def is_corrected(self, file: File) -> bool:
        return False

    @abstractmethod
    def place(self, file: File, split: str, stem: str) -> Path:
        """Where a picture goes, without its extension. Each call gives another place."""

    @abstractmethod
    def finish(self, samples: list[Sample], folder: Path, progress: Progress) -> None:
        """Add the labels to the pictures in `folder`."""

    def admitted(self, files: list[File]) -> list[File]:
        unlabelled = [file for file in files if self.needs_labels and self.label_of(file) is None]
        say_left_out(unlabelled, "without labels")
        left_out = set(unlabelled)
        return [file for file in files if file not in left_out]

    def samples(self, files: list[File]) -> list[Sample]:
        splits = [self.splits.get(file.id) for file in files]
        if any(splits) and not all(splits):
            logging.getLogger("lookalike").warning(f"Put {splits.count(None):,} without a split into train.")
        # YOLO finds a label by replacing the last `images` in its picture's path.
        names, samples = Names(["images"]).for_each(split or "train" for split in splits), []
        for file, split in zip(files, splits, strict=True):
            format, name = self.catalogue.files.own_metadata(file.content)["format"], names[split or "train"]
            # A scan is often named after its patient or its UID.
            stem = shown_digest(self.catalogue, file) if format in SCANS else _stem(file.path)
            place = self.place(file, name, stem)
            samples.append(
                Sample(file, name, place.with_name(place.name + extension_for(file.path, format)), format)
            )
        return samples


def _stem(path: str) -> str:
    name = file_name(path)
    return os.path.splitext(name)[0] if could_be_image(name, b"") else name
