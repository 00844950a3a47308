"""Bootstrap intervals and a paired randomisation test.

`values` has a row for each query. Queries of one group, such as a patient, are not independent,
so they are drawn and flipped together.
"""

import numpy as np

MIN_GROUPS = 15
"""From fewer, a "95%" interval holds the truth under 90% of the time; see `benchmarks/intervals.py`."""
RESAMPLES = 2000
FLIPS = 9999
BUFFER_SIZE = 1 << 20
"""How many random numbers are held at once."""


def _totals(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's sums, and its size."""
    _, places, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.zeros((len(sizes), values.shape[1]))
    np.add.at(totals, places, values)
    return totals, sizes


def _batches(rounds: int, width: int) -> list[int]:
    step = max(1, BUFFER_SIZE // width)
    return [min(step, rounds - start) for start in range(0, rounds, step)]


def intervals(values: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray | None:
    """For each column, the low and high ends of its mean's 95% percentile interval. None from too few groups."""
    totals, sizes = _totals(values, groups)
    if len(sizes) < MIN_GROUPS:
        return None
    random, count, means = np.random.default_rng(seed), len(sizes), []
    for batch in _batches(RESAMPLES, count):
        drawn = random.integers(0, count, (batch, count)) + count * np.arange(batch)[:, None]
        times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
        means.append(times @ totals / (times @ sizes)[:, None])
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0).T


def p_values(differences: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """For each column, how often swapping the two methods at random gives a difference as large, either way.

    It holds for any number of groups: with few, p cannot be small.
    """
    totals, _ = _totals(differences, groups)
    random, observed = np.random.default_rng(seed), np.abs(totals.sum(axis=0)) - 1e-9
    as_large = np.ones(len(observed))  # The observed arrangement is one of them.
    for batch in _batches(FLIPS, len(totals)):
        signs = 2.0 * random.integers(0, 2, (batch, len(totals)), bool) - 1
        as_large += (np.abs(signs @ totals) >= observed).sum(axis=0)
    return as_large / (FLIPS + 1)
