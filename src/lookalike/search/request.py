"""A whole search: choose the method, turn the options into a question, and list the files that answer it."""

import itertools
import logging
import math
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..catalogue import Catalogue
from ..errors import LookalikeError, NotIndexed, require
from ..images import Source
from ..metadata.filters import Where, matching_files
from ..methods import Method, with_implied
from .examples import ORIENTATIONS, Example, Region
from .hits import Hit, Presenter, Results
from .question import Question, Ranking
from .ranker import Ranker, best
from .spaces import fitted
from .words import fit_words

MAX_EXAMPLES = 200
_PAGE = 16
WORDS_WEIGHT = 0.5
"""What the best-fitting words add to a picture's score, on which an identical picture has 1."""


def choose_ranker(
    catalogue: Catalogue, method: str | None, distance: str | None = None
) -> tuple[Ranker, list[str]]:
    """The ranker of `method`, or else of the best that covers every image; and notes on what is lacking."""
    wanted = [catalogue.parse(method)] if method else with_implied(catalogue.kept_methods())
    tried: list[tuple[Ranker, int]] = []
    for each in wanted:
        try:
            ranker = Ranker(catalogue, each.with_distance(distance))
        except NotIndexed:
            if method:
                raise _not_indexed(catalogue, each) from None
            continue
        tried.append((ranker, ranker.left_out))
        if not tried[-1][1]:
            break
    if not tried:
        raise LookalikeError("The index holds no method that can be used; run `lookalike index FOLDER`.")
    ranker, left_out = min(tried, key=lambda each: each[1])
    notes = []
    if left_out:
        imported = any(each.family == "imported" for each in ranker.method.descriptors)
        remedy = "import their vectors too" if imported else "`lookalike index` fills it in"
        notes.append(f"{left_out:,} images lack {ranker.method} and are left out; {remedy}.")
    if ranker.method.text != wanted[0].with_distance(distance).text:
        notes.append(
            f"Using {ranker.method} until `lookalike index` has computed {wanted[0]} for every image."
        )
    return ranker, notes


def _not_indexed(catalogue: Catalogue, method: Method) -> LookalikeError:
    remedy = f"lookalike index --method {shlex.quote(method.text)}"
    if all(descriptor.key in catalogue.vectors.tables() for descriptor in method.descriptors):
        return NotIndexed(f"{method} has changed since it was indexed; compute it again with `{remedy}`.")
    return NotIndexed(f"The index does not hold {method}; add it with `{remedy}`.")


@dataclass(frozen=True)
class Request:
    """The options of `Index.search`, which explains them."""

    images: Sequence[Source | int]
    k: int
    method: str | None
    distance: str | None
    unlike: Sequence[Source | int]
    text: str | None
    where: Where | None
    region: Region | None
    any_orientation: bool
    cutoff: float | None
    group_by: str | None
    exclude_same: str | None
    explain: bool
    exact: bool
    synonyms: Path | None

    def __post_init__(self) -> None:
        require(isinstance(self.k, int | np.integer) and self.k >= 1, f"k must be 1 or more, not {self.k!r}.")
        require(isinstance(self.method, str | None), "A search takes one method; join several with + or >.")
        require(
            bool(self.images or (self.text or "").strip()), "Give an image to search with, or words (--text)."
        )
        require(len(self.images) + len(self.unlike) <= MAX_EXAMPLES, f"Give at most {MAX_EXAMPLES} images.")
        require(self.cutoff is None or math.isfinite(self.cutoff), "The cut-off must be a number.")
        require(self.region is None or len(self.region) == 4, "A region is four numbers: X,Y,W,H.")
        needing = (self.unlike, self.region, self.any_orientation, self.cutoff is not None, self.exclude_same)
        require(
            bool(self.images) or not any(needing),
            "--unlike, --region, --any-orientation, --cutoff and --exclude-same need an image to search with.",
        )


class Search:
    def __init__(self, catalogue: Catalogue, request: Request) -> None:
        self.catalogue, self.request = catalogue, request
        self.ranker, self.notes = None, list[str]()
        if request.images or request.method:
            self.ranker, self.notes = choose_ranker(catalogue, request.method, request.distance)
        liked = [Example.of(catalogue, image) for image in request.images]
        self.files = self._allowed_files(liked)
        bonus = self._words()
        if request.region:
            liked[0] = liked[0].cropped(request.region)
        unliked = [Example.of(catalogue, image) for image in request.unlike]
        self.unwanted = {example.content for example in unliked}
        self.question = Question(
            liked,
            unliked,
            request.any_orientation,
            bonus,
            self._allowed_contents(),
            request.cutoff,
            request.exact,
        )

    def _allowed_files(self, liked: list[Example]) -> np.ndarray | None:
        files = matching_files(self.catalogue, self.request.where)
        if name := self.request.exclude_same:
            column = self.catalogue.fields.column(name)
            own = self.catalogue.files.of_contents([example.content for example in liked if example.content])
            if not own:
                raise LookalikeError(
                    f"The query is not in the index, so its {name} is unknown; use --where {name}!=..."
                )
            ids = [file.id for each in own.values() for file in each if file.id < len(column.codes)]
            if (column.codes[ids] < 0).all():
                self.notes.append(f"The query has no {name}, so only the query itself is left out.")
            others = ~np.isin(column.codes, np.setdiff1d(column.codes[ids], [-1]))
            others[ids] = False
            files = _both(files, others)
        return files

    def _words(self) -> np.ndarray | None:
        request = self.request
        if not (request.text and request.text.strip()):
            return None
        methods = [*([self.ranker.method] if self.ranker else []), *self.catalogue.kept_methods()]
        fit = fit_words(self.catalogue, request.text, methods, request.synonyms)
        self.notes += fit.notes
        if request.images:
            self.notes += (
                [] if fit.contents.any() else ["No image matches the words; ranking by picture alone."]
            )
            return fit.contents * np.float32(WORDS_WEIGHT)
        self.files = self.files if fit.files is None else _both(self.files, fit.files)
        return fit.contents

    def _allowed_contents(self) -> np.ndarray | None:
        if self.files is None:
            return None
        files, contents = self.catalogue.files.shown().T
        allowed = np.zeros(self.catalogue.files.last_content() + 1, bool)
        allowed[contents[fitted(self.files, self.catalogue.files.last_id() + 1)[files]]] = True
        return allowed

    def _rank(self, depth: int) -> Ranking:
        question = self.question
        if question.liked and self.ranker:
            return self.ranker.rank(question, depth)
        assert question.bonus is not None
        allowed = _both(question.allowed, self.catalogue.files.shown_contents())
        scores = fitted(question.bonus, len(allowed))
        contents = best(
            np.where(allowed & (scores > 0), -scores, np.inf), self.catalogue.files.marks(), depth
        )
        return Ranking(
            contents, scores[contents], np.full(len(contents), np.nan), np.zeros(len(contents), int)
        )

    def results(self) -> Results:
        # Deleted files, unliked ones and grouping thin the ranking out, so look deeper until k are left.
        depth = min(self.request.k, self.catalogue.files.last_content()) + len(self.unwanted) + 8
        while True:
            ranking, presenter = self._rank(depth), Presenter(self.catalogue, self.files)
            found = list(itertools.islice(self._hits(presenter, ranking), min(self.request.k, sys.maxsize)))
            if len(found) == self.request.k or len(ranking) < depth:
                break
            depth = 4 * len(ranking)
        hits = presenter.describe([hit for hit, _ in found])
        self._annotate(hits, ranking.pick(np.array([place for _, place in found], int)))
        if not hits:
            self.notes.append(self._why_nothing())
        for note in self.notes:
            logging.getLogger("lookalike").warning(note)
        return Results(
            hits, str(self.ranker.method) if self.ranker and self.question.liked else "words", self.notes
        )

    def _hits(self, presenter: Presenter, ranking: Ranking) -> Iterator[tuple[Hit, int]]:
        """Each hit, with its place in the ranking."""
        groups = self.catalogue.fields.column(self.request.group_by) if self.request.group_by else None
        own_paths, taken = {example.path for example in self.question.liked}, set()
        for start in range(0, len(ranking), _PAGE):
            page = ranking.contents[start : start + _PAGE].tolist()
            files = self.catalogue.files.of_contents(set(page) - self.unwanted)
            for place, content in enumerate(page, start):
                for hit in presenter.hits(
                    sorted(files.get(content, []), key=lambda f: f.path not in own_paths)
                ):
                    group = groups.of(hit.id) if groups else None
                    if group is None or group not in taken:
                        taken.add(group)
                        yield hit, place

    def _annotate(self, hits: list[Hit], ranking: Ranking) -> None:
        question, shares = self.question, {}
        if self.request.explain and hits:
            shares = self.ranker.explain(question, ranking) if self.ranker and question.liked else {}
            if question.bonus is not None:
                shares["words"] = fitted(question.bonus, ranking.contents.max() + 1)[ranking.contents]
        for place, hit in enumerate(hits):
            hit.score = float(ranking.scores[place])
            hit.region = ranking.regions.get(int(ranking.contents[place]))
            if question.liked:
                hit.distance = max(0.0, float(ranking.distances[place]))
            if question.any_orientation:
                hit.orientation = list(ORIENTATIONS)[ranking.variants[place]]
            if shares:
                hit.contributions = {name: float(share[place]) for name, share in shares.items()}

    def _why_nothing(self) -> str:
        if self.ranker and self.question.cutoff is not None:
            open_ended = self.ranker.rank(replace(self.question, cutoff=None), 1)
            if len(open_ended):
                nearest = open_ended.distances.min()
                return (
                    f"Nothing is as close as {self.question.cutoff:g}; the nearest image is at {nearest:.4g}."
                )
        if not self.catalogue.files.shown_contents().any():
            return "The index holds no images."
        return "No image matches." if self.files is not None else "No image that still exists matches."


def _both(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    return second if first is None else fitted(first, len(second)) & second
