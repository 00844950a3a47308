"""All that a query asks but its images: the method, the filters, the words and the colours, worked out once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..errors import require
from ..kernels import frozen, kernel
from ..metadata.filters import matching_files
from ..methods import Embedding
from .description import Description
from .examples import Example, decode_vector
from .placing import region_ranker
from .query import Query
from .ranker import Ranker, choose_ranker
from .samples import Sample, Sampler, is_folder


class Terms:
    def __init__(self, catalogue: Catalogue, query: Query, by_example: bool) -> None:
        self.catalogue, self.query, self.by_example = catalogue, query, by_example
        self.ranker: Ranker | None = None
        self.notes: list[str] = []
        if by_example or query.method:
            self.ranker = region_ranker(catalogue, query)
            if not self.ranker:
                self.ranker, self.notes = choose_ranker(
                    catalogue, query.method or _method_of_vector(catalogue, query), query.distance
                )
        self.files = matching_files(catalogue, query.where)
        """By file id, whether it may be listed."""
        self.description = self._describe()
        self.bonus = self.description.scores()
        self.allowed = self.frames_of(self.files)
        self.notes += self.description.notes(self.allowed)
        self.sampler = Sampler(catalogue, self.ranker.usable if self.ranker else None)
        self.unliked = self.sampler.of_images(query.unlike)
        self.groups = catalogue.fields.column(query.group_by) if query.group_by else None
        self.same = catalogue.fields.column(query.exclude_same) if query.exclude_same else None

    def _describe(self) -> Description:
        methods = [*([self.ranker.method] if self.ranker else []), *self.catalogue.kept_methods()]
        description = Description(self.catalogue, self.query, methods, alone=not self.by_example)
        if description.files is not None:
            self.files = both(self.files, description.files)
        return description

    def frames_of(self, files: np.ndarray | None) -> np.ndarray | None:
        """From a mask by file id to one by frame id."""
        if files is None:
            return None
        allowed = np.zeros(self.catalogue.frames.length(), bool)
        _mark_contents(frozen(files), frozen(self.catalogue.files.contents()), allowed)
        allowed[0] = False
        return self.catalogue.frames.spread(allowed)

    def samples(self, images: Sequence[Any]) -> list[Sample]:
        """What these images, and the query's vectors, stand for."""
        query, cropped = self.query, self.query.region is not None
        require(
            not (cropped and images and is_folder(images[0])),
            "A region is part of one picture, not of a folder.",
        )
        liked = self.sampler.of_images(images, whole_first=not cropped)
        if self.ranker and query.vector is not None:
            stage = self.ranker.method.first
            liked += [
                Sample([Example.from_vector(self.catalogue, row, stage)], set()) for row in query.vector
            ]
        return liked


def _method_of_vector(catalogue: Catalogue, query: Query) -> str | None:
    """An embedding's vector says what made it, so it outlasts a change of the index's default."""
    for method in catalogue.preferred_methods() if query.vector is not None else ():
        if isinstance(method.first, Embedding) and decode_vector(catalogue, query.vector[0], method.first):
            return method.text
    return None


@kernel
def _mark_contents(files: np.ndarray, contents: np.ndarray, allowed: np.ndarray) -> None:
    for file in range(min(len(files), len(contents))):
        allowed[np.uint64(contents[file])] |= files[file]


def both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """Of two masks, where None allows everything."""
    return second if first is None else first & second
