"""Which of some files the index already has, as they are or edited."""

import itertools
import logging
from collections.abc import Iterable, Sequence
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
from .candidates import PATIENCE, find_candidates
from .compare.edit import Edit
from .compare.fingerprints import Fingerprint
from .compare.judge import Miss
from .content_cache import ContentCache, open_cache
from .inventory import Inventory, files_that_are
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
    for note in notes:
        logging.getLogger("lookalike").warning(note)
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
        self._streamed = streamed | inventory.streamed.keys()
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
        wanted = dict.fromkeys(self._digests[path] for path in rest)
        queries = list(self._contents.fingerprints(self._pictures_among(wanted), "Reading"))
        edits, doubted = self._compare(queries) if queries else ({}, set())
        self._contents.embedded(
            {each for query, others in edits.items() if others for each in (query, *others)}
        )
        for path in rest:
            digest = self._digests[path]
            if digest in self._contents.failed or (digest in self._streamed and _decoding_error(path)):
                del found[path]
                continue
            found[path] = self._best_match(path, edits.get(digest, {}))
            if found[path].status == "new" and (digest in doubted or digest in self._away):
                self.unchecked.append(path)
        return found

    def _pictures_among(self, digests: Iterable[bytes]) -> list[bytes]:
        return [digest for digest in digests if digest not in self._streamed]

    def _compare(self, queries: list[bytes]) -> tuple[dict[bytes, dict[bytes, Edit]], set[bytes]]:
        """What turns each indexed copy into each query; and the queries whose candidates cannot be read."""
        contents = self._contents
        # The fingerprints of offline files may have been kept.
        fingerprints = contents.fingerprints(
            self._pictures_among([*self._files, *self._away]), "Reading the index"
        )
        indexed = sorted(fingerprints)
        table = find_candidates([contents.fingerprint(each) for each in (*indexed, *queries)], len(queries))
        edits: dict[bytes, dict[bytes, Edit]] = {query: {} for query in queries}
        misses, doubted = dict.fromkeys(queries, 0), set()
        for column in table[len(indexed) :].T.tolist():
            pairs = [
                (indexed[row], query)
                for row, query in zip(column, queries, strict=True)
                if row >= 0 and indexed[row] != query and misses[query] < PATIENCE
            ]
            for (other, query), verdict in zip(pairs, contents.verdicts(pairs, "Comparing"), strict=True):
                if verdict in (Miss.DIFFERENT, Miss.CHANGED):
                    misses[query] += 1
                elif verdict is None or (isinstance(verdict, Edit) and other not in self._files):
                    doubted.add(query)
                elif isinstance(verdict, Edit):
                    edits[query][other] = verdict
        return edits, doubted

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
            pictures = self._pictures_among(digests)
            fingerprints |= self._contents.fingerprints(pictures)
            embedded = self._contents.embedded(pictures)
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
