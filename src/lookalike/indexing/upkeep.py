"""Removing entries, and checking an index."""

from collections.abc import Sequence

import numpy as np

from ..catalogue import Catalogue, derived, inverted
from ..catalogue.database import damaged
from ..catalogue.ocr import OCR
from ..errors import UsageError
from ..methods import Learned, Reranker, descriptors_of, summands
from ..methods.recipes import LEARNED
from ..vectors import clear, derive, erase
from .corrections import Corrections, listed
from .removal import Removal

_PAGE = 512


def remove(catalogue: Catalogue, paths: Sequence[str], drop_corrections: bool) -> int:
    removal = Removal(catalogue, paths)
    if not drop_corrections and (lost := len(removal.corrections())):
        raise UsageError(
            f"That would drop {lost:,} corrected label{'s' * (lost != 1)}, of which there is no other copy; "
            "save the corrections first, or agree to drop them."
        )
    with catalogue.database.writing(durable=True):
        removed = removal.carry_out()
        catalogue.miniatures.settle()
        catalogue.drop_orphans()
    derive(catalogue)
    return removed


def delete(catalogue: Catalogue, paths: Sequence[str]) -> int:
    """Drop the files at just these paths. Returns how many there were."""
    pages = (paths[start : start + _PAGE] for start in range(0, len(paths), _PAGE))
    ids = np.unique([file.id for page in pages for file in catalogue.files.by_paths(page).values()])
    with catalogue.database.writing(durable=True):
        catalogue.drop_files(ids)
        catalogue.drop_orphans()
    return len(ids)


def scrub(catalogue: Catalogue) -> None:
    """Take what was dropped out of the kept pictures and the matrices."""
    catalogue.pictures.settle()
    derive(catalogue)
    erase(catalogue)


def list_corrections(catalogue: Catalogue, removing: Sequence[str] | None) -> Corrections:
    return listed((catalogue.cells if removing is None else Removal(catalogue, removing)).corrections())


def drop_methods(catalogue: Catalogue, texts: Sequence[str]) -> None:
    """Stop keeping these methods, and drop the vectors that no other kept method needs."""
    kept = catalogue.vectors.methods()
    known = [*kept, LEARNED] if catalogue.models.request() else kept
    known = [*known, OCR] if catalogue.ocr.is_on() else known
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
            catalogue.models.drop()
        if OCR in texts:
            catalogue.erasure_mark.touch(0o600)
            catalogue.ocr.turn_off()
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
    inverted.clear(catalogue.folder)
    derive(catalogue)
    catalogue.database.vacuum()
    catalogue.database.empty_log(0)
