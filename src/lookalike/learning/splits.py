"""Which part of a data set, such as train or test, a file is in."""

import functools
import os
import re
from collections.abc import Iterable

from ..catalogue import Catalogue, File
from ..disk import is_within
from ..metadata.splits import SPLIT, usual_split
from .folder_labels import is_split, names_split

_CONTAINER = re.compile(r".*\.(zip|tar|tgz|tar\.\w+|parquet)", re.IGNORECASE)


def splits_of(catalogue: Catalogue, files: Iterable[File], field: str | None = None) -> dict[int, str]:
    """By file id, the split of those that have one: the field's value, or else that of a folder or shard.

    The usual ones come out as `train`, `val` and `test`, however they are spelt. Others, such as `fold2`, stay.
    """
    is_known = field or SPLIT in catalogue.fields.names()
    column = catalogue.fields.column(field or SPLIT) if is_known else None
    roots = sorted(catalogue.files.roots(), key=len)
    roots_are_splits = len({_named(os.path.basename(root)) for root in roots} - {None}) > 1

    @functools.cache
    def of_folder(folder: str) -> str | None:
        """An indexed folder's own name counts only beside another split's: `~/test` is none."""
        root = next((root for root in roots if is_within(folder, root)), folder)
        top, names = os.path.basename(root), folder[len(root) :].replace(os.sep, "/").split("/")
        names = [top, *names] if roots_are_splits else [*names, top] if _CONTAINER.fullmatch(top) else names
        return next(filter(None, map(_named, names)), None)

    @functools.cache
    def of_value(value: str) -> str:
        return (usual_split(value) if is_split(value) else None) or value

    found = {}
    for file in files:
        if column and (value := column.of(file.id)) is not None:
            found[file.id] = of_value(str(value))
        elif not field and (split := of_folder(os.path.dirname(file.path))):
            found[file.id] = split
    return found


def _named(name: str) -> str | None:
    if not (match := names_split(name)):
        return None
    word = match[0].lower().rstrip("-_ ")
    return usual_split(word) or (word if word.startswith(("fold", "split")) else re.split(r"[^a-z]", word)[0])
