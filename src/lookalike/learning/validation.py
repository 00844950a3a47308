"""Whether learning helps: precision of the index's default and of `learned`, for pictures of unseen cases."""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from ..progress import Progress
from ..search.examples import Example
from ..search.pipeline import rank
from ..search.ranker import Ranker
from ..search.subquery import Subquery
from ..uncertainty import intervals
from .holding_out import HeldOutSpace
from .training import Training

RANK = 10
CLASS_WEIGHTS = (0.25, 0.5, 0.75)
"""The weight of the class against appearance. The higher it is, the more often an edited copy misses its original."""
_SMALL_WEIGHT, _GOOD_ALREADY = 0.05, 0.85
"""If precision is already this high and labels add nothing significant, the classifier's mistakes could only hurt."""
_MIN_GAIN_PER_STEP = 0.02
_QUERIES, _QUERIES_IF_LARGE, _LARGE = 1000, 400, 20_000
_MIN_GROUPS = 5


class Validation(NamedTuple):
    queries: int
    before: float
    after: float
    interval: list[float] | None
    """The 95% confidence interval of the gain; None if there are too few groups."""
    weight: float
    is_clear: bool
    """Whether the gain is statistically significant."""


def validate(training: Training, progress: Progress) -> Validation | None:
    """Cross-validate `learned`, at the lowest class weight that a higher one does not clearly beat.

    None if too few independent pictures have anything to find.
    """
    validation = _CrossValidation(training, progress)
    if len(np.unique(validation.groups)) < _MIN_GROUPS:
        return None
    before, weight = validation.precisions(None), CLASS_WEIGHTS[0]
    after = validation.precisions(weight)
    # Choosing among weights would flatter a gain that is only chance, so it must be clear at the first.
    interval = _interval(after - before, validation.groups)
    is_clear = interval is not None and interval[0] > 0
    if not is_clear and before.mean() >= _GOOD_ALREADY:
        after, weight = validation.precisions(_SMALL_WEIGHT), _SMALL_WEIGHT
    for more in CLASS_WEIGHTS[1:] if is_clear else ():
        wanted = after.mean() + _MIN_GAIN_PER_STEP
        if wanted > 1 or (then := validation.precisions(more)).mean() < wanted:
            break
        after, weight = then, more
    interval = _interval(after - before, validation.groups)
    return Validation(len(after), float(before.mean()), float(after.mean()), interval, weight, is_clear)


def _interval(gains: np.ndarray, groups: np.ndarray) -> list[float] | None:
    """A bootstrap interval at twice the variance: two similar cases each train for the other, and count twice."""
    if (ends := intervals(gains[:, None], groups, seed=0)) is None:
        return None
    return (gains.mean() + 2**0.5 * (ends[0] - gains.mean())).clip(-1, 1).tolist()


class _CrossValidation:
    """Labelled pictures as queries, each among the pictures of other cases.

    Only labelled results can be judged. If a share s of the pictures is labelled, then the first ten results are
    stood for by the first 10 s labelled ones, and only the share s of those is given its label: the rest must
    be embedded by a classifier that saw neither them nor the query, as the unlabelled pictures are.
    """

    def __init__(self, training: Training, progress: Progress) -> None:
        self._training, self._progress = training, progress
        rows = _queries(training)
        rows = rows[np.argsort(training.cross_fit.folds[rows], kind="stable")]
        _, firsts, positions = np.unique(training.groups[rows], return_index=True, return_inverse=True)
        self._queries, self.groups = training.frames[rows], firsts[positions]  # Numbered by no frame's id.
        self._share = np.count_nonzero(training.content_codes >= 0) / np.count_nonzero(training.pictures)
        draws = np.zeros(len(training.codes))
        draws[training.frames] = np.random.default_rng(0).random(len(training.frames))
        self._withheld = (training.codes >= 0) & (training.catalogue.frames.spread(draws) > self._share)

    def precisions(self, weight: float | None) -> np.ndarray:
        """Each query's precision, with `learned` at this class weight, or else with the index's own default."""
        training, catalogue = self._training, self._training.catalogue
        space = HeldOutSpace(training, weight, self._withheld) if weight else None
        ranker = Ranker(catalogue, training.method, space) if space else training.baseline
        step = f"Trying {ranker.method}" + (f" at {weight}" if weight else "")
        usable, files = training.baseline.usable & training.usable, catalogue.files.of_contents(self._queries)
        top, precisions = max(1, round(RANK * self._share)), []
        for content in self._queries.tolist():
            example = Example.indexed(catalogue, files[content][0])
            others = usable & (training.cases != training.cases[content])
            subquery = Subquery([example], allowed=others, exact=True)
            with space.hiding(example) if space else nullcontext():
                found = training.codes[rank(ranker, subquery, round(10 * top / self._share)).frames]
            precisions.append(np.sum(found[found >= 0][:top] == training.codes[content]) / top)
            self._progress(step, len(precisions), len(self._queries))
        return np.array(precisions)


def _queries(training: Training) -> np.ndarray:
    """The queries, as positions in `training.frames`: the first cover frames whose class has another case."""
    rows = np.flatnonzero(((training.content_codes >= 0) & training.baseline.usable)[training.frames])
    codes, cases = training.content_codes[training.frames[rows]], training.cases[training.frames[rows]]
    cases_of_class = np.bincount(
        np.unique(np.c_[codes, cases], axis=0)[:, 0], minlength=len(training.classes)
    )
    count = _QUERIES_IF_LARGE if np.count_nonzero(training.usable) > _LARGE else _QUERIES
    return rows[cases_of_class[codes] > 1][:count]
