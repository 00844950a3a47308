"""The test collection: which files are candidates, which are queries, and what is relevant to each."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import storage
from ..arguments import listed
from ..catalogue import Catalogue, File
from ..catalogue.fields import Column, field_name
from ..catalogue.files import State
from ..catalogue.text import searchable
from ..disk import is_within
from ..errors import LookalikeError
from ..indexing.batch import read_file
from ..indexing.walk import Walk
from ..learning.corrections import corrections
from ..learning.folder_labels import folder_label, folder_level, refuse_ambiguous_folders
from ..learning.labels import default_source
from ..metadata.filters import matching_files
from . import trec
from .options import EvaluationOptions, Paths


@dataclass(frozen=True)
class Trial:
    """One query, and masks over the collection's files."""

    place: int
    query: File
    label: str
    group: int
    """Queries that share it are not independent."""
    searched: np.ndarray
    """What a search with this query ranks."""
    counted: np.ndarray
    """Those of them that the measures see."""
    relevant: np.ndarray


class Collection:
    def __init__(
        self, catalogue: Catalogue, options: EvaluationOptions, usable: np.ndarray, notes: list[str]
    ) -> None:
        """`usable` says, by content id, what every method can rank."""
        self._catalogue, self._options, self._notes = catalogue, options, notes
        self._labels = field_name(options.labels or default_source(catalogue))
        self._level = folder_level(self._labels)
        self._column = None if self._level else catalogue.fields.column(self._labels)
        self._corrected = corrections(catalogue, self._labels)
        self._same = catalogue.fields.column(options.exclude_same) if options.exclude_same else None
        query_folders = _real(options.queries)
        self.files = self._labelled(self._candidates(usable, query_folders), "images")
        if self._level and not options.labels and not options.qrels:
            refuse_ambiguous_folders(file.path for file in self.files)
        self.queries = self._labelled(self._find(query_folders), "queries") if query_folders else self.files
        self._ids, self._contents = np.array([(file.id, file.content) for file in self.files]).T
        self._copies = np.bincount(self._contents, minlength=len(usable))
        self._starts = self._copies.cumsum() - self._copies
        self._by_content = np.argsort(self._contents, kind="stable")
        self._cases = np.array([self._case(file) for file in self.files])
        self._judged = self.reader.qrels(options.qrels) if options.qrels else None
        self._classes: dict[str, int] = {}
        self._codes = np.array([self._code(file) for file in self.files])
        if self._judged is None and len(self._classes) == 1:
            raise LookalikeError(
                f"Every image has the same {self._labels}, {self._label(self.files[0])!r}, and an evaluation "
                "needs two classes or more; give each class a folder, or name a column with --labels."
            )
        self.asked = self._draw()

    @cached_property
    def reader(self) -> trec.Reader:
        return trec.Reader(
            [file.path for file in self.queries], [file.path for file in self.files], self._notes
        )

    def _candidates(self, usable: np.ndarray, query_folders: list[str]) -> list[File]:
        catalogue, length = self._catalogue, self._catalogue.files.last_id() + 1
        chosen = np.ones(length, bool)
        if folders := _real(self._options.folders):
            chosen[:] = False
            for folder in folders:
                if not len(ids := catalogue.files.ids_within(folder, State.SHOWN)):
                    raise LookalikeError(f"The index has no image in {folder}; give a folder of images.")
                chosen[ids] = True
        if (matching := matching_files(catalogue, self._options.where)) is not None:
            chosen &= matching
        files = [
            file
            for file in catalogue.files.every()
            if chosen[file.id] and usable[file.content]
            if not is_within(file.path, *query_folders)
        ]
        if not files:
            raise LookalikeError(
                "No indexed image is left to search among; check the folders, --where and --queries."
            )
        return files

    def _find(self, folders: list[str]) -> list[File]:
        """The images in `folders`. Those that the index lacks have the id 0."""
        for folder in folders:
            if not storage.is_dir(folder):
                raise LookalikeError(f"There is no folder {folder}; check the path of the queries.")
        files, walk = [], Walk({folder: [] for folder in folders}, str(self._catalogue.folder))
        for path, stamp in sorted(walk):
            outcome, _ = read_file(path)
            if outcome.digest:
                indexed = self._catalogue.files.by_paths([path]).get(path)
                content = self._catalogue.files.content_of(outcome.digest) or 0
                number = indexed.id if indexed else 0
                files.append(File(number, path, stamp, content, False, outcome.digest))
            elif outcome.reason:
                walk.refused[path] = outcome.reason
        self._notes += [
            f"Skipped {path}: {reason}" for path, reason in (walk.failures | walk.refused).items()
        ]
        if not files:
            raise LookalikeError(f"There is no image in {', '.join(folders)}; check the path of the queries.")
        return files

    def _label(self, file: File) -> str:
        if self._corrected and (label := self._corrected.of(file.id)):
            return label
        if self._column is None:
            return folder_label(file.path, self._level)
        value = self._column.of(file.id)
        return "" if value is None else str(value).strip()

    def _code(self, file: File) -> int:
        return self._classes.setdefault(self._label(file), len(self._classes))

    def _labelled(self, files: list[File], what: str) -> list[File]:
        kept = list(filter(self._label, files))
        if not kept:
            raise LookalikeError(
                f"None of the {what} has a {self._labels}; index them with a table that gives it (--metadata)."
            )
        if lacking := len(files) - len(kept):
            self._notes.append(
                f"Leaving out the {what} that have no {self._labels}: {lacking:,} of {len(files):,}."
            )
        return kept

    def _case(self, file: File) -> int:
        """The code of its `exclude_same` value, or -1."""
        return int(self._same.codes[file.id]) if self._same else -1

    def _draw(self) -> list[int]:
        """The places of the queries to ask. A sample is drawn by content, so that no name affects it."""
        places = list(range(len(self.queries))) if self._judged is None else sorted(self._judged)
        if self._options.sample is None:
            return places
        places.sort(key=lambda place: self.queries[place].digest)
        drawn = np.random.default_rng(self._options.seed).permutation(places)
        return sorted(drawn[: self._options.sample].tolist())

    def trials(self) -> Iterator[Trial]:
        """One for each query that has something to find."""
        hopeless, copied, caseless = [], 0, 0
        for place in self.asked:
            query = self.queries[place]
            own, searched = self._contents == query.content, np.ones(len(self.files), bool)
            if self._same:
                copies = self._catalogue.files.of_contents([query.content]).get(query.content, [])
                cases = {self._case(file) for file in copies} - {-1}
                caseless += not cases
                searched = np.where(own, self._options.count_query, ~np.isin(self._cases, list(cases)))
            counted = searched if self._options.count_query else searched & ~own
            relevant = counted & self._relevant(place)
            if not relevant.any():
                hopeless.append(query.path)
                continue
            copied += int(np.count_nonzero(own & ~counted)) > (self.queries is self.files)
            group = self._case(query) if self._case(query) >= 0 else -1 - place
            yield Trial(place, query, self._label(query), group, searched, counted, relevant)
        if len(hopeless) == len(self.asked):
            remedy = "check the qrels" if self._options.qrels else "each needs another image with its label"
            beyond = (
                f" and another {self._options.exclude_same}" if self._same and not self._options.qrels else ""
            )
            raise LookalikeError(f"No query has a relevant image to find; {remedy}{beyond}.")
        self._note(hopeless, copied, caseless)

    def _note(self, hopeless: Sequence[str], copied: int, caseless: int) -> None:
        total = f"of {len(self.asked):,}"
        if hopeless:
            self._notes.append(
                f"Leaving out the queries with no relevant image to find, such as {hopeless[0]}: "
                f"{len(hopeless):,} {total}."
            )
        if copied:
            self._notes.append(
                f"Identical copies are left out with their query: {copied:,} {total} have some."
            )
        if caseless:
            name = self._options.exclude_same
            self._notes.append(f"Queries with no {name} leave out only themselves: {caseless:,} {total}.")

    def _relevant(self, place: int) -> np.ndarray:
        if self._judged is None:
            return self._codes == self._classes.get(self._label(self.queries[place]), -1)
        return np.bincount(self._judged[place], minlength=len(self.files)) > 0

    def refuse_searched_labels(self, texts: Column) -> None:
        """A query's words may meet other captions, but not a column that holds the answers."""
        unspoken: dict[str, list[int]] = {}
        for file in self.files:
            if (label := self._label(file)).casefold() not in str(texts.of(file.id)).casefold():
                unspoken.setdefault(label, []).append(file.id)
        found = (
            np.isin(ids, self._catalogue.postings.match(searchable(label))[0]).all()
            for label, ids in unspoken.items()
        )
        if unspoken and all(found):
            raise LookalikeError(
                "The searched text holds every image's label, which would give the answers away; first run "
                f"`lookalike index --metadata TABLE --text-columns {shlex.quote(str(self._options.text_column))}`."
            )

    def contents(self, files: np.ndarray) -> np.ndarray:
        """By content id, whether any of the files in this mask shows it."""
        shown = np.zeros(len(self._copies), bool)
        shown[self._contents[files]] = True
        return shown

    def files_of(self, contents: np.ndarray, query: File) -> np.ndarray:
        """The places of the files that show `contents`, in the order in which a search lists them."""
        copies = self._copies[contents]
        offsets = np.repeat(self._starts[contents] - (copies.cumsum() - copies), copies)
        files = self._by_content[offsets + np.arange(len(offsets))]
        return files[np.argsort(self._ids[files] != query.id, kind="stable")]  # The query leads its copies.


def _real(paths: Paths) -> list[str]:
    return [storage.resolve(os.path.expanduser(path)) for path in listed(paths)]
