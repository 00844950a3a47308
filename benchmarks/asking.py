"""What feedback gains, and how often an edited copy finds its original.

python benchmarks/asking.py feedback|copies FOLDER... --work DIR [--method M] [--queries N]

Each FOLDER has one folder per class; its metadata.csv, if any, names the cases that a query leaves out.
"""

import argparse
from pathlib import Path

import numpy as np
from common import labelled_index, pictures_in, table
from edits import EDITS

import lookalike


def feedback(index, case, queries, method):
    """Precision at 10 among unseen results, without and with marks on the first 20."""
    before, after = [], []
    for query in queries:
        own, *_ = index.search(query, 1, method=method)
        options = {"method": method, "where": f"{case}!={own.metadata[case]}" if case else None}

        def right(hit, query=query):
            return Path(hit.path).parent.name == query.parent.name

        first = [hit for hit in index.search(query, 31, **options) if hit.id != own.id]
        seen = first[:20]
        liked, unliked = ([hit.id for hit in seen if right(hit) == wanted] for wanted in (True, False))
        second = index.search([query, *liked], 31, unlike=unliked, **options)
        before += map(right, first[20:30])
        after += map(right, [hit for hit in second if hit.id not in (own.id, *liked)][:10])
    return f"{100 * np.mean(before):.1f}", f"{100 * np.mean(after):.1f}"


def copies(index, _, queries, method):
    """For each edit, the share of copies whose original comes first with any_orientation."""
    for edit in EDITS.values():
        found = []
        for seed, query in enumerate(queries):
            copy = edit(lookalike.read_image(query), np.random.default_rng(seed))
            (hit,) = index.search(copy, 1, method=method, any_orientation=True)
            found.append(Path(hit.path).read_bytes() == query.read_bytes())
        yield f"{100 * np.mean(found):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["feedback", "copies"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--method", default="neural")
    parser.add_argument(
        "--queries", type=int, default=100, help="a seeded sample of this many from each folder"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    measure, header = (feedback, ["before", "after"]) if options.what == "feedback" else (copies, list(EDITS))

    def row(folder):
        index, case = labelled_index(folder, options.work, options.method)
        queries = np.random.default_rng(options.seed).permutation(pictures_in(folder))[: options.queries]
        with index:
            return [folder.name, *measure(index, case, queries, options.method)]

    table([options.method, *header], map(row, options.folders))


if __name__ == "__main__":
    main()
