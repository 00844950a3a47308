"""How often a crop or a small detail finds the picture it came from, and how well it is located.

python benchmarks/details.py FOLDER... [--method classic] [--queries 100] [--seed 1]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from edits import random_box, resaved

import lookalike

AREAS = (0.55, 0.25, 0.1, 0.04)


def overlap(one, other):
    """Intersection over union of two (x, y, width, height) boxes."""
    one, other = np.array(one), np.array(other)
    sides = np.minimum(one[:2] + one[2:], other[:2] + other[2:]) - np.maximum(one[:2], other[:2])
    shared = sides.clip(0).prod()
    return shared / (one[2:].prod() + other[2:].prod() - shared)


def measure(index, paths, method, area, seed):
    """The share of queries whose source comes first, and the share also located to an IoU of 0.8."""
    rng, first, located = np.random.default_rng(seed), 0, 0
    for path in paths:
        pixels = lookalike.read_image(path)
        x, y, width, height = box = random_box(pixels, rng, area)
        hit = index.search(resaved(pixels[y : y + height, x : x + width], rng), 1, method=method)[0]
        first += hit.path == path
        located += hit.path == path and hit.region is not None and overlap(hit.region, box) >= 0.8
    return f"{first / len(paths):.0%} ({located / len(paths):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--method", default="classic")
    parser.add_argument("--stage", default="keypoints")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scan", action="store_true", help="also try local-features as the first stage")
    parser.add_argument("--work", type=Path, help="keep the indexes here")
    options = parser.parse_args()
    stages = [options.method, "local-features"] if options.scan else [options.method]
    methods = [options.method, *(f"{first} > {options.stage}" for first in stages)]
    print("| set | method |", " | ".join(f"{area:.0%} of the area" for area in AREAS), "|")
    print("|---" * (2 + len(AREAS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            with lookalike.Index((options.work or Path(scratch)) / folder.name) as index:
                index.add(folder, methods)
                paths = sorted(index.cluster(1).clusters[0].paths)
                paths = np.random.default_rng(options.seed).permutation(paths)[: options.queries].tolist()
                for method in methods:
                    cells = [measure(index, paths, method, area, options.seed) for area in AREAS]
                    print(f"| {folder.name} | `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
