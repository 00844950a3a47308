"""Which of some files the index already has, as they are or edited."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .. import storage
from ..catalogue import Catalogue, File
from ..errors import UnreadableImage, UsageError
from ..images import NEEDS_VIDEO_EXTRA, decode
from ..images.parts import EmbeddedMetadata
from ..indexing.batch import read_file
from ..indexing.report import Skip, videos_passed_over
from ..indexing.walk import files_beneath
from ..metadata.companions import is_clip_name, is_xmp_name
from ..progress import Progress, no_progress
from .candidates import PATIENCE
from .compare.edit import Edit
from .compare.fingerprints import Fingerprint
from .compare.judge import Miss
from .content_cache import ContentCache, Kind, open_cache
from .inventory import Inventory, files_that_are, is_footage
from .results import Lookup, Match
from .spare.places import Places
from .spare.quality import Facts
from .spare.rule import Member, loss
from .spare.surroundings import are_same

_NAMED = 5


def look_up(catalogue: Catalogue, paths: Sequence[str], *, progress: Progress | None = None) -> Lookup:
    """A match for each picture, in the order of `paths` and, within a folder, of the names. Nothing is kept."""
    progress, inventory = progress or no_progress, Inventory(catalogue)
    digests, streamed, skipped, others = _read(paths, catalogue.folder, progress)
    with open_cache(catalogue.folder, progress) as contents:
        finder = _Finder(inventory, Places(catalogue, for_moving=False), contents, digests, streamed)
        matches = finder.matches()
        inventory.give_up(contents.failed)
    skipped += [Skip(path, _why_unreadable(path)) for path in digests if path not in matches]
    videos = sum(skip.reason == NEEDS_VIDEO_EXTRA for skip in skipped)
    skipped = [skip for skip in skipped if skip.reason != NEEDS_VIDEO_EXTRA]
    found = [matches[path] for path in digests if path in matches]
    notes = inventory.notes() if any(match.status != "copy" for match in found) else []
    if finder.unchecked:
        names = ", ".join(finder.unchecked[:_NAMED]) + (" and others" if finder.unchecked[_NAMED:] else "")
        notes.append(
            f"{len(finder.unchecked):,} listed as new may match files that could not be checked: {names}."
        )
    if own := sum(
        match.status == "new" and bool(catalogue.files.by_paths([storage.resolve(match.path)]))
        for match in found
    ):
        notes.append(f"{own:,} listed as new are themselves indexed, but have no other copy there.")
    if videos:
        notes.append(videos_passed_over(videos))
    if others:
        notes.append(f"Not looked up: {files_that_are(others)} not in a picture format.")
    return Lookup(found, notes, skipped, finder.unchecked)


class _Listing(NamedTuple):
    digests: dict[str, bytes]
    """Of each file that may be a picture."""
    streamed: set[bytes]
    """Those of videos and volumes."""
    skipped: list[Skip]
    others: int


def _read(paths: Sequence[str], index: Path, progress: Progress) -> _Listing:
    named, files, skipped = [storage.absolute(path) for path in paths], list[str](), list[Skip]()
    for path in named:
        if storage.is_dir(path):
            found, failures = files_beneath(path, index)
            files += found
            skipped += [Skip(*failure) for failure in failures.items()]
        elif storage.is_file(path):
            files.append(path)
        else:
            raise UsageError(f"{path} is not a file or a folder; check the path.")
    digests, others, files, asked = {}, 0, list(dict.fromkeys(files)), set(named)
    streamed = set()
    read = storage.read_each(partial(read_file, to_decode=True), files)
    for done, (path, (outcome, data)) in enumerate(zip(files, read, strict=True), 1):
        if outcome.digest:
            digests[path] = outcome.digest
            if isinstance(data, str):
                streamed.add(outcome.digest)
        elif outcome.reason or path in asked:
            skipped.append(Skip(path, outcome.reason or _why_unreadable(path)))
        elif not is_xmp_name(path):
            others += 1
        progress("Listing", done, len(files))
    return _Listing(digests, streamed, skipped, others)


def _decoding_error(path: str) -> str | None:
    try:
        decode(path)
    except UnreadableImage as error:
        return str(error)
    return None


def _why_unreadable(path: str) -> str:
    return _decoding_error(path) or "it could not be read in full; check the file"


class _Finder:
    def __init__(
        self,
        inventory: Inventory,
        places: Places,
        contents: ContentCache,
        digests: dict[str, bytes],
        streamed: set[bytes],
    ) -> None:
        self._inventory, self._contents, self._digests = inventory, contents, digests
        self._places = places
        inventory.independent.update(path for path in digests if not is_clip_name(path))
        self._files = {digest: list(files) for digest, files in inventory.files.items()}
        for part in itertools.chain.from_iterable(inventory.partners.values()):
            self._files.setdefault(part.digest, []).append(part)
        contents.streamed = dict.fromkeys(streamed, (0, 0)) | inventory.streamed
        contents.videos = set(inventory.videos())
        self._away = {file.digest for file, _ in inventory.unchecked}
        contents.paths = {digest: [file.path for file in files] for digest, files in self._files.items()}
        for path, digest in digests.items():
            contents.paths.setdefault(digest, []).append(path)
        contents.visitors = set(digests.values()) - self._files.keys() - self._away
        self.unchecked: list[str] = []

    def matches(self) -> dict[str, Match]:
        """For each file that can be read. The index's pictures are needed only if some file has no twin."""
        found = {path: self._best_match(path, {}) for path in self._digests}
        rest = [path for path, match in found.items() if match.status != "copy"]
        wanted = {self._digests[path]: path for path in rest}
        for digest, path in wanted.items():
            if digest in self._contents.streamed:
                self._admit(digest, path)
        edits, doubted = dict[bytes, dict[bytes, Edit]](), set[bytes]()
        for kind in self._contents.kinds():
            for other, query, edit in self._compare(kind, list(filter(kind.includes, wanted))):
                if edit is None or other not in self._files:
                    doubted.add(query)
                else:
                    edits.setdefault(query, {})[other] = edit
        self._contents.embedded({each for query, others in edits.items() for each in (query, *others)})
        for path in rest:
            digest = self._digests[path]
            if digest in self._contents.failed:
                del found[path]
                continue
            found[path] = self._best_match(path, edits.get(digest, {}))
            if found[path].status == "new" and (digest in doubted or digest in self._away):
                self.unchecked.append(path)
        return found

    def _admit(self, digest: bytes, path: str) -> None:
        """See whether a streamed file can be read, and is a video."""
        try:
            if is_footage(decode(path).metadata["format"]):
                self._contents.videos.add(digest)
        except UnreadableImage:
            self._contents.failed.add(digest)

    def _compare(self, kind: Kind, wanted: list[bytes]) -> Iterator[tuple[bytes, bytes, Edit | None]]:
        """An indexed content, a query, and what turns the one into the other; None if it cannot be read."""
        if not (queries := kind.summaries(wanted, "Reading")):
            return
        # The summaries of offline files may have been kept.
        known = kind.summaries(filter(kind.includes, [*self._files, *self._away]), "Reading the index")
        indexed = sorted(known)
        table = kind.find_candidates([*(known[each] for each in indexed), *queries.values()], len(queries))
        misses = dict.fromkeys(queries, 0)
        for column in table[len(indexed) :].T.tolist():
            pairs = [
                (indexed[row], query)
                for row, query in zip(column, queries, strict=True)
                if row >= 0 and indexed[row] != query and misses[query] < PATIENCE
            ]
            for pair, verdict in zip(pairs, self._contents.verdicts(pairs, "Comparing"), strict=True):
                if not isinstance(verdict, Miss):
                    yield *pair, verdict
                elif verdict is not Miss.UNRELATED:
                    misses[pair[1]] += 1

    def _best_match(self, path: str, edits: dict[bytes, Edit]) -> Match:
        digest, own, edited = self._digests[path], storage.file_id(path), None
        for other, edit in [(digest, Edit()), *sorted(edits.items(), key=lambda each: len(each[1].changes))]:
            for file in self._files.get(other, ()):
                if storage.file_id(file.path) == own or other in self._contents.failed:
                    continue
                if self._holds_all(file, path, edit):
                    return Match(path, "copy", file.path)
                edited = edited or file.path
        return Match(path, "edited" if edited else "new", edited)

    def _holds_all(self, file: File, path: str, edit: Edit) -> bool:
        surroundings, digests = self._inventory.surroundings, (self._digests[path], file.digest)
        fingerprints, embedded = (
            dict.fromkeys(digests, Fingerprint.blank((0, 0))),
            dict[bytes, EmbeddedMetadata](),
        )
        # With the same bytes and the same things beside them, neither need be read.
        if (
            digests[0] != digests[1]
            or not surroundings.embedded(path).keys() <= surroundings.embedded(file.path).keys()
        ):
            fingerprints |= self._contents.fingerprints(digests)
            embedded = self._contents.embedded(digests)
        if not self._contents.failed.isdisjoint(digests):
            return False
        copy, kept = (
            Member(each, Facts(fingerprints[digest], embedded.get(digest, {}) | surroundings.embedded(each)))
            for each, digest in zip((path, file.path), digests, strict=True)
        )
        if loss(copy, kept, edit, surroundings, self._places):
            return False
        label = surroundings.companions.annotation(path)
        return not label or are_same(label, surroundings.companions.annotation(file.path) or "")
