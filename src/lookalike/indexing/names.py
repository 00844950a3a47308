"""One spelling for each path, where links and file systems that ignore letter case allow several."""

import os
from collections.abc import Iterable

from .. import storage
from ..catalogue import Catalogue
from ..catalogue.fields import folded
from ..disk import is_within


def rebased(path: str, old: str, new: str) -> str:
    """Where `path` is once the folder `old` is called `new`. Either may be a drive's root."""
    below = path[len(old) :].lstrip(os.sep)
    return os.path.join(new, below) if below else new


def as_listed(path: str) -> str:
    """An absolute path in the letter case and Unicode normal form that its folders list, as far as it exists."""
    folder, name = os.path.split(path)
    if not name or not storage.is_local(path):
        return path
    folder = as_listed(folder)
    path = os.path.join(folder, name)
    if not storage.lexists(path) or (
        name.isascii() and not storage.lexists(os.path.join(folder, name.swapcase()))
    ):
        return path
    try:
        names = storage.list_names(folder)
    except OSError:
        return path
    if name in names:
        return path
    return os.path.join(folder, next((each for each in names if folded(each) == folded(name)), name))


def real(path: str) -> str:
    """The absolute path with links resolved, spelt as its folders list it."""
    return as_listed(storage.resolve(path))


def through_roots(path: str, roots: Iterable[str]) -> list[str]:
    """The names of a resolved path under each indexed folder that leads to it."""
    targets = {root: real(root) for root in roots}
    return [rebased(path, target, root) for root, target in targets.items() if is_within(path, target)]


def as_indexed(catalogue: Catalogue | None, path: str) -> str:
    """How the index spells an absolute path, or will. Links are left as they are."""
    path = as_listed(path)
    if not catalogue:
        return path
    roots = catalogue.files.roots()
    if not storage.lexists(path):
        return _when_gone(catalogue, path)
    if is_within(path, *roots):
        return path
    # A folder may have been stored as it was typed, or have changed its letter case since.
    alike = [
        root for root in roots if is_within(folded(path), folded(root)) and is_within(path, as_listed(root))
    ]
    return rebased(path, as_listed(alike[0]), alike[0]) if alike else path


def _when_gone(catalogue: Catalogue, path: str) -> str:
    """The catalogue's spelling of a path that was deleted or is offline."""
    if len(catalogue.files.ids_within(path)):
        return path
    wanted, depth = folded(path), path.count(os.sep) + 1
    for root in catalogue.files.roots():
        known = [root]
        if is_within(wanted, folded(root)):
            known += [file.path for file in catalogue.files.by_ids(catalogue.files.ids_within(root))]
        for each in known:
            if is_within(folded(each), wanted):
                stored = os.sep.join(each.split(os.sep)[:depth])
                # One that exists is another file, on a disk where letter case counts.
                if not storage.lexists(stored):
                    return stored
    return path
