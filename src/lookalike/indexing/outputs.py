"""Keeping results from being written over the user's own files."""

import os
from collections.abc import Sequence

from ..catalogue import Catalogue
from ..disk import PathLike
from ..errors import UsageError
from .batch import read_file
from .names import real, through_roots


def check_output(catalogue: Catalogue | None, path: PathLike, inputs: Sequence[PathLike]) -> None:
    target = real(os.fspath(path))
    precious = [os.fspath(each) for each in inputs]
    if catalogue and os.path.isfile(target):
        precious += catalogue.files.by_paths([target, *through_roots(target, catalogue.files.roots())])
        # An indexed link to it, or another name for it, has its contents.
        digest = read_file(target)[0].digest
        if content := digest and catalogue.files.content_of(digest):
            precious += [file.path for file in catalogue.files.all_of_contents([content])]
    if any(_is_same_file(target, each) for each in precious):
        raise UsageError(f"Writing {path} would destroy one of your files; choose another name.")


def _is_same_file(target: str, other: str) -> bool:
    if target == real(other):
        return True
    try:
        return os.stat(target).st_ino != 0 and os.path.samefile(target, other)
    except OSError:
        return False
