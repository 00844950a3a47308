"""The files under audit, with what several checks need to know of them."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import storage
from ..advice import Advice
from ..catalogue import Catalogue, File
from ..collection.selection import points_of
from ..duplicates.inventory import Inventory
from ..errors import LookalikeError
from ..learning.folder_labels import refuse_ambiguous_folders
from ..learning.labels import Labels, default_source, read_labels
from ..metadata.filters import Where, matching_files
from ..methods import Measure
from ..progress import Progress
from ..search.ranker import choose_ranker
from .results import Finding

_SPLIT = r"(train|val|valid|test)\d*"
_IN_DETECTION_SET = re.compile(rf"[/\\](images[/\\]{_SPLIT}|{_SPLIT}[/\\]images)$").search


class Options(NamedTuple):
    kinds: Sequence[str]
    labels: str | None
    splits: str | None
    method: str | None
    where: Where | None
    top: int | None
    progress: Progress


class Points(NamedTuple):
    """The pictures that have vectors, in an order that neither names nor the order of indexing affect."""

    stage: Measure
    contents: np.ndarray
    files: list[list[File]]
    array: np.ndarray


class DataSet:
    """The files under audit, without those that are deleted, changed or out of reach."""

    def __init__(self, catalogue: Catalogue, options: Options) -> None:
        self.catalogue, self.options, self.notes = catalogue, options, list[str]()
        self.logged: list[str] = []
        """Notes that the user has been given already."""
        self._wanted = matching_files(catalogue, options.where)
        self.inventory = Inventory(catalogue)
        self.boxed = catalogue.fields.boxed()
        """By the id of each file that a detection set labels, whether it has any box."""
        self.has_boxes = any(file.id in self.boxed for files in self.files().values() for file in files)
        self.labels = self._read_labels()

    def is_wanted(self, file: File) -> bool:
        return self._wanted is None or bool(self._wanted[file.id])

    def with_links(self, files: Sequence[File]) -> list[File]:
        """The files and their links. A link in another folder is one more example, though no copy on the disk."""
        return [name for file in files for name in (file, *self.inventory.aliases.get(file.id, ()))]

    def files(self) -> dict[bytes, list[File]]:
        """The files to check, by digest. One that a check finds unreadable drops out."""
        return {
            digest: wanted
            for digest, files in self.inventory.files.items()
            if (wanted := list(filter(self.is_wanted, self.with_links(files))))
        }

    def is_pinned(self, id: int, path: str) -> bool:
        """Whether its container, its bucket or its labels keep a file from ever being spare."""
        return (
            id in self.boxed or bool(_IN_DETECTION_SET(os.path.dirname(path))) or not storage.is_local(path)
        )

    def deleted(self) -> set[int]:
        """The ids of the files that the index still shows, but that are gone for good."""
        there = {
            id
            for files in self.inventory.files.values()
            for file in files
            for id in self.inventory.names(file.id)
        }
        there.update(file.id for file, _ in self.inventory.unchecked)
        return set(self.catalogue.files.shown()[:, 0].tolist()) - there

    def _read_labels(self) -> Labels | None:
        if not (files := [file for files in self.files().values() for file in files]):
            why = " ".join(self.inventory.notes()) or "Index some, or loosen the filter."
            raise LookalikeError(f"No image is left to audit. {why}")
        source = self.options.labels or default_source(self.catalogue)
        by_folders = not self.options.labels and source == "folder"
        if by_folders and self.has_boxes:
            return None  # The folders of a detection set are no classes.
        if by_folders and all(map(_IN_DETECTION_SET, {os.path.dirname(file.path) for file in files})):
            self.notes.append(
                Advice.of("This set's labels are not checked without its data.yaml or COCO file", "table")
            )
            return None
        labels = read_labels(self.catalogue, source)
        try:
            if by_folders:
                refuse_ambiguous_folders(file.path for file in files if labels.by_file[file.id] >= 0)
        except LookalikeError as error:
            self.notes.append(
                error.advice.worded(f"Labels are not checked. {error}") if error.advice else str(error)
            )
            return None
        return labels

    def label_of(self, file: File) -> str | None:
        if self.labels and (code := self.labels.by_file[file.id]) >= 0:
            return self.labels.names[code]
        return None

    @cached_property
    def points(self) -> Points:
        ranker, notes = choose_ranker(self.catalogue, self.options.method, learned=False)
        self.notes += notes
        space = ranker.first
        files = [each for each in self.files().values() if space.usable[each[0].content]]
        files.sort(key=lambda each: each[0].digest)
        contents = np.array([each[0].content for each in files], np.int64)
        return Points(ranker.method.first, contents, files, points_of(space, contents))

    def worst(
        self,
        files: Sequence[Sequence[File]],
        scores: np.ndarray,
        flagged: np.ndarray,
        reason: Callable[[int], str],
        suggested: Sequence[str] | None = None,
    ) -> list[Finding]:
        """Findings for the files of the flagged rows; or, if asked, of the `top` rows, flagged or not."""
        rows = np.argsort(-scores, kind="stable")
        rows = rows[: self.options.top] if self.options.top else rows[flagged[rows]]
        return [
            Finding(
                file.id,
                file.path,
                round(float(scores[row]), 4),
                reason(row),
                self.label_of(file),
                suggested[row] if suggested else None,
                flagged=bool(flagged[row]),
            )
            for row in rows.tolist()
            for file in files[row]
        ][: self.options.top]
