"""Normalised mutual information between clusters and classes, for folders with a subfolder for each class.

python benchmarks/clusters.py FOLDER... [--method classic]...
"""

import argparse
import tempfile
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

import lookalike
from lookalike.clustering.clusters import ALGORITHMS


def information(clustering):
    pairs = [(Path(path).parent, cluster.number) for cluster in clustering for path in cluster.paths]
    classes, numbers = zip(*pairs, strict=True)
    return normalized_mutual_info_score(list(map(str, classes)), numbers)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--method", action="append", help="by default neural and classic")
    parser.add_argument("--work", type=Path, help="keep the indexes here")
    options = parser.parse_args()
    methods = options.method or ["neural", "classic"]
    print("| set | method | clusters |", " | ".join(ALGORITHMS), "|\n|" + "---|" * (3 + len(ALGORITHMS)))
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            with lookalike.Index((options.work or Path(scratch)) / folder.name) as index:
                index.add(folder, methods)
                classes = sum(each.is_dir() for each in folder.iterdir())
                for method in methods:
                    for count, why in ((classes, "as many as classes"), (None, "default")):
                        found = [index.cluster(count, algorithm=each, method=method) for each in ALGORITHMS]
                        cells = " | ".join(f"{information(each):.3f}" for each in found)
                        print(
                            f"| {folder.name} | `{method}` | {len(found[1])} ({why}) | {cells} |", flush=True
                        )


if __name__ == "__main__":
    main()
