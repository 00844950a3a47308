"""Precision of the main recipes: python benchmarks/neural.py FOLDER... --work DIR [--method M]...

Each FOLDER has one folder per class.
"""

import argparse
from pathlib import Path

from common import labelled_index, table


def precision(folder, work, method):
    index, case = labelled_index(folder, work, method)
    with index:
        return f"{100 * index.evaluate(method, exclude_same=case)[method]['P@10']:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--work", type=Path, required=True, help="keeps the indexes")
    parser.add_argument("--method", action="append", help="by default classic and neural")
    options = parser.parse_args()
    table(
        ["precision at 10", *(folder.name for folder in options.folders)],
        (
            [method, *(precision(folder, options.work, method) for folder in options.folders)]
            for method in options.method or ["classic", "neural"]
        ),
    )


if __name__ == "__main__":
    main()
