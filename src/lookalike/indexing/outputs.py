"""Keeping results from being written over the user's own files."""

import os
from collections.abc import Sequence

from ..catalogue import Catalogue
from ..disk import PathLike
from ..errors import UsageError


def check_output(catalogue: Catalogue | None, path: PathLike, inputs: Sequence[PathLike]) -> None:
    target = os.path.realpath(path)
    indexed = catalogue and catalogue.files.by_paths([target]) and os.path.exists(target)
    if indexed or target in map(os.path.realpath, inputs):
        raise UsageError(f"Writing {path} would destroy one of your files; choose another name.")
