"""The chance that each label is wrong, judged by pictures of other cases."""

from typing import NamedTuple

import numpy as np

from ..distances import unit
from ..learning.classifier import CrossFit, assign_folds
from ..vectors.classes import softmax

_RIVALS, _CHUNK, _SAMPLE = 16, 1024, 4000
_CLASSIFIER_WEIGHT, _CENTRE_WEIGHT, _RIVALS_WEIGHT = 0.25, 4.5, 0.6
_DISCOUNT = 0.7
"""Of a suspect's label in the counts. All of it would hide the classes that are truly alike."""
_PARTS = 5
"""Counts and centres are cheap, so they leave out only one such part of a fold."""
_SHARPNESSES = 2 ** np.arange(-5, 6, 0.25)
_USUAL_NOISE, _PRIOR_POINTS, _MOST_NOISE = 0.05, 20, 0.4


class LabelNoise(NamedTuple):
    """The estimate, in arrays with a row for each point."""

    chances: np.ndarray
    """That its label is wrong."""
    suggested: np.ndarray
    """The likeliest other class."""
    recognised: np.ndarray
    """Whether its own class is likelier still."""


def estimate_label_noise(points: np.ndarray, codes: np.ndarray, groups: np.ndarray) -> LabelNoise:
    """How likely each label is to be wrong.

    There are two classes or more, numbered from 0, and every point has one.

    A first classifier finds suspects, and a second learns without them. Its opinion is joined with two others:
    how often pictures that it sees in the same way carry each label, which excuses classes that it always mixes
    up; and the cosine with each class's centre, which tells near classes from far ones where its scores are all
    noise. Each opinion leaves out the point's own group.
    """
    folds, classes = assign_folds(codes, groups), int(codes.max()) + 1
    suspicion = _calibrate(_rivals(CrossFit(points, codes, folds), codes)[1], classes)[1]
    trusted = suspicion < 0.5
    trusted |= np.bincount(codes, trusted)[codes] == 0
    rivals, scores = _rivals(CrossFit(points, np.where(trusted, codes, -1), folds), codes)
    scores *= _calibrate(scores, classes)[0]

    trust = 1 - _DISCOUNT * suspicion
    beliefs, looks, usual = softmax(scores), _CLASSIFIER_WEIGHT * scores, np.empty_like(scores)
    parts, sums = folds * _PARTS + groups % _PARTS, _class_sums(points, codes, trust, classes)
    for left_out in np.unique(parts):
        others, rows = parts != left_out, np.flatnonzero(parts == left_out)
        confusion = _confusion(rivals[others], beliefs[others] * trust[others, None], classes)
        centres = unit(sums - _class_sums(points[rows], codes[rows], trust[rows], classes))
        for part in np.array_split(rows, len(rows) // _CHUNK + 1):
            among = rivals[part]
            usual[part] = np.einsum("ij,ijk->ik", beliefs[part], confusion[among[..., None], among[:, None]])
            looks[part] += _CENTRE_WEIGHT * np.vecdot(centres[among], points[part, None])
    joined = looks + np.log(usual)

    # The counts hold the noise itself, so they cannot tell how much there is. They only set the order, in which
    # a poor fit to its own label tells more than a good fit to another.
    chances = np.empty(len(codes))
    misfit = _RIVALS_WEIGHT * np.logaddexp.reduce(joined, axis=1) - joined[:, 0]
    chances[np.argsort(misfit, kind="stable")] = np.sort(_calibrate(looks, classes)[1])
    suggested = rivals[np.arange(len(codes)), 1 + joined[:, 1:].argmax(axis=1)]
    return LabelNoise(chances, suggested, joined.argmax(axis=1) == 0)


def _rivals(fit: CrossFit, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point its own class, then its likeliest others; and their held-out scores."""
    count = min(fit.classes, _RIVALS)
    rivals, scores = np.empty((len(codes), count), int), np.empty((len(codes), count))
    for rows in np.array_split(np.arange(len(codes)), len(codes) // _CHUNK + 1):
        table = fit.scores(rows)
        costs = -table
        costs[np.arange(len(rows)), codes[rows]] = np.inf
        rivals[rows] = np.c_[codes[rows], np.argpartition(costs, count - 2)[:, : count - 1]]
        scores[rows] = np.take_along_axis(table, rivals[rows], axis=1)
    return rivals, scores


def _class_sums(points: np.ndarray, codes: np.ndarray, weights: np.ndarray, classes: int) -> np.ndarray:
    sums = [np.bincount(codes, column * weights, classes) for column in points.T]
    return np.stack(sums, axis=1).astype(np.float32)


def _confusion(rivals: np.ndarray, beliefs: np.ndarray, classes: int) -> np.ndarray:
    """For each class that the classifier may believe in, the share of each given label."""
    counts = np.full((classes, classes), 0.1 / classes, np.float32)
    counts[np.diag_indices(classes)] += 1
    np.add.at(counts, (rivals, rivals[:, :1]), beliefs.astype(np.float32))
    counts /= counts.sum(axis=1, keepdims=True)
    return counts


def _calibrate(scores: np.ndarray, classes: int) -> tuple[float, np.ndarray]:
    """The likeliest inverse temperature if some share of the labels is random, and each label's chance to be so.

    The share is fitted by expectation maximisation, for each temperature. Classes that are no rivals score 0.
    """
    counts = np.r_[np.ones(scores.shape[1]), classes - scores.shape[1]]
    gaps = np.c_[scores, np.zeros(len(scores))] - scores[:, :1]

    def own_probability(sharpness: float, rows: slice) -> np.ndarray:
        return 1 / (np.exp(np.minimum(sharpness * gaps[rows], 100)) @ counts)

    def likelihoods(own: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return own * (1 - noise), (1 - own) * noise / (classes - 1)

    own = np.stack([own_probability(each, slice(_SAMPLE)) for each in _SHARPNESSES])
    noise = np.full((len(own), 1), _USUAL_NOISE)
    for _ in range(30):
        right, wrong = likelihoods(own, noise)
        expected = (wrong / (right + wrong)).sum(axis=1, keepdims=True) + _USUAL_NOISE * _PRIOR_POINTS
        noise = np.minimum(expected / (own.shape[1] + _PRIOR_POINTS), _MOST_NOISE)
    # Without the prior, labels that say nothing of the pictures would pass for good ones with much noise.
    prior = _PRIOR_POINTS * (_USUAL_NOISE * np.log(noise) + (1 - _USUAL_NOISE) * np.log1p(-noise))
    best = (np.log(right + wrong).sum(axis=1) + prior.ravel()).argmax()
    right, wrong = likelihoods(own_probability(_SHARPNESSES[best], slice(None)), noise[best])
    return float(_SHARPNESSES[best]), wrong / (right + wrong)
