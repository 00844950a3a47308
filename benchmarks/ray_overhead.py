"""A local Ray of two one-core nodes against two local workers: python benchmarks/ray_overhead.py FOLDER

It times whole `index` commands, and then warm searches from Python with pictures that are not indexed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import LOOKALIKE, cost, distinct_copies, median_ms, pictures_in, table
from scale import variation

import lookalike

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ray_cluster import Cluster


def search_ms(folder, queries):
    with lookalike.Index(folder) as index:
        for query in queries[::2]:
            index.search(query)
        return f"{median_ms(index.search, queries[1::2]):.1f}"


def rows(options, cluster):
    paths, on_ray = pictures_in(options.folder), ("--ray", cluster.address)
    ways = {"two local workers": ("--workers", 2), "--ray": on_ray}
    ways |= {f"--ray --shards {count}": (*on_ray, "--shards", count) for count in options.shards}
    queries = [variation(paths, number) for number in range(400)]
    for count in options.files:
        with tempfile.TemporaryDirectory() as scratch:
            folder, seconds = distinct_copies(paths, count, Path(scratch, "images")), []
            for name, way in ways.items():
                index = Path(scratch, str(len(seconds)))
                seconds.append(
                    cost(
                        LOOKALIKE, "index", folder, "--method", options.method, "--index", index, *way
                    ).seconds
                )
                yield (
                    f"{count:,}",
                    name,
                    f"{seconds[-1]:.1f}",
                    f"{seconds[-1] / seconds[0]:.2f}",
                    search_ms(index, queries),
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--shards", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--method", default="classic")
    options = parser.parse_args()
    with Cluster() as cluster:
        os.environ |= {name: value for name, value in cluster.env.items() if name.startswith("RAY")}
        table(["files", "indexed by", "seconds", "÷ the workers'", "ms a search"], rows(options, cluster))


if __name__ == "__main__":
    main()
