"""Commands to suggest, which work as they are typed."""

import os
import shlex

import numpy as np

from ..catalogue import Catalogue, default_folder
from ..descriptors import Descriptor


def index_command(catalogue: Catalogue, *options: str) -> str:
    """`lookalike index` with these options, for this index."""
    is_default = os.path.realpath(default_folder().expanduser()) == str(catalogue.folder)
    where = [] if is_default else ["--index", str(catalogue.folder)]
    return f"`{shlex.join(['lookalike', 'index', *options, *where])}`"


def reads_words(catalogue: Catalogue, descriptor: Descriptor) -> bool:
    """Whether its vectors in this index can be searched by words. No model is opened."""
    table, encoder = catalogue.vectors.table(descriptor), descriptor.text_encoder
    return encoder is not None and encoder.has_text_tower(table.weights if table else "")


def lacking_notes(catalogue: Catalogue, usable: np.ndarray, name: str) -> list[str]:
    """A note if some images are not among the `usable` frames."""
    lacking = np.count_nonzero(catalogue.files.shown_contents() > usable)
    return [f"{lacking:,} images lack {name}; {index_command(catalogue)} fills it in."] if lacking else []
