"""The inverted lists against an exact scan, at a size where they leave most rows out."""

import numpy as np
import pytest

from lookalike.vectors import ivf
from lookalike.vectors.ivf import IvfIndex, extended_lists


def test_the_lists_propose_the_true_neighbours():
    random = np.random.default_rng(0)
    count, width = 20_000, 32
    centres = random.normal(size=(100, width))
    points = centres[random.integers(0, 100, count + 50)] + random.normal(size=(count + 50, width))
    rows, queries = np.split(points.astype(np.float32), [count])
    order = random.permutation(count)
    first = extended_lists(None, rows, np.arange(15_000), order)
    index = IvfIndex(
        extended_lists(first, rows, np.arange(15_000, count), order), rows, np.empty(0, np.int64)
    )
    recalls = []
    for query in queries:
        proposed = index.search(query[None], 10, np.ones(count, bool))
        assert len(proposed) < count / 20
        recalls.append(np.isin(np.linalg.norm(rows - query, axis=1).argsort()[:10], proposed).mean())
    assert np.mean(recalls) > 0.97


@pytest.fixture(scope="module")
def clustered():
    """Unit rows in 100 clusters, of which the last 200 are in no list; their clusters; and queries from the first."""
    random = np.random.default_rng(1)
    clusters = np.r_[random.integers(0, 100, 30_000), np.zeros(20, int)]
    points = random.normal(size=(100, 32))[clusters] + 0.7 * random.normal(size=(len(clusters), 32))
    points = (points / np.linalg.norm(points, axis=1, keepdims=True)).astype(np.float32)
    rows, queries = np.split(points, [30_000])
    stored = extended_lists(None, rows, np.arange(29_800), random.permutation(len(rows)))
    return IvfIndex(stored, rows, np.arange(29_800, 30_000)), rows, clusters[:30_000], queries


@pytest.mark.parametrize("favoured_by", ["filter", "bonus"])
@pytest.mark.parametrize("kind", ["few", "thin", "most", "far"])
def test_filters_and_bonuses_keep_the_recall(clustered, monkeypatch, kind, favoured_by):
    for name, value in {"_FEWEST": 100, "_MARGIN": 0, "_PROBES": 8, "_MOST_PROBES": 50, "_STRIDE": 7}.items():
        monkeypatch.setattr(ivf, name, value)
    index, rows, clusters, queries = clustered
    chances = np.random.default_rng(2).random(len(rows))
    far = np.isin(clusters, clusters[np.argsort(rows @ queries[0])[:1500]])
    favoured = {"few": chances < 0.001, "thin": chances < 0.1, "most": chances < 0.9, "far": far}[kind]
    allowed, bonus = favoured, None
    if favoured_by == "bonus":
        allowed, bonus = np.ones(len(rows), bool), (favoured * (2 + chances / 5)).astype(np.float32)
    recalls = []
    for query in queries:
        proposed = index.search(query[None], 10, allowed, bonus)
        assert allowed[proposed].all() and len(proposed) <= 400
        scores = np.where(allowed, rows @ query + (0 if bonus is None else bonus), -np.inf)
        recalls.append(np.isin(np.argsort(-scores)[:10], proposed).mean())
    assert np.mean(recalls) >= (0.98 if bonus is None else 0.95)
