"""The test collection: which files are candidates, which are queries, and what is relevant to each."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import storage
from ..arguments import listed
from ..catalogue import Catalogue, File
from ..catalogue.fields import Column, field_name, folded
from ..catalogue.files import State
from ..catalogue.text import searchable
from ..disk import is_within
from ..errors import LookalikeError
from ..learning.corrections import corrections
from ..learning.folder_labels import folder_label, folder_level, refuse_ambiguous_folders
from ..learning.labels import default_source
from ..metadata.filters import matching_files
from . import ground_truth, trec
from .options import EvaluationOptions
from .queries import Topic, boxes_by_path, found_in, listed_in, real


@dataclass(frozen=True)
class Trial:
    """One query, and masks over the collection's files."""

    place: int
    query: Topic
    label: str
    group: int
    """Queries that share it are not independent."""
    searched: np.ndarray
    """What a search with this query ranks."""
    counted: np.ndarray
    """Those of them that the measures see."""
    relevant: np.ndarray
    ignored: np.ndarray
    """The places of the files that the judgements take out of `counted`."""


class Collection:
    def __init__(
        self, catalogue: Catalogue, options: EvaluationOptions, usable: np.ndarray, notes: list[str]
    ) -> None:
        """`usable` says, by content id, what every method can rank."""
        self._catalogue, self._options, self._notes = catalogue, options, notes
        self.is_oxford = ground_truth.is_oxford(options.qrels)
        self.counts_query = options.count_query or self.is_oxford
        self._labels = field_name(options.labels or default_source(catalogue))
        boxes = ground_truth.read_boxes(options.qrels, options.boxes, options.labels)
        self._by_boxes = not options.qrels and any(box.label for box in boxes)
        """Whether the boxes' own classes say what is relevant."""
        self._by_labels = not (options.qrels or self._by_boxes)
        self._level = folder_level(self._labels)
        self._column = None if self._level or self._by_boxes else catalogue.fields.column(self._labels)
        self._corrected = corrections(catalogue, self._labels)
        self._same = catalogue.fields.column(options.exclude_same) if options.exclude_same else None

        self.files, self.queries = self._divide(usable)
        self._holders: dict[str, list[int]] = {}
        """For each class of boxes, the places of the files that have one."""
        if boxes:
            self._take_boxes(boxes)
        self._ids, self._contents = np.array([(file.id, file.content) for file in self.files]).T
        self._copies = np.bincount(self._contents, minlength=len(usable))
        self._starts = self._copies.cumsum() - self._copies
        self._by_content = np.argsort(self._contents, kind="stable")
        self._cases = self._same.codes[self._ids] if self._same else np.zeros(0, int)
        self._judged = self._judgements()
        self._classes: dict[str, int] = {}
        self._codes = np.array([self._code(file) for file in self.files])
        if self._by_labels and len(self._classes) == 1:
            raise LookalikeError(
                f"Every image has the same {self._labels}, {self._label(Topic(self.files[0]))!r}, and an evaluation "
                "needs two classes or more; give each class a folder, or name a column with --labels."
            )
        self.asked = self._draw()

    @cached_property
    def query_names(self) -> trec.Names:
        names = [query.box.name if query.box else "" for query in self.queries]
        return trec.Names([query.file.path for query in self.queries], names)

    @cached_property
    def image_names(self) -> trec.Names:
        return trec.Names([file.path for file in self.files])

    @property
    def reader(self) -> trec.Reader:
        return trec.Reader(self.query_names, self.image_names, self._notes)

    def _divide(self, usable: np.ndarray) -> tuple[list[File], list[Topic]]:
        """The candidates and the queries. Pictures that were chosen as queries are no candidates."""
        indexed, paths = self._indexed(usable), real(self._options.query_paths)
        chosen = self._chosen(indexed, paths)
        taken = {query.file.id for query in chosen}
        matching = matching_files(self._catalogue, self._options.where)
        candidates = [
            Topic(file)
            for file in indexed
            if (matching is None or matching[file.id]) and file.id not in taken
            if not is_within(file.path, *paths)
        ]
        if not candidates:
            raise LookalikeError(
                "No indexed image is left to search among; check the folders, --where and the queries."
            )
        if self._by_labels:
            candidates = self._labelled(candidates, "images")
            if self._level and not self._options.labels:
                refuse_ambiguous_folders(each.file.path for each in candidates)
            chosen = chosen and self._labelled(chosen, "queries")
        return [each.file for each in candidates], chosen or candidates

    def _indexed(self, usable: np.ndarray) -> list[File]:
        files, folders = self._catalogue.files, real(listed(self._options.folders))
        chosen = np.full(files.last_id() + 1, not folders)
        for folder in folders:
            if not len(ids := files.ids_within(folder, State.SHOWN)):
                raise LookalikeError(f"The index has no image in {folder}; give a folder of images.")
            chosen[ids] = True
        return [file for file in files.every() if chosen[file.id] and usable[file.content]]

    def _chosen(self, indexed: list[File], paths: list[str]) -> list[Topic]:
        """None unless an option chooses them."""
        if (matching := matching_files(self._catalogue, self._options.query_where)) is not None:
            if chosen := [Topic(file) for file in indexed if matching[file.id]]:
                return chosen
            raise LookalikeError("No image meets --query-where; check the condition.")
        chosen = found_in(self._catalogue, paths, self._notes) if paths else []
        for path in real(self._options.query_lists):
            chosen += listed_in(path, indexed, self._notes)
        return list({query.file.path: query for query in chosen}.values())

    def _take_boxes(self, boxes: Sequence[ground_truth.QueryBox]) -> None:
        """Each box of a query becomes a query."""
        paths = list(
            dict.fromkeys(file.path for file in (*self.files, *(each.file for each in self.queries)))
        )
        found, before = boxes_by_path(boxes, paths, self._notes, every=self.is_oxford), len(self.queries)
        for place, file in enumerate(self.files):
            for box in found.get(file.path, ()):
                self._holders.setdefault(folded(box.label), []).append(place)
        self.queries = [
            each._replace(box=box) for each in self.queries for box in found.get(each.file.path, ())
        ]
        if not self.queries:
            raise LookalikeError("None of the queries has a box; check the queries and the boxes.")
        if not self.is_oxford and (bare := before - len({each.file.path for each in self.queries})):
            self._notes.append(f"Pictures without a box are not asked: {bare:,} of {before:,}.")
        if self._by_boxes:
            self.queries = self._labelled(self.queries, "boxes")

    def _judgements(self) -> dict[int, trec.Judged] | None:
        if not (qrels := self._options.qrels):
            return None
        judged, total = self.reader.qrels(ground_truth.judgements(qrels), qrels), len(self.queries)
        if len(judged) < total and (
            self._options.queries or self._options.query_where or self._options.boxes
        ):
            self._notes.append(
                f"Queries that {qrels} does not name are not asked: {total - len(judged):,} of {total:,}."
            )
        return judged

    def _label(self, query: Topic) -> str:
        if query.box and (query.box.label or self._by_boxes):
            return query.box.label
        if self._corrected and (label := self._corrected.of(query.file.id)):
            return label
        if self._column is None:
            return folder_label(query.file.path, self._level)
        if not (self._options.labels or query.file.id) and storage.is_local(query.file.path):
            return folder_label(query.file.path, 1)  # Loose queries against a container's labels.
        value = query.value(self._labels, self._column)
        return "" if value is None else str(value).strip()

    def _key(self, query: Topic) -> str:
        """A field's letter case makes no difference, unlike a folder's."""
        return self._label(query) if self._level else folded(self._label(query))

    def _code(self, file: File) -> int:
        return self._classes.setdefault(self._key(Topic(file)), len(self._classes))

    def _labelled(self, pictures: list[Topic], what: str) -> list[Topic]:
        kept = list(filter(self._label, pictures))
        if not kept:
            raise LookalikeError(
                f"None of the {what} has a {self._labels}; index them with a table that gives it (--metadata)."
            )
        if lacking := len(pictures) - len(kept):
            self._notes.append(
                f"Leaving out the {what} that have no {self._labels}: {lacking:,} of {len(pictures):,}."
            )
        return kept

    @cached_property
    def _case_codes(self) -> dict[str, int]:
        return {
            folded(str(value)): code for code, value in enumerate(self._same.values if self._same else ())
        }

    def _case(self, query: Topic) -> int:
        """The code of its `exclude_same` value, or -1. A value that the index lacks gets a new one."""
        if not self._same:
            return -1
        if not query.fields:
            return int(self._same.codes[query.file.id])
        if (value := query.fields.get(field_name(self._options.exclude_same or ""))) is None:
            return -1
        return self._case_codes.setdefault(folded(str(value)), len(self._same.values) + len(self._case_codes))

    def _draw(self) -> list[int]:
        """The places of the queries to ask. A sample is drawn by content, so that no name affects it."""
        places = list(range(len(self.queries))) if self._judged is None else sorted(self._judged)
        if self._options.sample is None:
            return places
        places.sort(key=lambda place: self.queries[place].file.digest)
        drawn = np.random.default_rng(self._options.seed).permutation(places)
        return sorted(drawn[: self._options.sample].tolist())

    def trials(self) -> Iterator[Trial]:
        hopeless, copied, caseless, firsts = [], 0, 0, dict[str, int]()
        for place in self.asked:
            query, file = self.queries[place], self.queries[place].file
            own, searched = self._contents == file.content, np.ones(len(self.files), bool)
            if self._same:
                copies = self._catalogue.files.of_contents([file.content]).get(file.content, [])
                cases = {self._case(query), *(self._case(Topic(copy)) for copy in copies)} - {-1}
                caseless += not cases
                searched = np.where(own, self.counts_query, ~np.isin(self._cases, list(cases)))
            counted = searched.copy() if self.counts_query else searched & ~own
            copied += bool((own & ~counted & (self._ids != file.id)).any())
            if query.box:  # A re-ranker must not learn from the rest of a picture that is left out.
                searched = counted.copy()
            relevant, ignored = self._truth(place)
            counted[ignored] = False
            if not (relevant := relevant & counted).any():
                hopeless.append(file.path)
            # The boxes of one picture are a group too.
            group = case if (case := self._case(query)) >= 0 else -1 - firsts.setdefault(file.path, place)
            yield Trial(place, query, self._label(query), group, searched, counted, relevant, ignored)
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
                f"Queries with no relevant image to find, such as {hopeless[0]}, count only in GAP: "
                f"{len(hopeless):,} {total}."
            )
        if copied:
            self._notes.append(
                f"Identical copies are left out with their query: {copied:,} {total} have some."
            )
        if caseless:
            name = self._options.exclude_same
            self._notes.append(f"Queries with no {name} leave out only themselves: {caseless:,} {total}.")

    def _truth(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """A mask of the relevant files, and the places of those to ignore."""
        query, ignored = self.queries[place], np.zeros(0, int)
        if self._judged is not None:
            relevant, ignored = self._judged[place]
        elif self._by_boxes:
            relevant = np.array(self._holders.get(folded(self._label(query)), []), int)
        else:
            return self._codes == self._classes.get(self._key(query), -1), ignored
        return np.bincount(relevant, minlength=len(self.files)) > 0, ignored

    def refuse_searched_labels(self, texts: Column) -> None:
        """A query's words may meet other captions, but not a column that holds the answers."""
        unspoken: dict[str, list[int]] = {}
        for file in self.files:
            if (label := self._label(Topic(file))).casefold() not in str(texts.of(file.id)).casefold():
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

    def files_of(self, contents: np.ndarray, scores: np.ndarray, example: File | None) -> trec.Ranked:
        """The files that show `contents`, in the order in which a search for the indexed `example` lists them."""
        copies = self._copies[contents]
        offsets = np.repeat(self._starts[contents] - (copies.cumsum() - copies), copies)
        files = self._by_content[offsets + np.arange(len(offsets))]
        order = np.argsort(
            self._ids[files] != (example.id if example else 0), kind="stable"
        )  # It leads its copies.
        return trec.Ranked(files[order], np.repeat(scores, copies)[order])
