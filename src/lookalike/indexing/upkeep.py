"""Removing entries, and checking an index."""

import contextlib
import os
from collections.abc import Sequence

from ..errors import LookalikeError, UsageError
from ..methods import with_implied
from ..store import NotIndexed, Store


def remove(store: Store, paths: Sequence[str]) -> int:
    removed = 0
    with store.database.writing():
        for given in paths:
            # A link may be indexed under its own name, or have led to an indexed folder.
            absolute = os.path.abspath(given)
            named = os.path.join(os.path.realpath(os.path.dirname(absolute)), os.path.basename(absolute))
            for path in (absolute, named, os.path.realpath(given)):
                if len(ids := store.files.ids_within(path)) or path in store.files.roots():
                    break
            else:
                raise LookalikeError(
                    f"Nothing at {given} is in the index; `lookalike info` lists its folders."
                )
            store.drop_files(ids)
            store.files.drop_folder(path)
            removed += len(ids)
    store.drop_orphans()
    return removed


def drop_methods(store: Store, texts: Sequence[str]) -> None:
    """Stop keeping these methods, and drop the vectors that no other kept method needs."""
    kept = store.vectors.methods()
    texts = [" ".join(text.split()) for text in texts]
    if unknown := [text for text in texts if text not in kept]:
        raise UsageError(f"The index keeps no method {unknown[0]!r}; it keeps {', '.join(map(repr, kept))}.")
    others = [method for method in store.kept_methods() if method.text not in texts]
    needed = {descriptor.key for method in others for descriptor in method.descriptors}
    with store.database.writing(vectors=True):
        # What a method needs is unknown while its plug-in is not loaded, so then every vector stays.
        known = len(others) == len(set(kept) - set(texts))
        spare = set(store.vectors.tables()) - needed if known else set()
        store.vectors.drop_methods(texts, spare)
    if spare:
        store.matrices.clear()


def check(store: Store) -> None:
    problems = store.database.problems() + [
        f"vectors of {key} differ in size" for key in store.vectors.uneven()
    ]
    if problems:
        raise LookalikeError(
            f"The catalogue in {store.folder} is damaged ({problems[0].splitlines()[-1]}); "
            "restore it from a backup, or delete it and index again."
        )
    store.matrices.clear()
    for method in with_implied(store.kept_methods()):
        for measure in method.measures:
            with contextlib.suppress(NotIndexed):
                store.derive(measure)
