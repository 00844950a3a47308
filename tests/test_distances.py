import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial import distance as reference
from sklearn.metrics.pairwise import additive_chi2_kernel

from lookalike import UsageError
from lookalike.distances import DISTANCES, measure


def tanimoto(x, y):
    x, y = x / x.sum(), y / y.sum()
    return 100 * (1 - x @ y / (x @ x + y @ y - x @ y))


ORACLES = {
    "l1": reference.cityblock,
    "l2": reference.euclidean,
    "mse": lambda x, y: reference.sqeuclidean(x, y) / len(x),
    "chebyshev": reference.chebyshev,
    "canberra": reference.canberra,
    "chi-square": lambda x, y: -additive_chi2_kernel([x], [y])[0, 0],
    "cosine": reference.cosine,
    "intersection": lambda x, y: 1 - np.minimum(x, y).sum() / max(x.sum(), y.sum()),
    "kl": lambda query, stored: stats.entropy(stored.clip(1e-10), query.clip(1e-10)),
    "tanimoto": tanimoto,
}


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("name", DISTANCES)
def test_distance_agrees_with_its_oracle(name, dtype):
    rng = np.random.default_rng(1)
    rows = (rng.uniform(0, 256, (20, 77)) * (rng.random((20, 77)) < 0.7)).astype(dtype)
    expected = [ORACLES[name](rows[3].astype(float), row.astype(float)) for row in rows]
    assert measure(name, rows[3], rows) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", ["l1", "l2", "mse", "chebyshev", "canberra", "cosine"])
def test_signed_values_agree_with_the_oracle(name):
    rows = np.random.default_rng(2).normal(size=(20, 77)).astype(np.float32)
    expected = [ORACLES[name](rows[3].astype(float), row.astype(float)) for row in rows]
    assert measure(name, rows[3], rows) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("name", DISTANCES)
def test_every_row_of_a_long_matrix_is_measured(name):
    rows = np.random.default_rng(3).uniform(1, 256, (2500, 9)).astype(np.float32)
    expected = [measure(name, rows[0], row[None])[0] for row in rows]
    assert measure(name, rows[0], rows) == pytest.approx(expected, rel=1e-4, abs=1e-5)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(arrays(np.uint8, st.tuples(st.just(2), st.integers(1, 40))), st.sampled_from(list(DISTANCES)))
def test_distances_are_finite_and_zero_to_oneself(rows, name):
    found = measure(name, rows[0], rows)
    assert found[0] == pytest.approx(0, abs=1e-5)
    assert 0 <= found[1] < np.inf
    if name != "kl":
        assert found[1] == pytest.approx(measure(name, rows[1], rows)[0], rel=1e-5, abs=1e-6)


def test_empty_vectors_follow_the_conventions():
    rows = np.array([[0, 0], [1, 2]], np.uint8)
    assert measure("tanimoto", rows[0], rows).tolist() == [0, 100]
    assert measure("canberra", rows[0], rows).tolist() == [0, 2]
    assert measure("cosine", rows[0], rows).tolist() == [0, 1]


def test_wrong_calls_are_named():
    with pytest.raises(UsageError, match="choose from l1"):
        measure("hamming", np.ones(2), np.ones((1, 2)))
    with pytest.raises(UsageError, match="2 and 3 values"):
        measure("l1", np.ones(2), np.ones((1, 3)))
