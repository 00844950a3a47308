"""Groups of identical files and of edited copies."""

import logging
import os
from collections.abc import Iterator
from typing import NamedTuple

from ..catalogue import Catalogue, File
from ..metadata.filters import Where, matching_files
from ..progress import Progress, no_progress
from ..search.ranker import choose_ranker
from .collection import Collection, age
from .companions import Companions
from .edits import Edit
from .gathering import Family, Gatherer
from .pictures import Pictures, open_pictures
from .results import Copy, Duplicates, Group
from .similar import find_bursts
from .sketches import Sketch
from .worth import Facts, advantage, objection

_SPARE_AS = {
    "identical": "the same bytes as",
    "resized": "a smaller copy of",
    "re-saved": "a re-saved copy of",
}


class _Member(NamedTuple):
    file: File
    facts: Facts


def find_duplicates(
    catalogue: Catalogue,
    *,
    method: str | None = None,
    where: Where | None = None,
    similar: bool = False,
    progress: Progress | None = None,
) -> Duplicates:
    """See `Index.duplicates`. Only the kept sketches and verdicts are written to."""
    if method:
        choose_ranker(catalogue, method)  # refuses one that the index does not hold
    return groups_in(Collection(catalogue), catalogue, method, where, similar, progress or no_progress)


def groups_in(
    collection: Collection,
    catalogue: Catalogue,
    method: str | None,
    where: Where | None,
    similar: bool,
    progress: Progress,
) -> Duplicates:
    wanted = matching_files(catalogue, where)
    with open_pictures(catalogue.folder, progress) as pictures:
        pictures.paths = collection.picture_paths()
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
    sketches = {
        each: Sketch.blank(collection.streamed[each]) for each in repeated if each in collection.streamed
    }
    sketches |= pictures.sketches([each for each in (*placed, *repeated) if each not in sketches])
    holdings = pictures.holdings(placed)

    def ranked(digest: bytes) -> list[_Member]:
        """Among identical files only what lies beside them can differ."""
        members = [
            _Member(
                file,
                Facts(
                    sketches[digest], holdings.get(digest, {}) | collection.companions.in_sidecars(file.path)
                ),
            )
            for file in collection.files[digest]
        ]
        return sorted(
            members, key=lambda each: (-len(each.facts.holdings), -collection.partner_count(each.file.path))
        )

    groups = []
    for best, edits in [*families, *(Family(digest, {}) for digest in repeated)]:
        versions = [
            (ranked(each), edit)
            for each, edit in {best: Edit(), **edits}.items()
            if each not in pictures.failed
        ]
        if best not in pictures.failed and sum(len(members) for members, _ in versions) > 1:
            groups.append(Group(list(_copies(versions, collection.companions))))
    return groups


def _copies(versions: list[tuple[list[_Member], Edit]], companions: Companions) -> Iterator[Copy]:
    """`versions` has the files of each content and the edit that makes it, the best's first."""

    def own_worth(member: _Member, kept: _Member, edit: Edit) -> str | None:
        if reason := objection(member.facts, kept.facts, edit):
            return reason
        companion = companions.unmatched(member.file.path, kept.file.path)
        return companion and f"has {os.path.basename(companion)} beside it, which the best lacks"

    best = versions[0][0][0]
    yield _copy(best, "best", _merit(versions, companions))
    for members, edit in versions:
        staying: list[_Member] = []
        for member in members[1:] if members[0] is best else members:
            kind = "identical" if members[0] is best else edit.kind
            if not (reason := own_worth(member, best, edit)):
                yield _copy(member, kind, f"{_SPARE_AS[kind]} the best", best)
            elif twin := next((other for other in staying if not own_worth(member, other, Edit())), None):
                yield _copy(member, kind, "the same bytes as a version that stays", twin)
            else:
                staying.append(member)
                yield _copy(member, kind, reason)


def _merit(versions: list[tuple[list[_Member], Edit]], companions: Companions) -> str:
    """Why the best beats the runner-up."""
    best, *twins = versions[0][0]
    rivals = [(members[0], edit) for members, edit in versions[1:]] + [(twin, Edit()) for twin in twins]
    for rival, edit in rivals:
        sign, reason = advantage(best.facts, rival.facts, edit)
        if not sign and (companion := companions.unmatched(best.file.path, rival.file.path)):
            return f"has {os.path.basename(companion)} beside it"
        if sign <= 0:
            return reason
    return "the most complete"


def _copy(member: _Member, kind: str, reason: str, kept: _Member | None = None) -> Copy:
    file, size = member.file, member.facts.sketch.size
    return Copy(
        file.id, file.path, kind, *size, file.size, kept is not None, reason, kept.file.id if kept else None
    )
