"""Filters and words on scale.py's entries: python benchmarks/filters.py FOLDER... --work DIR [--size N]

It builds the entries unless DIR has them. No mask, score or answer is cached, so each filter is as good as new.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import LOOKALIKE, cost, pictures_in, table
from PIL import Image
from scale import build, variation
from threadpoolctl import threadpool_limits

import lookalike

FIRST_STAGE = "classic-embedding"
SHARES = 0.001, 0.01, 0.03, 0.1, 0.3
OTHERS = [
    {"where": "date=2019-07"},
    {"where": ["date>=2010", "date<2020", "width>=500"]},
    {"where": "folder=/absent/7"},
    {"where": "caption~w77"},
    {"text": "w777"},
    {"text": "w77"},
    {"text": "w7"},
    {"text": "w7 w20 w300"},
    {"text": "w77", "where": "width<100"},
]


def ranges(paths):
    """(field, bound) for each share: one that is blind to the pictures, and one that is far from most queries."""
    yield from (("width", round(share * 1000)) for share in (*SHARES, 1))
    yield from (("source", max(1, round(share * len(paths)))) for share in SHARES)


def options_of(description):
    arguments = [("--text", description["text"])] if "text" in description else []
    arguments += [("--where", str(each)) for each in np.atleast_1d(description.get("where", []))]
    return [part for pair in arguments for part in pair]


def recall(found, right):
    return len(set(found) & set(right)) / len(right)


def warm(index, queries, description):
    """Each search is timed beside a plain one, so that both meet the same machine."""
    times = []
    for query in (*queries[::-1], *queries):  # The first round maps the rows into memory.
        for options in ({}, description):
            start = time.process_time()
            index.search(query, method="classic", **options)
            times.append(1000 * (time.process_time() - start))
    plain, own = np.median(np.reshape(times, (2, -1, 2))[1], axis=0)

    def ids(query, exact):
        return [hit.id for hit in index.search(query, method=FIRST_STAGE, exact=exact, **description)]

    found = np.mean([recall(ids(query, False), ids(query, True)) for query in queries])
    where = description.get("where")
    kept = f"{index.browse(where=where, limit=0).total / len(index):.1%}" if where else ""
    return " ".join(options_of(description)), kept, f"{own:.1f}", f"{own / plain:.2f}", f"{found:.3f}"


def commands(folder, query_file, repeats):
    search = "search", query_file
    filters = "width<1", "width<100", "source<400", "date=2019-07", "folder=/absent/7", "caption~w77"
    runs = [search, *((*search, "--where", each) for each in filters), (*search, "--text", "w7"), ("info",)]
    rounds = [[cost(LOOKALIKE, *run, "--index", folder).seconds for run in runs] for _ in range(repeats)]
    best = np.min(rounds, axis=0)
    for run, seconds in zip(runs, best, strict=True):
        yield " ".join([run[0], *run[2:]]), f"{seconds:.2f}", f"{seconds / best[0]:.2f}"


def prepared(description):
    """From the command line: the pictures, the queries and the index's folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=50)
    options = parser.parse_args()
    paths = pictures_in(*options.folders)
    build(paths, [options.size], options.work, None)
    queries = [variation(paths, 10**9 + number) for number in range(options.queries)]
    return paths, queries, options.work / str(options.size)


def main():
    paths, queries, folder = prepared(__doc__)
    descriptions = [*({"where": f"{field}<{bound}"} for field, bound in ranges(paths)), *OTHERS]
    with lookalike.Index(folder) as index, threadpool_limits(1):
        table(
            ["options", "kept", "warm search, ms", "to a plain one", "recall at 10"],
            (warm(index, queries, each) for each in descriptions),
        )
    Image.fromarray(queries[0]).save(query_file := folder.with_name("query.jpg"))
    table(["command", "s", "to a plain search"], commands(folder, query_file, repeats=5))


if __name__ == "__main__":
    main()
