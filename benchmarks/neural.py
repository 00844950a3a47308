"""Precision of the main recipes, and the default `index` command against transformers and torch.

python benchmarks/neural.py FOLDER... --work DIR [--torch-python PYTHON]

Each FOLDER has one folder per class. The speed is taken on the first, with a Python that has torch,
transformers and Pillow installed.
"""

import argparse
import tempfile
from pathlib import Path

from common import LOOKALIKE, cost, labelled_index, table


def precision(folder, work, method):
    index, case = labelled_index(folder, work, method)
    with index:
        return f"{100 * index.evaluate(method, exclude_same=case)[method]['P@10']:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--method", action="append", help="by default classic and neural")
    parser.add_argument("--torch-python")
    options = parser.parse_args()
    table(
        ["precision at 10", *(folder.name for folder in options.folders)],
        (
            [method, *(precision(folder, options.work, method) for folder in options.folders)]
            for method in options.method or ["classic", "neural"]
        ),
    )
    if options.torch_python:
        with tempfile.TemporaryDirectory() as scratch:
            ours = cost(LOOKALIKE, "index", options.folders[0], "--index", scratch).seconds
        theirs = cost(
            options.torch_python, Path(__file__).with_name("torch_peer.py"), options.folders[0]
        ).seconds
        print(
            f"\nindex: {ours:.1f} s; transformers and torch: {theirs:.1f} s; {theirs / ours:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
