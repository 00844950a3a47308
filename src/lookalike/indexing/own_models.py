"""Users' own models in a run: a trial before anything depends on one, and renaming one whose files have moved."""

import logging
from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue
from ..descriptors import Descriptor
from ..errors import LookalikeError, ModelUnavailable
from ..methods import Method
from ..methods.locations import locations_in, respelled
from ..vectors import clear


def try_out(descriptor: Descriptor) -> None:
    """Raise `ModelUnavailable` unless the model describes a picture."""
    try:
        descriptor(np.full((48, 64, 3), 128, np.uint8))
    except LookalikeError as error:
        raise ModelUnavailable(str(error)) from None


def follow_moves(catalogue: Catalogue, named: Sequence[Method]) -> None:
    """Where a newly named model is one that the index can no longer find, keep its vectors under the new name."""
    for descriptor in (each for method in named for each in method.descriptors if each.location):
        if old := _former_location(catalogue, descriptor):
            _rename(catalogue, old, str(descriptor.location))


def _former_location(catalogue: Catalogue, descriptor: Descriptor) -> str | None:
    if descriptor.location in catalogue.model_locations():
        return None
    for table in catalogue.vectors.tables().values():
        if table.weights == descriptor.identity():
            (old,) = locations_in(table.key)
            (held,) = catalogue.parse(table.key).descriptors
            try:
                if held.identity() != table.weights:
                    return old
            except ModelUnavailable:
                return old
    return None


def _rename(catalogue: Catalogue, old: str, new: str) -> None:
    def moved(text: str) -> str:
        return respelled(text, lambda location: new if location == old else location)

    with catalogue.database.writing():
        catalogue.vectors.respell(moved)
        catalogue.models.respell(moved)
    clear(catalogue)  # The matrices are kept under the old name.
    logging.getLogger("lookalike").info(f"The model {old} is now at {new}; its vectors are kept.")
