"""The graph arithmetic of diffusion, against its definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from lookalike.rerankers.graphs import attachment, diffuse, extend, graph_of, smooth

SIZES = [2, 40, 70, 130]
"""On each side of the sizes at which matrices are inverted in another way."""


def cosines_and_links(size):
    points = 0.5 + np.random.default_rng(size).standard_normal((size, 5))
    cosines, links = 1 - cdist(points, points, "cosine"), np.zeros((size, size))
    for row in range(size):
        for near in np.argsort(-cosines[row])[1:7]:
            links[[row, near], [near, row]] += max(0, cosines[row, near]) ** 4
    return cosines, links


@pytest.mark.parametrize("size", SIZES[1:])
def test_diffusion_equals_the_sum_of_its_series(size):
    cosines, links = cosines_and_links(size)
    step = 0.9 * links / np.sqrt(np.outer(links.sum(axis=0), links.sum(axis=0)))
    spread = np.eye(size)
    for _ in range(200):
        spread = np.eye(size) + step @ spread
    found = diffuse(graph_of(cosines, 6), 2, 0.9)
    assert found == pytest.approx(1 - cdist(spread[:2], spread, "cosine"), abs=1e-4)


@pytest.mark.parametrize("size", SIZES)
def test_smoothing_equals_whitening_the_differences_along_the_links(size):
    cosines, links = cosines_and_links(size)
    points = np.linalg.cholesky(cosines + 0.02 * np.eye(size))
    starts, ends = np.nonzero(np.triu(links))
    steps = points[starts] - points[ends]
    scatter = steps.T * links[starts, ends] @ steps / max(links.sum(axis=0).mean(), 1e-12)
    whitened = points @ np.linalg.cholesky(np.linalg.inv(np.eye(size) + scatter))
    found = smooth(cosines, graph_of(cosines, 6))
    assert found == pytest.approx(1 - cdist(whitened, whitened, "cosine"), abs=2e-3)


@pytest.mark.parametrize("size", SIZES[1:])
def test_similarities_that_no_points_could_have_still_keep_two_groups_apart(size):
    groups = np.arange(size) % 2
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (size, size))
    similarities = np.where(groups[:, None] == groups, 0.8, -0.5) + noise + noise.T
    np.fill_diagonal(similarities, 1)
    assert np.linalg.eigvalsh(similarities)[0] < -0.1
    smoothed = smooth(similarities, graph_of(similarities, 6))
    assert smoothed.diagonal() == pytest.approx(1, abs=1e-4)
    found = diffuse(graph_of(smoothed, 6), 1, 0.9)[0]
    assert found[groups == 0].min() > found[groups == 1].max()


def test_further_pictures_take_their_neighbours_scores_and_nothing_from_each_other():
    similarities = np.array([[0.5, 0.5, 1, 0.1, 0], [0.5, 0.1, 0.1, 1, 0.5], [-0.5, -0.5, 0, -0.5, 1]])
    assert extend(np.array([0.8, 0.4]), similarities, 2) == pytest.approx([0.6, 0.4, 0])


def test_attachment_compares_a_pictures_links_with_those_of_its_neighbours():
    similarities = np.full((42, 42), 0.9)
    similarities[0] = similarities[:, 0] = 0.3
    similarities[1] = similarities[:, 1] = -0.1
    assert attachment(graph_of(similarities, 41), 3) == pytest.approx([1 / 3, 0, 1], abs=0.01)
