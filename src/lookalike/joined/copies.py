"""Which parts have a picture: `identify`, `lookup`, and identical files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..duplicates.pictures import look_up_pictures
from ..duplicates.results import Copy, Duplicates, Group, Lookup
from ..identify.identifying import Identifier, Seen, identify_by
from ..identify.results import Identifications
from ..identify.verifying import Photo
from ..metadata.filters import matching_files
from ..progress import Progress
from ..search.files import FileResolver
from ..search.threads import one_blas_thread
from .calls import Call
from .parts import Session

_STATUSES = "copy", "edited", "new"
_ONLY_IDENTICAL = (
    "Across shards or several indexes, only identical files are found, and none is called spare. "
    "To find edited copies, or to move any, run duplicates on each by itself."
)


def identify(call: Call, photos: Sequence[Any], progress: Progress) -> Identifications:
    unread = sum(call.ask(_prepare).values())
    return identify_by(partial(_seen_by_all, call), unread, call.folder, photos, progress)


def _prepare(session: Session) -> int:
    session.kept["identifier"] = identifier = Identifier(session.catalogue, session.progress)
    return identifier.prepared.unread


def _seen_by_all(call: Call, photo: Photo) -> list[Seen]:
    return [seen for each in call.ask(_seen, photo).values() for seen in each]


@one_blas_thread
def _seen(session: Session, photo: Photo) -> list[Seen]:
    return [
        (session.sent(hit), match, corners)
        for hit, match, corners in session.kept["identifier"].seen_in(photo)
    ]


def look_up(call: Call, images: Sequence[Any]) -> Lookup:
    """For each picture, the best of the parts' matches."""
    found: list[Lookup] = list(call.ask(_looked_up, images, last=True).values())
    best = {match.path: match for match in found[0]}
    for match in (match for each in found[1:] for match in each):
        if match.path not in best or _STATUSES.index(match.status) < _STATUSES.index(best[match.path].status):
            best[match.path] = match
    new = {path for path, match in best.items() if match.status == "new"}
    # A part's doubts about what it lists as new are settled if another part has it.
    notes = [note for each in found for note in each.notes if new or "listed as new" not in note]
    skipped = {skip for each in found for skip in each.skipped if skip.path not in best}
    unchecked = sorted(new & {path for each in found for path in each.unchecked})
    return Lookup(best.values(), dict.fromkeys(notes), sorted(skipped, key=lambda skip: skip.path), unchecked)


def _looked_up(session: Session, images: Sequence[Any]) -> Lookup:
    return look_up_pictures(session.catalogue, images, session.progress)


def identical(call: Call, where: Any) -> Duplicates:
    """Only 64 bits of each file's digest are gathered, and then the files of those that repeat."""
    starts, counts = np.unique(np.concatenate(list(call.ask(_digests).values())), return_counts=True)
    by_digest, unchecked, failing = dict[bytes, dict[str, Copy]](), 0, set[int]()
    for files in call.ask(_files_with, starts[counts > 1], where, last=True).values():
        for digest, copy, is_there, passes in files:
            unchecked += not is_there
            failing |= set() if passes else {copy.id}
            if is_there:
                by_digest.setdefault(digest, {}).setdefault(copy.path, copy)
    groups = [_group(list(each.values())) for each in by_digest.values() if len(each) > 1]
    groups = [group for group in groups if any(copy.id not in failing for copy in group.copies)]
    listed = {copy.id for group in groups for copy in group.copies}
    return Duplicates(
        sorted(groups, key=lambda each: each.best.path), [_ONLY_IDENTICAL], unchecked, (), failing & listed
    )


def _digests(session: Session) -> np.ndarray:
    session.kept["digests"] = session.catalogue.files.shown_digests()
    return session.kept["digests"][1]


def _files_with(session: Session, wanted: np.ndarray, where: Any) -> list[tuple[bytes, Copy, bool, bool]]:
    """For each such file: its digest, its record, whether it is still as it was, and whether it passes the filter."""
    catalogue, (contents, starts) = session.catalogue, session.kept["digests"]
    resolver, allowed, found = FileResolver(catalogue), matching_files(catalogue, where), []
    for content, files in catalogue.files.of_contents(np.unique(contents[np.isin(starts, wanted)])).items():
        width, height = (catalogue.files.own_metadata(content).get(name, 0) for name in ("width", "height"))
        for file in files:
            reason = "it has the same bytes, but what lies beside it was not compared"
            copy = Copy(
                session.joint(file.id),
                file.path,
                "identical",
                width,
                height,
                file.size,
                False,
                reason,
                pinned=True,
            )
            found.append(
                (
                    file.digest,
                    copy,
                    resolver.is_offline(file) is False,
                    allowed is None or bool(allowed[file.id]),
                )
            )
    return found


def _group(copies: list[Copy]) -> Group:
    first, *others = sorted(copies, key=lambda copy: (len(copy.path), copy.path))
    return Group([replace(first, kind="best", reason="it has the shortest path"), *others])
