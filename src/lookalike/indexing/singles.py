"""Single files: those that were indexed from a list, without the rest of their folders."""

import os
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from .. import storage
from ..catalogue import Catalogue
from ..disk import is_within
from ..images import could_be_image
from ..metadata.companions import is_sidecar_name
from ..storage.keyed import SCHEME
from .ids import union
from .names import as_indexed
from .sidecars import with_companions
from .walk import Walk

_PAGE = 512


def folders_and_files(catalogue: Catalogue | None, listed: Iterable[str]) -> tuple[list[str], list[str]]:
    """The entries of a list, as the index spells them."""
    spelt = cache(lambda folder: as_indexed(catalogue, storage.resolve(folder)))
    folders, files = list[str](), list[str]()
    for path in map(storage.absolute, listed):
        folder, name = os.path.split(path)
        if not could_be_image(name, b"") and storage.is_dir(path):
            folders.append(spelt(path))
        else:
            files.append(os.path.join(spelt(folder), name))
    return folders, list(dict.fromkeys(files))


def indexed_singles(catalogue: Catalogue) -> list[str]:
    """The files that lie in no indexed folder. Pictures that were put by key are no files to look for."""
    files = catalogue.files
    inside = union(map(files.ids_within, (*files.roots(), SCHEME)))
    outside = np.setdiff1d(np.arange(1, files.last_id() + 1), inside, assume_unique=True)
    return [path for _, path in files.paths(outside)]


def add_to_walk(walk: Walk, singles: Sequence[str]) -> list[str]:
    """Have the walk look at them and their sidecars; returns those that it takes.

    In an indexed folder, its rules hold. Its next run would take any other file for a missing one.
    """
    whole, taken = Walk(walk.indexed, walk.avoid), []
    for path in singles:
        if not is_within(path, *walk.indexed):
            taken.append(path)
        elif not whole.reaches(path) or _is_in_closed_container(walk, path):
            walk.refused[path] = "it lies in an indexed folder that leaves it out"
        elif not is_within(path, *walk.roots):
            taken.append(path)
    sidecars = filter(is_sidecar_name, with_companions(filter(storage.is_local, taken)))
    walk.singles = list(dict.fromkeys([*taken, *sidecars]))
    return taken


def _is_in_closed_container(walk: Walk, path: str) -> bool:
    container = storage.storage_for(path)
    if not isinstance(container, storage.Container) or is_within(path, *walk.archives):
        return False
    return not any(is_within(root, container.path) and is_within(path, root) for root in walk.indexed)


def ids_of(catalogue: Catalogue, paths: Sequence[str]) -> np.ndarray:
    pages = (catalogue.files.by_paths(paths[start : start + _PAGE]) for start in range(0, len(paths), _PAGE))
    return np.array(sorted(file.id for page in pages for file in page.values()), np.int64)


def maybe_unplugged(absent: Sequence[str]) -> list[str]:
    """Those whose folder is gone too. They keep their entries, as no root says whether it is offline."""
    is_there = cache(storage.is_dir)
    return [path for path in absent if not is_there(os.path.dirname(path))]
