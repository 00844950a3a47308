"""A local Ray of two one-core nodes against two local workers: python benchmarks/ray_overhead.py FOLDER...

It times whole `index` commands, on the folders' pictures and on many copies of them. On the former, it also times warm
searches from Python, with indexed pictures and with new ones, which are mirrored. The indexes take turns at each query.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from common import LOOKALIKE, cost, distinct_copies, pictures_in, table

import lookalike

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ray_cluster import Cluster


def search_ms(indexes, queries):
    """The median for each index, in the second of two rounds."""
    times = np.zeros((len(queries), len(indexes)))
    for _ in range(2):
        for place, query in enumerate(queries):
            for column, index in enumerate(indexes):
                start = time.perf_counter()
                index.search(query)
                times[place, column] = time.perf_counter() - start
    return [f"{1000 * each:.1f}" for each in np.median(times, axis=0)]


def measure(paths, count, method, ways, scratch):
    folder = distinct_copies(paths, count, scratch / "images")
    folders = [scratch / str(place) for place in range(len(ways))]
    command = LOOKALIKE, "index", folder, "--method", method, "--index"
    seconds = [cost(*command, index, *way).seconds for index, way in zip(folders, ways.values(), strict=True)]
    yield f"{count:,} files", *(f"{each:.1f} s, {each / seconds[0]:.2f}×" for each in seconds)
    if count == len(paths):
        queries = pictures_in(folder)[:: count // 150 + 1]
        mirrored = [lookalike.read_image(path)[:, ::-1].copy() for path in queries]
        with ExitStack() as stack:
            indexes = [stack.enter_context(lookalike.Index(each)) for each in folders]
            yield "a search by an indexed picture, ms", *search_ms(indexes, queries)
            yield "by a new one, ms", *search_ms(indexes, mirrored)


def rows(options, ways):
    paths = pictures_in(*options.folders)
    for count in len(paths), *options.files:
        with tempfile.TemporaryDirectory() as scratch:
            yield from measure(paths, count, options.method, ways, Path(scratch))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--files", type=int, nargs="*", default=[40_000])
    parser.add_argument("--shards", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--method", default="classic")
    options = parser.parse_args()
    with Cluster() as cluster:
        os.environ |= {name: value for name, value in cluster.env.items() if name.startswith("RAY")}
        on_ray = "--ray", cluster.address
        ways = {"two local workers": ("--workers", 2), "--ray": on_ray}
        ways |= {f"{count} shards": (*on_ray, "--shards", count) for count in options.shards}
        table(["", *ways], rows(options, ways))


if __name__ == "__main__":
    main()
