"""The inverted lists against an exact scan, at a size where they leave most rows out."""

import numpy as np

from lookalike.vectors.ivf import IvfIndex, extended_lists


def test_the_lists_propose_the_true_neighbours():
    random = np.random.default_rng(0)
    count, width = 20_000, 32
    centres = random.normal(size=(100, width))
    points = centres[random.integers(0, 100, count + 50)] + random.normal(size=(count + 50, width))
    rows, queries = np.split(points.astype(np.float32), [count])
    order = random.permutation(count)
    first = extended_lists(None, rows, np.arange(15_000), order)
    index = IvfIndex(extended_lists(first, rows, np.arange(15_000, count), order), np.empty(0, np.int64))
    recalls = []
    for query in queries:
        proposed = index.search(query[None], 10, np.ones(count, bool))
        assert len(proposed) < count / 20
        recalls.append(np.isin(np.linalg.norm(rows - query, axis=1).argsort()[:10], proposed).mean())
    assert np.mean(recalls) > 0.97
