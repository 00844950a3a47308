"""Groups of identical files and of edited copies."""

import logging
from collections.abc import Iterator

from ..catalogue import Catalogue, File
from ..metadata.filters import Where, matching_files
from ..progress import Progress, no_progress
from ..search.ranker import choose_ranker
from .collection import Collection, age
from .edits import Edit
from .gathering import Family, Gatherer
from .pictures import Pictures, open_pictures
from .results import Copy, Duplicates, Group
from .similar import find_bursts
from .worth import Facts, advantage, objection


def find_duplicates(
    catalogue: Catalogue,
    *,
    method: str | None = None,
    where: Where | None = None,
    similar: bool = False,
    progress: Progress | None = None,
) -> Duplicates:
    """Find the files that show the same picture.

    Parameters
    ----------
    catalogue : Catalogue
        The index. Only its kept sketches and verdicts are written to.
    method : str, optional
        Whose vectors propose `similar` shots. Copies are found from the pixels, whatever the method.
    where : Where, optional
        Show only the groups in which some file meets these conditions. All files are still compared.
    similar : bool
        Group bursts and retakes, the sharpest first, in place of copies. None of them is spare.
    progress : callable, optional
        Called with a step's name, how much of it is done, and its total.

    Returns
    -------
    groups : Duplicates
        In the order of their best copies' paths.
    """
    if method:
        choose_ranker(catalogue, method)  # refuses one that the index does not hold
    wanted, collection = matching_files(catalogue, where), Collection(catalogue)
    with open_pictures(catalogue.folder, progress or no_progress) as pictures:
        pictures.paths = {digest: [file.path for file in files] for digest, files in collection.files.items()}
        families = list(Gatherer(pictures, lambda digest: age(collection.files[digest][0])).families())
        if similar:
            groups = find_bursts(catalogue, method, collection, pictures, families)
        else:
            groups = _groups(collection, pictures, families)
        collection.give_up(pictures.failed)
    if wanted is not None:
        groups = [
            group
            for group in groups
            if any(wanted[each] for copy in group.copies for each in collection.names(copy.id))
        ]
    notes = collection.notes()
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    return Duplicates(sorted(groups, key=lambda group: group.best.path), notes, len(collection.unchecked))


def _groups(collection: Collection, pictures: Pictures, families: list[Family]) -> list[Group]:
    placed = {digest for family in families for digest in (family.best, *family.edits)}
    repeated = [digest for digest, files in collection.files.items() if files[1:] and digest not in placed]
    sketches, holdings = pictures.sketches([*placed, *repeated]), pictures.holdings(placed)

    def facts(file: File) -> Facts:
        # Among identical files only what lies beside them can differ.
        return Facts(sketches[file.digest], holdings.get(file.digest, {}) | collection.beside(file.path))

    groups = []
    for best, edits in [*families, *(Family(digest, {}) for digest in repeated)]:
        digests = [digest for digest in (best, *edits) if digest not in pictures.failed]
        if best in digests:
            versions = [{file: facts(file) for file in collection.files[digest]} for digest in digests]
            groups.append(Group(list(_copies(versions, [edits.get(digest, Edit()) for digest in digests]))))
    return [group for group in groups if group.copies[1:]]


def _copies(versions: list[dict[File, Facts]], edits: list[Edit]) -> Iterator[Copy]:
    """`versions` has the files of each content, the best's first; `edits` makes each content of the best."""
    ranked = [sorted(files.items(), key=lambda each: -len(each[1].holdings)) for files in versions]
    best, best_facts = ranked[0][0]
    yield _copy(best, best_facts, "best", _merit(ranked, edits))
    for files, edit in zip(ranked, edits, strict=True):
        staying = [(best, best_facts)] if files is ranked[0] else []
        for file, facts in files[len(staying) :]:
            kind = "identical" if file.digest == best.digest else edit.kind
            twin = next(
                (other for other, held in staying if facts.holdings.keys() <= held.holdings.keys()), None
            )
            if not (reason := objection(facts, best_facts, edit)):
                why = {"identical": "the same bytes as", "resized": "a smaller copy of"}.get(
                    kind, "a re-saved copy of"
                )
                yield _copy(file, facts, kind, f"{why} the best", best)
            elif twin:
                yield _copy(file, facts, kind, "the same bytes as a version that stays", twin)
            else:
                staying.append((file, facts))
                yield _copy(file, facts, kind, reason)


def _merit(ranked: list[list[tuple[File, Facts]]], edits: list[Edit]) -> str:
    """Why the best beats the runner-up."""
    best = ranked[0][0][1]
    rivals = [(files[0][1], edit) for files, edit in zip(ranked[1:], edits[1:], strict=True)]
    rivals = rivals or [(ranked[0][1][1], Edit())] if ranked[0][1:] or rivals else []
    reasons = (advantage(best, facts, edit) for facts, edit in rivals)
    return next((reason for sign, reason in reasons if sign <= 0), "the oldest")


def _copy(file: File, facts: Facts, kind: str, reason: str, kept: File | None = None) -> Copy:
    return Copy(
        file.id, file.path, kind, *facts.sketch.size, file.size, kept is not None, reason, kept and kept.id
    )
