"""What a file is labelled as: by tables, by corrections, and by its folder where folders are known to be classes."""

import os
from collections.abc import Iterable, Mapping

from ...catalogue import Catalogue, File
from ...catalogue.fields import field_name, folded
from ...disk import is_within
from ...learning.folder_labels import folder_label, folder_level, is_split

_CORRECTED = "corrected_"

Labels = dict[str, str]
"""By field."""


def read_labels(catalogue: Catalogue, files: Iterable[File]) -> dict[int, Labels]:
    """By file id."""
    files, labels, roots = list(files), {}, list(catalogue.files.roots())
    cells = catalogue.cells.shown(file.id for file in files)
    names = [name.removeprefix(_CORRECTED) for name in catalogue.fields.table_names()] if cells else []
    if lesson := catalogue.models.request():
        names.append(field_name(lesson["labels"] or "folder"))
    levels = {name: level for name in names if (level := folder_level(name))}
    for file in files:
        own = {name: folder_label(file.path, level) for name, level in levels.items()}
        if found := _class_in_split(file.path, roots):
            own["folder"] = found
        for name in sorted(values := cells.get(file.id, {}), key=lambda name: name.startswith(_CORRECTED)):
            own[name.removeprefix(_CORRECTED)] = values[name]
        labels[file.id] = own
    return labels


def _class_in_split(path: str, roots: list[str]) -> str | None:
    """`cats`, for `train/cats/1.jpg`."""
    split, name = os.path.split(os.path.dirname(path))
    return name if is_split(os.path.basename(split)) and is_within(split, *roots) else None


def conflict(own: Mapping[str, str], kept: Mapping[str, str]) -> str | None:
    """In words, a label in which a copy differs from the file that would stay."""
    for name, value in own.items():
        if folded(kept.get(name, value)) != folded(value):
            return f"has another {'class' if folder_level(name) else name} than the best"
    return None
