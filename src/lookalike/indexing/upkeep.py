"""Removing entries, and checking an index."""

import os
from collections.abc import Sequence

from ..catalogue import Catalogue, derived
from ..catalogue.database import damaged
from ..disk import is_within
from ..errors import LookalikeError, UsageError
from ..methods import Learned, Reranker, descriptors_of, summands
from ..methods.recipes import LEARNED
from ..vectors import clear, derive
from .corrections import Correction, Corrections
from .names import as_indexed


def remove(catalogue: Catalogue, paths: Sequence[str], drop_corrections: bool) -> int:
    if not drop_corrections and (lost := list_corrections(catalogue, paths)):
        raise UsageError(
            f"That would drop {len(lost):,} corrected labels; save them, or say that they may go."
        )
    removed = 0
    with catalogue.database.writing():
        for given in paths:
            if (table := os.path.realpath(given)) in catalogue.cells.tables():
                catalogue.cells.drop_table(table)
                continue
            ids = catalogue.files.ids_within(path := _indexed_path(catalogue, given))
            catalogue.drop_files(ids)
            catalogue.loose_cells.drop_within(path)
            catalogue.files.drop_folder(path)
            removed += len(ids)
    catalogue.drop_orphans()
    derive(catalogue)
    return removed


def list_corrections(catalogue: Catalogue, removing: Sequence[str] | None) -> Corrections:
    labels, tables = catalogue.cells.corrections(), catalogue.cells.tables()
    files = sorted(catalogue.files.by_ids(labels), key=lambda file: file.path)
    if removing is not None:
        paths = [_indexed_path(catalogue, each) for each in removing if os.path.realpath(each) not in tables]
        files = [file for file in files if is_within(file.path, *paths)]
    return Corrections(Correction(file.path, *label) for file in files for label in labels[file.id])


def _indexed_path(catalogue: Catalogue, given: str) -> str:
    """A link may be indexed under its own name, or have led to an indexed folder."""
    absolute = os.path.abspath(given)
    named = os.path.join(os.path.realpath(os.path.dirname(absolute)), os.path.basename(absolute))
    for spelling in (absolute, named, os.path.realpath(given)):
        path = as_indexed(catalogue, spelling)
        if len(catalogue.files.ids_within(path)) or path in catalogue.files.roots():
            return path
    raise LookalikeError(f"Nothing at {given} is in the index; `lookalike info` lists its folders.")


def drop_methods(catalogue: Catalogue, texts: Sequence[str]) -> None:
    """Stop keeping these methods, and drop the vectors that no other kept method needs."""
    kept = catalogue.vectors.methods()
    known = [*kept, LEARNED] if catalogue.lessons.request() else kept
    texts = [catalogue.spelling(text) for text in texts]
    if unknown := [text for text in texts if text not in known]:
        raise UsageError(f"The index keeps no method {unknown[0]!r}; it keeps {', '.join(map(repr, known))}.")
    if forgets := LEARNED in texts:
        texts += [method.text for method in catalogue.kept_methods() if method.is_learned]
    others = [method for method in catalogue.kept_methods() if method.text not in texts]
    stages = [stage for method in others for measure in method.measures for stage in summands(measure)]
    stages = [stage for stage in stages if not isinstance(stage, Learned)]  # It makes do with what is left.
    rerankers = [stage for method in others for stage in method.later if isinstance(stage, Reranker)]
    needed = {descriptor.key for descriptor in descriptors_of(*stages, *rerankers)}
    with catalogue.database.writing():
        # What a method needs is unknown while its plug-in is not loaded, so then every vector stays.
        certain = len(others) == len(set(kept) - set(texts))
        spare = set(catalogue.vectors.tables()) - needed if certain and set(kept) & set(texts) else set()
        catalogue.vectors.drop_methods(texts, spare)
        if forgets:
            catalogue.lessons.drop()
    if spare or forgets:
        clear(catalogue, only_learned=not spare)
        derive(catalogue)


def check(catalogue: Catalogue) -> None:
    problems = catalogue.database.problems() + [
        f"vectors of {key} differ in size" for key in catalogue.vectors.uneven()
    ]
    if problems:
        raise damaged(catalogue.folder, problems[0].splitlines()[-1])
    clear(catalogue)
    derived.clear(catalogue.database)
    derive(catalogue)
