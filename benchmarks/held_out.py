"""Precision for queries that are not in the index, beside stock DINOv2.

python benchmarks/held_out.py FOLDER... --work DIR --torch-python PYTHON [--folds 5]

A FOLDER has a folder for each class, or a boxes.csv that names each picture's objects. Two such pictures are relevant
to each other if they share an object other than a person. The pictures, or the cases of a metadata.csv, are dealt into
five folds. Each fold in turn is taken out of the index, and its files are then the queries.
"""

import argparse
import csv
import logging
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import labelled_index, table

from lookalike.uncertainty import intervals

FOLDS = 5
METHODS = ("neural", "classic")


def relevance(folder, paths):
    """A square table, true where two pictures are relevant to each other."""
    labels = defaultdict(set)
    if (folder / "boxes.csv").exists():
        with open(folder / "boxes.csv", newline="") as file:
            for row in csv.DictReader(file):
                labels[str(folder / row["file"])] |= {row["object"]} - {"person"}
    else:
        labels |= {path: {Path(path).parent.name} for path in paths}
    return np.array([[bool(labels[one] & labels[other]) for other in paths] for one in paths])


def stock_vectors(folder, options):
    """The model's own preprocessing and its class token, in float32."""
    saved = options.work / f"{folder.name}-stock.npz"
    if not saved.exists():
        peer = [options.torch_python, Path(__file__).with_name("torch_peer.py"), folder, "--save", saved]
        subprocess.run(peer, check=True, stdout=subprocess.DEVNULL)
    with np.load(saved) as arrays:
        return arrays["paths"], arrays["vectors"] / np.linalg.norm(arrays["vectors"], axis=1, keepdims=True)


def precisions(folder, options):
    """For each query: its group, and precision at 10 by stock DINOv2, by each method and at best."""
    paths, stock = stock_vectors(folder, options)
    relevant, rows = relevance(folder, paths), {path: row for row, path in enumerate(paths)}
    for fold in range(options.folds):
        index, case = labelled_index(folder, options.work, "neural")
        with index:
            names = [index.metadata(path)[case] for path in paths] if case else paths
            groups = np.unique(names, return_inverse=True)[1]
            outside = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS == fold
            index.remove(paths[outside].tolist())
            inside = np.flatnonzero(~outside)
            for query in np.flatnonzero(outside & relevant[:, inside].any(axis=1)):
                found = [inside[np.argsort(-stock[inside] @ stock[query])[:10]]]
                found += [
                    [rows[hit.path] for hit in index.search(paths[query], method=each)] for each in METHODS
                ]
                counts = [relevant[query, each].sum() for each in found]
                yield (
                    groups[query],
                    *(count / 10 for count in (*counts, min(10, relevant[query, inside].sum()))),
                )


def row(folder, options):
    groups, stock, neural, classic, best = np.array(list(precisions(folder.resolve(), options))).T
    ends = intervals((neural - stock)[:, None], groups, seed=0)
    interval = "none" if ends is None else " to ".join(f"{100 * end:+.1f}" for end in ends[0])
    means = (f"{100 * each.mean():.1f}" for each in (neural, stock, classic, best))
    return folder.name, len(groups), *means, interval


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes and the stock vectors")
    parser.add_argument("--torch-python", required=True, help="a Python with torch, transformers and Pillow")
    parser.add_argument(
        "--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1), help="ask only so many"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    logging.getLogger("lookalike").setLevel(logging.ERROR)
    header = ["set", "queries", "neural", "stock DINOv2", "classic", "at best", "neural − stock, 95%"]
    table(header, (row(folder, options) for folder in options.folders))


if __name__ == "__main__":
    main()
