"""Step 1, plan: from a `Query` to its method, examples, filter, text and colour scores, and collapse keys."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.fields import Column
from ..catalogue.lookups import Lookups
from ..errors import LookalikeError, NotIndexed, require
from ..kernels import frozen, kernel
from ..metadata.filters import matching_files
from ..methods import Embedding, Method
from ..methods.recipes import REGIONS
from ..totals import Totals
from .examples import Example, decode_vector
from .query import Query
from .ranker import Ranker, choose_ranker
from .readers import check_readers, stale_notes
from .samples import Sample, Sampler, is_folder, stretched
from .subquery import Subquery, both
from .text_and_colour import TextAndColour


@dataclass(frozen=True)
class Plan:
    catalogue: Catalogue
    query: Query
    ranker: Ranker | None
    """None for a query of text or colours alone."""
    subqueries: list[Subquery]
    liked: list[Sample]
    unliked: list[Sample]
    text_and_colour: TextAndColour
    files: np.ndarray | None
    """By file id, whether it may be listed; None if all may."""
    keys: np.ndarray | None
    """See `Subquery.keys`."""
    groups: Column | None
    """The field of `group_by`."""
    notes: list[str]

    @property
    def unliked_keys(self) -> set[int]:
        """Those of the unliked examples, which are never listed."""
        contents = [content for each in self.unliked for content in each.contents]
        return set(self.keys_of(np.array(contents, int)).tolist())

    def keys_of(self, frames: np.ndarray) -> np.ndarray:
        return self.catalogue.frames.contents(frames) if self.keys is None else self.keys[frames]


class Examples(NamedTuple):
    liked: list[Sample]
    unliked: list[Sample]
    dealt: list[tuple[list[Example], list[Example]]]
    """For each subquery, its liked and its unliked examples."""


def examples_of(
    catalogue: Lookups,
    sampler: Sampler,
    query: Query,
    images: Sequence[Any],
    unliked: list[Sample],
    method: Method | None,
) -> Examples:
    """With a liked sample for each of these images, and for each of the query's vectors."""
    cropped = query.region is not None
    require(
        not (cropped and images and is_folder(images[0])), "A region is part of one picture, not of a folder."
    )
    liked = sampler.of_images(images, whole_first=not cropped)
    if method and query.vector is not None:
        liked += [Sample([Example.from_vector(catalogue, row, method.first)], set()) for row in query.vector]
    count = max((len(each.examples) for each in (*liked, *unliked)), default=1)
    dealt = zip(_dealt(liked, count, query.region), _dealt(unliked, count), strict=True)
    return Examples(liked, unliked, list(dealt))


class Planner:
    """Works out once what does not depend on the query's images, so that `search_each` can share it."""

    def __init__(
        self,
        catalogue: Catalogue,
        query: Query,
        has_examples: bool,
        ranker: Ranker | None = None,
        totals: Totals | None = None,
    ) -> None:
        """One of several indexes is given its `ranker` and the `totals` of all."""
        self._catalogue, self._query, self._totals = catalogue, query, totals or Totals()
        self.notes: list[str] = []
        if not ranker and (has_examples or query.method):
            ranker, self.notes = _choose(catalogue, query)
        self._ranker = ranker if has_examples else None
        methods = [*([ranker.method] if ranker else []), *catalogue.kept_methods()]
        self.files = matching_files(catalogue, query.where)
        """By file id, whether it may be listed; None if all may."""
        self._allowed = _frames_of(catalogue, self.files)
        self._text_and_colour = TextAndColour(
            catalogue, query, methods, not has_examples, self._totals, self._allowed
        )
        if self._text_and_colour.files is not None:
            self.files = both(self.files, self._text_and_colour.files)
            self._allowed = _frames_of(catalogue, self.files)
        self._bonus = self._text_and_colour.scores()
        self.notes += self._text_and_colour.notes(self._allowed)
        self._sampler = Sampler(catalogue, ranker.usable if ranker else None)
        self._unliked = self._sampler.of_images(query.unlike)
        self._groups = catalogue.fields.column(query.group_by) if query.group_by else None
        if query.exclude_same:
            catalogue.fields.values(query.exclude_same)  # A wrong name is refused before any picture is read.

    def plan(self, images: Sequence[Any]) -> Plan:
        method = self._ranker.method if self._ranker else None
        return self.plan_for(
            examples_of(self._catalogue, self._sampler, self._query, images, self._unliked, method)
        )

    def plan_for(self, examples: Examples) -> Plan:
        catalogue, query, (liked, unliked, dealt) = self._catalogue, self._query, examples
        notes = [*self.notes, *(note for each in (*liked, *unliked) for note in each.notes)]
        count = len(dealt)

        files, allowed = self.files, self._allowed
        if query.exclude_same:
            files = both(files, self._other_values(query.exclude_same, liked, notes))
            allowed = _frames_of(catalogue, files)
        if not query.every_slice and (count > 1 or any(each.is_scan for each in liked)):
            allowed = _without_ancillary(catalogue, allowed, liked)

        keys = _series_keys(catalogue, query.every_slice)
        if self._groups and not query.every_slice:
            # One ranking is grouped as it is listed. Several must be pooled by group.
            keys = _group_keys(catalogue, self._groups, keys) if count > 1 else None

        shared = Subquery(
            (), (), query.any_orientation, self._bonus, allowed, query.cutoff, query.exact, keys, count > 1
        )
        subqueries = [replace(shared, liked=good, unliked=bad) for good, bad in dealt]
        if self._ranker:
            every = [example for each in subqueries for variant in each.variants for example in variant]
            check_readers(catalogue, self._ranker.method, every, allowed)
            notes += stale_notes(catalogue, every)
        return Plan(
            catalogue,
            query,
            self._ranker,
            subqueries,
            liked,
            unliked,
            self._text_and_colour,
            files,
            keys,
            self._groups,
            notes,
        )

    def _other_values(self, name: str, liked: list[Sample], notes: list[str]) -> np.ndarray:
        """For `exclude_same`: by file id, whether its value differs from those of the query's files."""
        fields = self._catalogue.fields
        own = self._catalogue.files.of_contents(set().union(*(each.contents for each in liked)))
        ids = [file.id for files in own.values() for file in files]
        own_values = frozenset(fields.common_names(name, ids).values())
        values = self._totals.union("the query's values", own_values)
        if not self._totals.sum("the query's files", len(ids)):
            raise LookalikeError(
                f"The query is not in the index, so its {name} is unknown; use --where {name}!=..."
            )
        if not values:
            notes.append(f"The query has no {name}, so only the query itself is left out.")
        codes = fields.column(name).codes
        others = ~np.isin(codes, np.setdiff1d(codes[ids], [-1]))
        if elsewhere := values - own_values:
            others &= ~fields.having(name, elsewhere)
        others[ids] = False
        return others


def _choose(catalogue: Catalogue, query: Query) -> tuple[Ranker, list[str]]:
    """The method that is named; else the embedding that made a vector, `objects` for a region, or the default."""
    if query.method or query.distance:
        return choose_ranker(catalogue, query.method, query.distance)
    if query.vector is not None:
        for method in catalogue.preferred_methods():
            if isinstance(method.first, Embedding) and decode_vector(
                catalogue, query.vector[0], method.first
            ):
                return choose_ranker(catalogue, method.text)
    elif query.region is not None:
        with suppress(NotIndexed):
            if not (ranker := Ranker(catalogue, catalogue.parse(REGIONS))).left_out:
                return ranker, []
    return choose_ranker(catalogue, None)


def _dealt(samples: list[Sample], count: int, region: Sequence[float] | None = None) -> list[list[Example]]:
    """For each of `count` subqueries, an example of each sample. The `region` is of the first, one picture."""
    columns = [stretched(each.examples, count) for each in samples]
    if region is not None:
        columns[0] = [columns[0][0].cropped(region)] * count
    return [[column[place] for column in columns] for place in range(count)]


def _frames_of(catalogue: Catalogue, files: np.ndarray | None) -> np.ndarray | None:
    """From a mask by file id to one by frame id."""
    if files is None:
        return None
    allowed = np.zeros(catalogue.frames.length(), bool)
    _mark_contents(frozen(files), frozen(catalogue.files.contents()), allowed)
    allowed[0] = False
    return catalogue.frames.spread(allowed)


@kernel
def _mark_contents(files: np.ndarray, contents: np.ndarray, allowed: np.ndarray) -> None:
    for file in range(min(len(files), len(contents))):
        allowed[np.uint64(contents[file])] |= files[file]


def _without_ancillary(
    catalogue: Catalogue, allowed: np.ndarray | None, liked: list[Sample]
) -> np.ndarray | None:
    """Scouts, reports and blanks answer only a query that is one, or whose filter leaves nothing else."""
    series = catalogue.slices.series()
    if not series or not series.ancillary.any() or any(each.ancillary for each in liked):
        return allowed
    rest = both(allowed, catalogue.shown_frames() & ~series.ancillary)
    return rest if rest.any() else allowed


def _series_keys(catalogue: Catalogue, every_slice: bool) -> np.ndarray | None:
    """Collapse keys that make each series, or each slice, one hit. None if the index has no slices."""
    if not (series := catalogue.slices.series()):
        return None

    def compute() -> np.ndarray:
        frames = np.arange(catalogue.frames.length())
        return np.where(
            series.of > 0, frames if every_slice else series.of, catalogue.frames.contents(frames)
        )

    return catalogue.database.remember(("collapse keys", every_slice), compute)


def _group_keys(catalogue: Catalogue, groups: Column, keys: np.ndarray | None) -> np.ndarray:
    """Collapse keys that make the files with one value of a field one hit. Those without a value keep `keys`."""
    length, (files, contents) = catalogue.frames.length(), catalogue.files.shown().T
    codes, valued = np.full(length, -1), groups.codes[files] >= 0
    codes[contents[valued]] = groups.codes[files[valued]]
    codes = catalogue.frames.spread(codes)
    return np.where(
        codes >= 0, length + codes, catalogue.frames.contents(np.arange(length)) if keys is None else keys
    )
