"""Groups of identical files and of edited copies."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ..catalogue import Catalogue, File, review
from ..metadata.filters import Where, matching_files
from ..progress import Progress, no_progress
from ..search.ranker import choose_ranker
from ..storage import is_local
from .bursts import find_bursts
from .choices import kept_folders, with_choices
from .compare.edit import Edit
from .content_cache import ContentCache, open_cache
from .grouping import Family, Grouper
from .inventory import Inventory, age
from .results import Copy, Duplicates, Found
from .spare.labels import conflict, read_labels
from .spare.places import Places
from .spare.quality import Facts, advantage
from .spare.rule import Member, dependent, loss
from .spare.sequences import Sequences

_SPARE_AS = {
    "identical": "the same bytes as",
    "resized": "a smaller copy of",
    "re-saved": "a re-saved copy of",
}


class Request(NamedTuple):
    """See `Index.duplicates`."""

    similar: bool = False
    method: str | None = None
    where: Where | None = None
    keep: Sequence[str] = ()
    progress: Progress = no_progress


class _Version(NamedTuple):
    members: dict[File, Member]
    """The files of one content, the fittest to stay first."""
    edit: Edit
    """What makes it of the best."""


def find_duplicates(catalogue: Catalogue, request: Request) -> Duplicates:
    """See `Index.duplicates`. It writes only to the cache of fingerprints and verdicts."""
    if request.method:
        choose_ranker(catalogue, request.method)  # refuses one that the index does not hold
    return groups_in(Inventory(catalogue), catalogue, request)


def groups_in(inventory: Inventory, catalogue: Catalogue, request: Request) -> Duplicates:
    wanted, reviewed = matching_files(catalogue, request.where), review.load(catalogue.folder)
    keep, notes = kept_folders(catalogue, request.keep, reviewed.keep)
    places = Places(catalogue, keep)
    with open_cache(catalogue.folder, request.progress) as contents:
        contents.paths, contents.streamed = inventory.paths(), inventory.streamed
        contents.videos = set() if request.similar else inventory.videos()
        judge = _Judge(catalogue, inventory, contents, places)
        families = list(Grouper(contents, judge.can_stay, judge.precedence).families())
        if request.similar:
            listed = find_bursts(catalogue, request.method, inventory, contents, families)
        else:
            listed = judge.groups(families)
        found = [[judge.found(copy) for copy in copies] for copies in listed]
        inventory.give_up(contents.failed)
    groups = with_choices(found, reviewed.choices(request.similar))
    filtered_out = set[int]()
    if wanted is not None:
        groups = [
            group
            for group in groups
            if any(wanted[each] for copy in group.copies for each in inventory.names(copy.id))
        ]
        filtered_out = {copy.id for group in groups for copy in group.copies if not wanted[copy.id]}
    notes += inventory.notes()
    for note in notes:
        logging.getLogger("lookalike").warning(note)
    groups.sort(key=lambda group: group.best.path)
    return Duplicates(groups, notes, len(inventory.unchecked), keep, filtered_out)


class _Judge:
    """Says which file of each picture is the best, and which are spare."""

    def __init__(
        self, catalogue: Catalogue, inventory: Inventory, contents: ContentCache, places: Places
    ) -> None:
        self._catalogue, self._inventory, self._contents, self._places = (
            catalogue,
            inventory,
            contents,
            places,
        )
        self._surroundings, self._sequences = inventory.surroundings, Sequences(inventory, contents)
        self._files = {file.id: file for files in inventory.files.values() for file in files}
        self._pin, self._is_stable = cache(places.pin), cache(lambda path: not places.instability(path))
        self._dependent = cache(lambda path: dependent(path, self._surroundings))
        self._place_order = cache(self._order_by_place)
        self.precedence = cache(lambda digest: min(map(self._place_order, inventory.files[digest])))

    def can_stay(self, digest: bytes) -> bool:
        return any(self._is_stable(file.path) for file in self._inventory.files[digest])

    def _order_by_place(self, file: File) -> tuple[Any, ...]:
        """A sort key for equally good files. One that stays anyway comes first, so that the others can go."""
        stays = self._pin(file.path) or self._dependent(file.path)
        return not self._places.is_kept(file.path), not stays, -len(self._sequences.of(file)), age(file)

    def _order(self, file: File) -> tuple[Any, ...]:
        """A sort key for identical files, the fittest to stay first."""
        beside = self._surroundings.embedded(file.path), self._surroundings.others(file.path)
        return not self._is_stable(file.path), *(-len(each) for each in beside), self._place_order(file)

    def found(self, copy: Copy) -> Found:
        file, pin = self._files[copy.id], self._pin(copy.path)
        surroundings = self._surroundings
        beside = (
            surroundings.embedded(file.path) or surroundings.others(file.path) or self._dependent(file.path)
        )
        is_bare = not (beside or self._sequences.of(file) or self._catalogue.cells.of_files([file.id]))
        return Found(replace(copy, pinned=bool(pin)), file.digest.hex(), self._is_stable(file.path), is_bare)

    def groups(self, families: list[Family]) -> list[list[Copy]]:
        inventory, contents = self._inventory, self._contents
        placed = {digest for family in families for digest in (family.best, *family.edits)}
        repeated = [digest for digest, files in inventory.files.items() if files[1:] and digest not in placed]
        fingerprints, embedded = contents.fingerprints([*placed, *repeated]), contents.embedded(placed)
        labels = read_labels(
            self._catalogue, (file for each in fingerprints for file in inventory.files[each])
        )

        def members(digest: bytes) -> dict[File, Member]:
            return {
                file: Member(
                    file.path,
                    Facts(
                        fingerprints[digest],
                        embedded.get(digest, {}) | self._surroundings.embedded(file.path),
                    ),
                )
                for file in sorted(inventory.files[digest], key=self._order)
            }

        groups = []
        for best, edits in [*families, *(Family(digest, {}) for digest in repeated)]:
            versions = [
                _Version(members(each), edit)
                for each, edit in {best: Edit(), **edits}.items()
                if each not in contents.failed
            ]
            if best not in contents.failed and sum(len(version.members) for version in versions) > 1:
                groups.append(list(self._copies(versions, labels)))
        return self._with_whole_sequences(groups)

    def _copies(self, versions: list[_Version], labels: dict[int, dict[str, str]]) -> Iterator[Copy]:
        """Each file with its verdict, the best first. `versions` begins with the best's."""
        members = {file: member for version in versions for file, member in version.members.items()}

        def objection(file: File, kept: File, edit: Edit) -> str | None:
            if not is_local(file.path):
                return self._pin(file.path)
            reason = (
                loss(members[file], members[kept], edit, self._surroundings, self._places)
                or self._pin(file.path)
                or self._dependent(file.path)
                or conflict(labels[file.id], labels[kept.id])
            )
            if not reason:  # A move hands them on, and the next copy's must agree with them too.
                labels[kept.id] = labels[file.id] | labels[kept.id]
            return reason

        def listed(file: File, kind: str, reason: str, kept: File | None = None) -> Copy:
            size = members[file].facts.fingerprint.size
            return Copy(
                file.id, file.path, kind, *size, file.size, bool(kept), reason, kept.id if kept else None
            )

        best = next(iter(members))
        yield listed(best, "best", self._merit(versions))
        for version in versions:
            staying: list[File] = []
            kind = "identical" if best in version.members else version.edit.kind
            for file in (each for each in version.members if each != best):
                if not (reason := objection(file, best, version.edit)):
                    yield listed(file, kind, f"{_SPARE_AS[kind]} the best", best)
                elif twin := next((each for each in staying[:8] if not objection(file, each, Edit())), None):
                    yield listed(file, kind, "the same bytes as a version that stays", twin)
                else:
                    staying.append(file)
                    yield listed(file, kind, reason)

    def _merit(self, versions: list[_Version]) -> str:
        """Why the best beats the runner-up."""
        (file, best), *twins = versions[0].members.items()
        rivals = [(next(iter(members.items())), edit) for members, edit in versions[1:]]
        for (other, rival), edit in [*rivals, *((twin, Edit()) for twin in twins)]:
            sign, reason = advantage(best.facts, rival.facts, edit)
            if sign >= 0 and self._is_stable(best.path) and (why := self._places.instability(rival.path)):
                return f"the other {why}"
            if not sign and (companion := self._surroundings.unmatched(best.path, rival.path)):
                return f"has {os.path.basename(companion)} beside it"
            if not sign and self._place_order(file)[:3] < self._place_order(other)[:3]:
                return self._pin(best.path) or self._dependent(best.path) or "is a frame of a sequence"
            if sign <= 0:
                return reason
        return "the most complete"

    def _with_whole_sequences(self, groups: list[list[Copy]]) -> list[list[Copy]]:
        spare = {copy.id for copies in groups for copy in copies if copy.spare}
        runs = {run[0].id: run for each in spare if (run := self._sequences.of(self._files[each]))}
        held = {file.id for run in runs.values() if any(file.id not in spare for file in run) for file in run}
        return [
            [
                replace(copy, spare=False, kept=None, reason="is a frame of a numbered sequence")
                if copy.spare and copy.id in held
                else copy
                for copy in copies
            ]
            for copies in groups
        ]
