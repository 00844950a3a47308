"""How often the bootstrap's 95% interval holds the true mean, by the number of independent groups.

python benchmarks/intervals.py [--trials 1000]

The simulation is seeded. `uncertainty.MIN_GROUPS` is chosen from it.
"""

import argparse

import numpy as np
from common import table

from lookalike import uncertainty

COUNTS = (2, 3, 5, 10, 15, 20, 30, 50)
TRUE_MEANS = {"precision near 50%": 0.5, "precision near 80%": 0.8, "a difference": 0.0}


def coverage(count, trials):
    """Each group has 1 to 5 queries, whose precisions at 10 scatter around the group's own."""
    random, truth, held = np.random.default_rng(count), np.array(list(TRUE_MEANS.values())), []
    for trial in range(trials):
        groups = np.repeat(np.arange(count), random.integers(1, 6, count))
        own = random.beta([2, 2, 2], [2, 0.5, 2], (count, 3))[groups]
        values = random.binomial(10, own) / 10
        values[:, 2] -= random.binomial(10, own[:, 2]) / 10
        low, high = uncertainty.intervals(values, groups, trial).T
        held.append((low <= truth) & (truth <= high))
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    uncertainty.MIN_GROUPS = 1
    rows = ([count, *(f"{each:.0%}" for each in coverage(count, trials))] for count in COUNTS)
    table(["groups", *TRUE_MEANS], rows)


if __name__ == "__main__":
    main()
