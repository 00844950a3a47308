"""Several indexes against one of all their pictures: python benchmarks/joined.py FOLDER... --work DIR

Each FOLDER has a folder for each class. The pictures are divided in three ways: an index for each set, four that each
have a quarter of the classes, and four at random, as shards are. Precision at 10 is over every third picture, without
the query itself. Parts of over 4,096 frames choose their candidates by their own fit, so that is also forced here.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from common import median_ms, pictures_in, table

import lookalike
from lookalike.joined import proposing


def divisions(folders):
    paths, rng = pictures_in(*folders), np.random.default_rng(0)
    classes = sorted({path.parent for path in paths})
    yield "an index for each set", [[path for path in paths if folder in path.parents] for folder in folders]
    yield (
        "by classes",
        [[path for path in paths if classes.index(path.parent) % 4 == part] for part in range(4)],
    )
    yield "at random", [list(part) for part in np.array_split(rng.permutation(np.array(paths, object)), 4)]


def part_of(whole, paths, every, folder):
    """A copy of the whole without the others, which spares describing them again."""
    if not folder.exists():
        with lookalike.Index(shutil.copytree(whole, folder)) as part:
            part.remove(sorted(set(every) - set(paths)))
    return folder


def measures(index, queries, method):
    found = {path: [Path(hit.path) for hit in index.search(path, 11, method=method)] for path in queries}
    right = [
        np.mean([hit.parent == path.parent for hit in hits if hit != path][:10])
        for path, hits in found.items()
    ]
    return (
        found,
        f"{100 * np.mean(right):.1f}",
        f"{median_ms(lambda path: index.search(path, method=method), queries[::5]):.1f}",
    )


def rows(options):
    every, whole = pictures_in(*options.folders), options.work / "whole"
    queries, usual = every[::3], proposing.PROJECTED_UP_TO
    with lookalike.Index(whole) as single:
        single.add(options.folders, options.methods)
        singles = {method: measures(single, queries, method) for method in options.methods}
    for method, (expected, precision, ms) in singles.items():
        yield method, "one index", "", precision, "", ms
        for name, division in divisions(options.folders):
            parts = [
                part_of(whole, paths, every, options.work / f"{name} {n}") for n, paths in enumerate(division)
            ]
            for chosen_by, limit in (("the joint fit", usual), ("their own", 0)):
                proposing.PROJECTED_UP_TO = limit
                with lookalike.Index(parts) as joined:
                    found, precision, ms = measures(joined, queries, method)
                same = np.mean([len(set(found[path]) & set(expected[path])) / 11 for path in queries])
                yield method, name, chosen_by, precision, f"{100 * same:.1f}", ms


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=lambda text: Path(text).resolve(), nargs="+")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--methods", nargs="+", default=["neural", "classic"])
    header = ["method", "parts", "candidates chosen by", "precision at 10", "same hits, %", "ms a search"]
    table(header, rows(parser.parse_args()))


if __name__ == "__main__":
    main()
