"""Indexing on a local Ray of two one-core nodes against two local workers: python benchmarks/ray_overhead.py FOLDER"""

import argparse
import sys
import tempfile
from pathlib import Path

from common import LOOKALIKE, cost, distinct_copies, pictures_in, table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ray_cluster import Cluster


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--method", default="classic")
    options = parser.parse_args()

    def row(count):
        with tempfile.TemporaryDirectory() as scratch:
            folder = distinct_copies(pictures_in(options.folder), count, Path(scratch, "images"))
            command = LOOKALIKE, "index", folder, "--method", options.method, "--index"
            local = cost(*command, Path(scratch, "local"), "--workers", 2).seconds
            with Cluster() as cluster:
                on_ray = cost(*command, Path(scratch, "ray"), "--ray", cluster.address, **cluster.env).seconds
        return f"{count:,}", f"{local:.1f}", f"{on_ray:.1f}"

    table(["files", "local, s", "Ray, s"], map(row, options.files))


if __name__ == "__main__":
    main()
