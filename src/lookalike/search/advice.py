"""Advice about an index, whose commands work as they are typed."""

import os

import numpy as np

from ..advice import Advice
from ..catalogue import Catalogue, default_folder
from ..catalogue.shards import whole_folder
from ..descriptors import Descriptor


def advise(
    catalogue: Catalogue, cause: str, remedy: str = "index", value: object = "", also: str = ""
) -> Advice:
    folder = str(whole_folder(catalogue.folder))
    is_default = os.path.realpath(default_folder().expanduser()) == folder
    return Advice.of(cause, remedy, value, "" if is_default else folder, also)


def reads_words(catalogue: Catalogue, descriptor: Descriptor) -> bool:
    """Whether its vectors in this index can be searched by words. No model is opened."""
    table, encoder = catalogue.vectors.table(descriptor), descriptor.text_encoder
    return encoder is not None and encoder.has_text_tower(table.weights if table else "")


def lacking_notes(catalogue: Catalogue, usable: np.ndarray, name: str) -> list[str]:
    """A note if some images are not among the `usable` frames."""
    lacking = np.count_nonzero(catalogue.files.shown_contents() > usable)
    return [advise(catalogue, f"{lacking:,} images lack {name}")] if lacking else []
