"""`search --each` beside indexing the same pictures: python benchmarks/each.py COLLECTION QUERIES [--method M]

Whole commands, each the best of three. The queries are not in the index, so each is read and described.
"""

import argparse
import tempfile
from pathlib import Path

from common import LOOKALIKE, cost, distinct_copies, pictures_in, table

import lookalike


def measure(collection, queries, method, work):
    with lookalike.Index(work / method) as index:
        index.add(collection, method)
        same = [each.hits == index.search(each.query) for each in index.search_each(queries)]
    indexing = min(
        cost(LOOKALIKE, "index", queries, "--method", method, "--index", work / f"{method}-{attempt}")
        for attempt in range(3)
    )
    each = cost(LOOKALIKE, "search", queries, "--each", "--json", "--index", work / method, repeats=3)
    ratio = each.seconds / indexing.seconds
    return (
        method,
        f"{indexing.seconds:.2f}",
        f"{each.seconds:.2f}",
        f"{ratio:.2f}",
        f"{sum(same)} of {len(same)}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collection", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--files", type=int, default=500)
    parser.add_argument("--method", action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        queries = distinct_copies(pictures_in(options.queries), options.files, Path(work, "queries"))
        table(
            ["method", "index, s", "search --each, s", "ratio", "answers equal to single searches'"],
            (
                measure(options.collection, queries, each, Path(work))
                for each in options.method or ["neural", "classic"]
            ),
        )


if __name__ == "__main__":
    main()
