"""Keeping results from being written over the user's own files."""

import os
from collections.abc import Iterator, Sequence

from .. import storage
from ..catalogue import Catalogue
from ..disk import PathLike, is_within
from ..errors import UsageError
from ..metadata.companions import Companions
from .batch import read_file
from .names import real, through_roots

_INDEX_FOLDERS = "moves", "derived", "keyed"


def check_output(catalogue: Catalogue | None, path: PathLike, inputs: Sequence[PathLike]) -> None:
    target = real(os.fspath(path))

    def refuse(what: str) -> UsageError:
        return UsageError(f"Writing {path} would destroy one of your files, {what}; choose another name.")

    if any(_is_same_file(target, os.fspath(each)) for each in inputs):
        raise refuse("which this command reads")
    if not catalogue:
        return
    if any(_is_same_file(target, table) for table in catalogue.cells.tables()):
        raise refuse("a table that the index has loaded")
    if _is_index_file(catalogue, target):
        raise refuse("a part of the index")
    if not storage.is_file(target):
        return
    if any(_is_same_file(target, each) for each in _pictures_like(catalogue, target)):
        raise refuse("an indexed picture")
    # A link may be a sidecar by its own name.
    folder, name = os.path.split(storage.absolute(path))
    if picture := next(_owners(catalogue, target, os.path.join(real(folder), name)), None):
        raise refuse(f"which belongs to {picture}")


def _is_index_file(catalogue: Catalogue, target: str) -> bool:
    """Other files may lie in the index's folder too."""
    index = catalogue.folder
    if is_within(target, *(real(str(index / name)) for name in _INDEX_FOLDERS)):
        return True
    own = [
        *index.glob("catalogue.sqlite*"),
        *index.glob("*.lock"),
        *index.glob("review.json"),
        *index.glob("shard.json"),
        *index.glob("moves/*"),
    ]
    return any(_is_same_file(target, str(each)) for each in own)


def _as_indexed(catalogue: Catalogue, path: str) -> list[str]:
    """The indexed files at a real path."""
    return list(catalogue.files.by_paths([path, *through_roots(path, catalogue.files.roots())]))


def _pictures_like(catalogue: Catalogue, target: str) -> list[str]:
    """The indexed files that may be `target` under another name: those with its path or its content."""
    digest = read_file(target)[0].digest
    content = digest and catalogue.files.content_of(digest)
    twins = catalogue.files.all_of_contents([content]) if content else []
    return [*_as_indexed(catalogue, target), *(file.path for file in twins)]


def _owners(catalogue: Catalogue, *spellings: str) -> Iterator[str]:
    """The indexed pictures whose sidecar or label a file is."""
    companions = Companions()
    for path in dict.fromkeys(spellings):
        folder = os.path.dirname(path)
        beside = {os.path.join(folder, name) for name in companions.listing(folder).files} - {path}
        # With the others gone, a sidecar that serves several pictures counts for each.
        owners = [each for each in sorted(beside) if path in companions.of(each, gone=beside)]
        for owner in filter(None, [*owners, companions.annotated(path)]):
            yield from _as_indexed(catalogue, owner)
    # Under a name elsewhere, a sidecar still has its size and time.
    for file in catalogue.files.by_ids(catalogue.fields.with_sidecar(storage.stamp_at(spellings[0]))):
        if any(_is_same_file(spellings[0], each) for each in companions.sidecars(file.path)):
            yield file.path


def _is_same_file(target: str, other: str) -> bool:
    return target == real(other) or storage.file_id(target) == storage.file_id(other)
