"""Labels that the user has corrected. They are a field of their own, so no file moves and no table changes."""

from collections.abc import Sequence

from ..catalogue import Catalogue
from ..catalogue.fields import Column, field_name
from ..errors import require
from ..indexing.overwrites import keep_miniatures
from .folder_labels import folder_level

MAX_LENGTH = 200


def corrections(catalogue: Catalogue, labels: str) -> Column | None:
    """The column of corrections to the labels of that field or folder level."""
    name = _field_for(labels)
    return catalogue.fields.column(name) if name in catalogue.fields.names() else None


def _field_for(labels: str) -> str:
    name = field_name(labels)
    return f"corrected_{'folder' if folder_level(name) == 1 else name}"


def correct(catalogue: Catalogue, ids: Sequence[int], label: str | None, labels: str) -> None:
    if not folder_level(field_name(labels)):
        catalogue.fields.column(labels)  # refuses a field that no image has
    if label is not None:
        label = " ".join(label.encode(errors="replace").decode().split())
        require(0 < len(label) <= MAX_LENGTH, f"A label has 1 to {MAX_LENGTH} characters.")
    with catalogue.database.writing():
        shown = {file.id for file in catalogue.files.by_ids(ids) if not file.missing}
        for id in ids:
            require(id in shown, f"No indexed image has the id {id}.")
        catalogue.cells.correct(ids, _field_for(labels), label)
    keep_miniatures(catalogue, files=ids)
