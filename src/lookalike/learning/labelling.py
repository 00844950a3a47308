"""Suggesting labels for new and unlabelled pictures."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..collection.selection import files_on_disk
from ..disk import PathLike
from ..errors import require
from ..indexing.report import Skip
from ..methods import Learned, descriptors_of
from ..methods.recipes import LEARNED
from ..progress import Progress
from ..search.batches import Batch
from ..search.ranker import choose_ranker
from ..search.readers import check_readers
from ..search.samples import Sampler
from ..search.threads import one_blas_thread
from ..spreadsheet import csv_bytes, write_csv
from ..vectors import matrix_of
from ..vectors.learned import LearnedProjection
from .labels import read_labels
from .training import Request

UNSURE = "unsure"
_STEP = "Labelling"
_PAGE = 1024


@dataclass(frozen=True)
class Suggestion:
    """A label for one picture. It says which labelled pictures this one resembles, and is no diagnosis.

    Attributes
    ----------
    path : str or int
        The picture's absolute path or, if it was not given as a path, its place among the images.
    label : str
        `likeliest`, or "unsure" if the confidence is too low.
    confidence : float
        The probability that `likeliest` is right. It is near 0 for a picture that is unlike every class.
    likeliest : str

    Examples
    --------
    >>> _ = index.learn("species")
    >>> index.label("query.jpg")[0].likeliest
    'birds'
    """

    path: str | int
    label: str
    confidence: float
    likeliest: str

    def as_dict(self) -> dict[str, Any]:
        """The suggestion as it stands in JSON."""
        return asdict(self)


class Suggestions(list[Suggestion]):
    """The result of `Index.label`, in the order of the pictures.

    Attributes
    ----------
    skipped : list of Skip
        The pictures that could not be read, each with its `path` and the `reason`.

    Examples
    --------
    >>> _ = index.learn("species")
    >>> found = index.label(["query.jpg", "absent.jpg"])
    >>> len(found), len(found.skipped)
    (1, 1)
    """

    def __init__(self, suggestions: Iterable[Suggestion], skipped: list[Skip]) -> None:
        super().__init__(suggestions)
        self.skipped = skipped

    def write_csv(self, path: PathLike) -> None:
        """Write a row for each suggestion. An unsure one's label is empty, or it would be learnt as a class.

        Parameters
        ----------
        path : path

        Examples
        --------
        >>> _ = index.learn("species")
        >>> index.label().write_csv("labels.csv")
        """
        header = [field.name for field in fields(Suggestion)]
        rows = [astuple(each if each.label == each.likeliest else replace(each, label="")) for each in self]
        write_csv(path, csv_bytes([header, *rows]))


@one_blas_thread
def label(
    catalogue: Catalogue, images: Sequence[Any] | None, sure_from: float, progress: Progress
) -> Suggestions:
    require(0 <= sure_from <= 1, f"A confidence lies between 0 and 1, unlike {sure_from:g}.")
    labeller = _Labeller(catalogue)
    skipped: list[Skip] = []
    if images is None:
        found = labeller.of_unlabelled(progress)
    else:
        found = Batch(catalogue.folder, images, skipped).run(labeller.of_image, _STEP, progress)
    suggestions = (
        Suggestion(name, likeliest if confidence >= sure_from else UNSURE, confidence, likeliest)
        for name, (likeliest, confidence) in found
    )
    return Suggestions(suggestions, skipped)


class _Labeller:
    def __init__(self, catalogue: Catalogue) -> None:
        ranker, self._notes = choose_ranker(catalogue, LEARNED)
        stage, model = ranker.method.first, catalogue.models.model()
        assert model and isinstance(stage, Learned)
        projection = matrix_of(catalogue, stage).projection
        assert isinstance(projection, LearnedProjection)
        self._catalogue, self._projection, self._classes = catalogue, projection, model.classes
        self._method, self._usable, self._descriptors = ranker.method, ranker.usable, descriptors_of(stage)
        self._sampler = Sampler(catalogue, ranker.usable)

    def _predict(self, raw: dict[str, np.ndarray], pooled: bool) -> list[tuple[str, float]]:
        """The likeliest label of each picture, or of them all, and its probability."""
        tables = self._projection.predict(raw)
        closed_set, open_set = (each.mean(axis=0, keepdims=True) if pooled else each for each in tables)
        best = np.where(open_set.any(axis=1), open_set.argmax(axis=1), closed_set.argmax(axis=1))
        return [
            (self._classes[code], round(float(row[code]), 4))
            for code, row in zip(best, open_set, strict=True)
        ]

    def of_image(self, image: Any) -> tuple[str, float]:
        """A picture's label and probability. A file of several frames gets the mean over a sample of them."""
        examples = self._sampler.of_image(image).examples
        check_readers(self._catalogue, self._method, examples)
        raw = {
            each.key: np.stack([example.vector(each) for example in examples]) for each in self._descriptors
        }
        return self._predict(raw, pooled=True)[0]

    def of_unlabelled(self, progress: Progress) -> Iterator[tuple[str | int, tuple[str, float]]]:
        """The unlabelled pictures' predictions, from their stored vectors, sorted by path."""
        catalogue = self._catalogue
        for note in self._notes:
            logging.getLogger("lookalike").warning(note)
        labels = read_labels(catalogue, Request(**catalogue.models.request() or {}).labels)
        files = files_on_disk(catalogue, labels.by_file < 0)
        contents = np.array([content for content in sorted(files) if self._usable[content]], int)
        tables = list(filter(None, map(catalogue.vectors.table, self._descriptors)))
        predictions: dict[int, tuple[str, float]] = {}
        for start in range(0, len(contents), _PAGE):
            progress(_STEP, start, len(contents))
            page = contents[start : start + _PAGE]
            raw = {table.key: catalogue.vectors.get(table, page)[1] for table in tables}
            predictions |= zip(page.tolist(), self._predict(raw, pooled=False), strict=True)
            predictions |= {each: self.of_image(files[each][0].id) for each in catalogue.frames.numbers(page)}
        progress(_STEP, len(contents), len(contents))
        return iter(
            sorted((hit.path, predictions[content]) for content in predictions for hit in files[content])
        )
