"""Which part of a data set, such as train or test, a file is in."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile

from ..catalogue import Catalogue, File
from ..disk import is_within
from ..learning.folder_labels import names_split
from ..learning.labels import group_fields

_USUAL_FIELD = "split"


class Splits:
    def __init__(self, catalogue: Catalogue, field: str | None) -> None:
        if not field and _USUAL_FIELD in catalogue.fields.names():
            field = _USUAL_FIELD
        self._catalogue, self._column = catalogue, catalogue.fields.column(field) if field else None
        self._roots = list(catalogue.files.roots())

    def of(self, files: Sequence[File]) -> dict[File, str]:
        """Each file's split, if it has one: the field's value, or else the first folder with a split's name.

        Folders that the files share, and those above the indexed ones, do not count: `~/dev` is no split.
        """
        if self._column:
            return {file: str(value) for file in files if (value := self._column.of(file.id)) is not None}
        folders = [os.path.dirname(file.path).split(os.sep) for file in files]
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))
        found = {}
        for file, names in zip(files, folders, strict=True):
            above = min((root.count(os.sep) for root in self._roots if is_within(file.path, root)), default=0)
            if name := next(filter(names_split, names[max(shared, above) :]), None):
                found[file] = name
        return found

    def notes_on_cases(self, files: Sequence[File]) -> Iterable[str]:
        """Notes on patients or cases that lie in several splits, which leak as copies do."""
        for field in group_fields(self._catalogue):
            column, cases = self._catalogue.fields.column(field), defaultdict(list)
            for file in files:
                if (value := column.of(file.id)) is not None:
                    cases[str(value)].append(file)
            if torn := [value for value, own in cases.items() if len(set(self.of(own).values())) > 1]:
                yield f"Values of {field} that lie in several splits: {len(torn):,}, such as {min(torn)}."
