"""The inverted lists against an exact scan, at a size where they leave most rows out."""

import numpy as np
import pytest
from imitations import count_list_searches

from lookalike.vectors.ivf import IvfIndex, extended_lists

ROWS, UNLISTED = 300_000, 200


@pytest.fixture
def list_searches(monkeypatch):
    return count_list_searches(monkeypatch)


def test_the_lists_propose_the_true_neighbours(list_searches):
    random = np.random.default_rng(0)
    count, width = 40_000, 32
    centres = random.normal(size=(100, width))
    points = centres[random.integers(0, 100, count + 50)] + random.normal(size=(count + 50, width))
    rows, queries = np.split(points.astype(np.float32), [count])
    order = random.permutation(count)
    first = extended_lists(None, rows, np.arange(30_000), order)
    index = IvfIndex(
        extended_lists(first, rows, np.arange(30_000, count), order), rows, np.empty(0, np.int64)
    )
    recalls = []
    for query in queries:
        proposed = index.search(query[None], 10, np.ones(count, bool))
        assert len(proposed) < count / 40
        recalls.append(np.isin(np.linalg.norm(rows - query, axis=1).argsort()[:10], proposed).mean())
    assert np.mean(recalls) > 0.97
    assert len(list_searches) == len(queries)


@pytest.fixture(scope="module")
def clustered():
    """Unit rows in 100 clusters, of which the last few are in no list; their clusters; and queries from the first."""
    random = np.random.default_rng(1)
    clusters = np.r_[random.integers(0, 100, ROWS), np.zeros(20, int)]
    points = random.normal(size=(100, 32))[clusters] + 0.7 * random.normal(size=(len(clusters), 32))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    rows, queries = np.split(points, [ROWS])
    listed, unlisted = np.split(np.arange(ROWS), [ROWS - UNLISTED])
    stored = extended_lists(None, rows, listed, random.permutation(ROWS))
    return IvfIndex(stored, rows, unlisted), rows, clusters[:ROWS], queries


@pytest.mark.parametrize("favoured_by", ["filter", "bonus"])
@pytest.mark.parametrize("kind", ["few", "thin", "most", "far"])
def test_filters_and_bonuses_keep_the_recall(clustered, list_searches, kind, favoured_by):
    index, rows, clusters, queries = clustered
    chances = np.random.default_rng(2).random(len(rows))
    far = np.isin(clusters, clusters[np.argsort(rows @ queries[0])[:1500]])
    favoured = {"few": chances < 0.001, "thin": chances < 0.08, "most": chances < 0.9, "far": far}[kind]
    allowed, bonus = favoured, None
    if favoured_by == "bonus":
        allowed, bonus = np.ones(len(rows), bool), (favoured * (2 + chances / 5)).astype(np.float32)
    recalls = []
    for query in queries:
        proposed = index.search(query[None], 10, allowed, bonus)
        assert allowed[proposed].all() and len(proposed) <= ROWS / 150
        scores = np.where(allowed, rows @ query + (0 if bonus is None else bonus), -np.inf)
        recalls.append(np.isin(np.argpartition(-scores, 10)[:10], proposed).mean())
    assert np.mean(recalls) >= (0.98 if bonus is None else 0.95)
    # Only a filter that keeps few rows is scanned exactly.
    assert bool(list_searches) == ((kind, favoured_by) != ("few", "filter"))


def test_rows_that_are_in_no_list_yet_are_proposed(clustered):
    index, rows, _, _ = clustered
    for row in range(ROWS - UNLISTED, ROWS, 20):
        assert row in index.search(rows[row][None], 10, np.ones(ROWS, bool))
