"""The training set: the labelled frames, their embedding, and their cross-validation folds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..advice import Advice
from ..catalogue import Catalogue
from ..descriptors import Descriptor
from ..errors import LookalikeError, require
from ..methods import Embedding, Learned, Method, Single, descriptors_of, parse
from ..methods.recipes import LEARNED
from ..search.ranker import choose_ranker
from ..vectors import matrix_of, settle
from ..vectors.building import limit_frames_per_file
from .classifier import CrossFit, assign_folds
from .labels import find_cases, find_groups, group_fields, read_labels

MAX_CLASSES = 10_000
_BESIDE_NETWORKS = "classic-embedding"


class Request(NamedTuple):
    """The arguments of `Index.learn`."""

    labels: str | None
    method: str | None
    exclude_same: Sequence[str]


class Training:
    """A training set, fitted on demand. Raises `LookalikeError` if there is nothing to learn."""

    def __init__(self, catalogue: Catalogue, request: Request, as_writer: bool) -> None:
        self.catalogue, self.request = catalogue, request
        self.labels = read_labels(catalogue, request.labels)
        self.fields = group_fields(catalogue, request.exclude_same)
        self.cases = find_cases(catalogue, self.fields)
        self.baseline = choose_ranker(catalogue, None, learned=False)[0]
        self.embedding = _named_embedding(catalogue, request.method) or _default_embedding(
            catalogue, self.baseline.method
        )
        if as_writer:
            settle(catalogue, self.embedding)
        self.matrix = matrix_of(catalogue, self.embedding)
        self.tables = list(filter(None, map(catalogue.vectors.table, descriptors_of(self.embedding))))
        self.usable = catalogue.shown_frames() & (self.matrix.tiebreaks > 0)
        self.pictures = self.usable & catalogue.files.shown_contents()
        codes = np.where(self.usable, self.labels.by_content, -1)
        present = np.unique(codes[codes >= 0])
        self.classes = [self.labels.names[code] for code in present]
        self._check_class_count()
        self.content_codes = np.where(codes >= 0, np.searchsorted(present, codes), -1)
        """By content id, the position of its label in `classes`, or −1."""

    def _check_class_count(self) -> None:
        source, count = self.labels.source, len(self.classes)

        def refusal(cause: str) -> LookalikeError:
            return LookalikeError(Advice.of(cause, "labels", "COLUMN", also=", or give each class a folder"))

        if count == 0:
            raise refusal(f"No indexed image has a label from its {source}")
        if count == 1:
            raise refusal(
                f"Every labelled image has the same {source}, {self.classes[0]!r}, and learning needs two "
                "classes or more"
            )
        if count > MAX_CLASSES:
            raise refusal(f"The {source} gives {count:,} classes, and at most {MAX_CLASSES:,} can be learnt")

    @cached_property
    def method(self) -> Method:
        return parse(LEARNED, self.catalogue.vectors.imported(), str(self.embedding))

    @property
    def stage(self) -> Learned:
        assert isinstance(self.method.first, Learned)
        return self.method.first

    @cached_property
    def codes(self) -> np.ndarray:
        """By frame id, its file's class or −1."""
        return np.where(self.usable, self.catalogue.frames.spread(self.content_codes), -1)

    @cached_property
    def frames(self) -> np.ndarray:
        """The frames to train on, in an order that neither names nor the order of indexing affect."""
        tiebreaks = self.matrix.tiebreaks
        frames = np.flatnonzero(
            limit_frames_per_file(self.catalogue, self.codes >= 0, tiebreaks) | (self.content_codes >= 0)
        )
        return frames[np.argsort(tiebreaks[frames], kind="stable")]

    @cached_property
    def points(self) -> np.ndarray:
        return self.matrix.rows[self.frames]

    @cached_property
    def groups(self) -> np.ndarray:
        """The cross-validation group of each of `frames`."""
        return find_groups(self.catalogue, self.frames, self.points, self.fields)

    @cached_property
    def cross_fit(self) -> CrossFit:
        codes = self.codes[self.frames]
        return CrossFit(self.points, codes, assign_folds(codes, self.groups))


def _named_embedding(catalogue: Catalogue, text: str | None) -> Embedding | None:
    if not text:
        return None
    method = choose_ranker(catalogue, text)[0].method
    require(
        not method.is_learned, "--method names the vectors to learn from, such as neural or imported ones."
    )
    if isinstance(method.first, Embedding):
        return method.first
    return _embedded(descriptors_of(method.first))


def _default_embedding(catalogue: Catalogue, default: Method) -> Embedding:
    """The default's own embedding, unless that leaves out a network that has described as many pictures."""

    def lacking(descriptors: list[Descriptor]) -> set[int] | None:
        tables = list(filter(None, map(catalogue.vectors.table, descriptors)))
        frames = {frame for table in tables for frame in catalogue.vectors.lacking(table).tolist()}
        return frames if len(tables) == len(descriptors) else None

    def covers(descriptors: list[Descriptor]) -> bool:
        return (frames := lacking(descriptors)) is not None and (
            not frames or frames <= (lacking(own) or set())
        )

    own = descriptors_of(default.first)
    used = {each.key for each in own}
    held = descriptors_of(
        *(stage for method in catalogue.preferred_methods(False) for stage in method.measures)
    )
    networks = [each for each in held if each.network and each.distance == "cosine"]
    further = [each for each in networks if each.key not in used and covers([each])]
    if isinstance(default.first, Embedding) and not further:
        return default.first
    networks = [each for each in networks if each.key in used] + further
    classic = parse(_BESIDE_NETWORKS).first
    assert isinstance(classic, Embedding)
    if not covers(descriptors_of(classic)):
        return _embedded(own + further)
    joined = _embedded(networks or own)
    return replace(joined, terms=(*joined.terms, (0.5, classic)))


def _embedded(descriptors: list[Descriptor]) -> Embedding:
    return Embedding(tuple((1.0, Single(each)) for each in descriptors), size=192, whiten=0.1)
