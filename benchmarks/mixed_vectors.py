"""Precision of an index that another checkout, such as release 0.1.0, began and that this one finished.

python benchmarks/mixed_vectors.py CHECKOUT FOLDER... [--workers N]

Each FOLDER has one folder per class. The other checkout indexes every second picture.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from common import cost, labelled_index, pictures_in, table


def precision(folder, checkout, workers):
    with tempfile.TemporaryDirectory() as scratch:
        copy, work = Path(scratch, folder.name), Path(scratch, "indexes")
        later = set(pictures_in(folder)[::2])
        shutil.copytree(folder, copy, ignore=lambda at, names: [n for n in names if Path(at, n) in later])
        command = sys.executable, "-m", "lookalike", "index", copy, "--index", work / folder.name
        cost(
            *command, *(["--workers", workers] if workers else []), PYTHONPATH=str(checkout.resolve() / "src")
        )
        for path in later:
            shutil.copy(path, copy / path.relative_to(folder))
        index, case = labelled_index(copy, work, "neural")
        with index:
            return f"{100 * index.evaluate('neural', exclude_same=case)['neural']['P@10']:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="it has src/lookalike")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--workers", help="of the other checkout")
    options = parser.parse_args()
    if not (options.checkout / "src/lookalike").is_dir():
        parser.error(f"{options.checkout} has no src/lookalike")
    rows = ([each.name, precision(each, options.checkout, options.workers)] for each in options.folders)
    table(["set", "precision at 10"], rows)


if __name__ == "__main__":
    main()
