"""Which part of a data set, such as train or test, a file is in."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..catalogue import Catalogue, File
from ..disk import is_within
from ..metadata.splits import SPLIT, usual_split
from ..storage import is_container_name
from .folder_labels import is_split, names_split


def splits_of(catalogue: Catalogue, files: Iterable[File], field: str | None = None) -> dict[int, str]:
    """By file id, the split of those that have one: the field's value, or else that of a folder or shard.

    The usual ones come out as `train`, `val` and `test`, however they are spelt. Others, such as `fold2`, stay.
    """
    is_known = field or SPLIT in catalogue.fields.names()
    column = catalogue.fields.column(field or SPLIT) if is_known else None
    of_folder = _by_folder(catalogue)

    @functools.cache
    def of_value(value: str) -> str:
        return (usual_split(value) if is_split(value) else None) or value

    found = {}
    for file in files:
        if column and (value := column.of(file.id)) is not None:
            found[file.id] = of_value(str(value))
        elif not field and (split := of_folder.get(os.path.dirname(file.path))):
            found[file.id] = split
    return found


def _by_folder(catalogue: Catalogue) -> dict[str, str | None]:
    """The split of each folder of pictures: that of the first folder on the way down that is one."""
    roots = sorted(catalogue.files.roots(), key=len)
    lineages, children = {}, defaultdict[str, set[str]](set)
    for folder in catalogue.fields.column("folder").values if catalogue.files.counts()[0] else []:
        root = next((root for root in roots if is_within(folder, root)), folder)
        lineage, above = list[tuple[str, str]](), folder
        while len(above) > len(root):
            above, name = os.path.split(above)
            lineage.insert(0, (above, name))
            children[above].add(name)
        lineages[folder] = os.path.basename(root), lineage
    splits = {folder: _splits_among(names) for folder, names in children.items()}
    # An indexed folder's own name counts only beside another split's: `~/test` is none.
    tops = {top: _named(top) for top in map(os.path.basename, roots)}
    several = len(set(tops.values()) - {None}) > 1
    found = {}
    for folder, (top, lineage) in lineages.items():
        below = [splits[above].get(name) for above, name in lineage]
        own = [tops.get(top)] if several or is_container_name(top) else []
        found[folder] = next(filter(None, own + below if several else below + own), None)
    return found


def _splits_among(names: Collection[str]) -> dict[str, str]:
    """Of the folders in one, the splits. Among `bus` and `car`, `train` and `test_tube` are classes."""
    named = {name: split for name in names if (split := _named(name))}
    plain = {name: split for name, split in named.items() if is_split(name) or is_container_name(name)}
    if len(set(named.values())) > 1 and 2 * len(named) > len(names):
        return named
    return plain if len(set(plain.values())) > 1 or len(plain) == len(names) else {}


def _named(name: str) -> str | None:
    if not (match := names_split(name)):
        return None
    word = match[0].lower().rstrip("-_ ")
    return usual_split(word) or (word if word.startswith(("fold", "split")) else re.split(r"[^a-z]", word)[0])
