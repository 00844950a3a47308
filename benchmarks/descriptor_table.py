"""Print a Markdown table of every descriptor that needs no network: size, time and precision.

    python benchmarks/descriptor_table.py FOLDER... [--work DIR]

Each FOLDER has a subfolder for each class. Precision at 10 leaves the query out, and its case too where the
folder has a metadata.csv with a `case` column. Time is CPU time on one thread, for pictures spread over the
first folder: the best of three passes, without decoding, and with no plane shared between descriptors.
"""

import argparse
import csv
import hashlib
import os
import sys
import tempfile
from pathlib import Path

import cv2
from libraries import milliseconds
from threadpoolctl import threadpool_limits

import lookalike
from lookalike.descriptors import REGISTRY
from lookalike.images import WORKING_SIDE, decode

TIMED_PICTURES = 50


def descriptors():
    chosen = [each for each in REGISTRY.values() if each.family != "network"]
    return sorted(chosen, key=lambda each: (each.family, each.name))


def table_of_cases(folder):
    table = folder / "metadata.csv"
    if not table.is_file():
        return None
    with table.open(encoding="utf-8-sig", newline="") as lines:
        return table if "case" in next(csv.reader(lines), []) else None


def precisions(folder, names, work, workers):
    table = table_of_cases(folder)
    with lookalike.Index(
        work / f"{folder.name}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
    ) as index:
        index.add(folder, names, metadata=table, workers=workers)
        results = index.evaluate(names, k=10, exclude_same="case" if table else None)
    return {name: result["P@10"] for name, result in results.items()}


def some_pictures(folder):
    paths = sorted(path for path in folder.glob("*/*") if path.is_file())
    pictures = []
    for path in paths[:: max(1, len(paths) // TIMED_PICTURES)]:
        try:
            pictures.append(decode(path, WORKING_SIDE).pixels)
        except lookalike.UnreadableImage:
            continue
    return pictures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--work", metavar="DIR", type=Path, help="keep the indexes here, for cheap reruns")
    parser.add_argument("--workers", metavar="N", type=int, help="processes to index with")
    arguments = parser.parse_args()
    # Local features are matched pair by pair, which suits a shortlist and not a whole collection.
    names = [each.name for each in descriptors() if each.family != "local"]
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        work = arguments.work or Path(scratch)
        columns = [precisions(folder, names, work, arguments.workers) for folder in arguments.folders]
        pictures = some_pictures(arguments.folders[0])
        print(
            f"| descriptor | family | values | ms | {' | '.join(each.name for each in arguments.folders)} |"
        )
        print("|---|---|" + "---:|" * (2 + len(columns)))
        for each in descriptors():
            cells = [f"`{each.name}`", each.family, str(each.length), f"{milliseconds(each, pictures):.2f}"]
            cells += [f"{100 * column[each.name]:.1f}" if each.name in names else "–" for column in columns]
            print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    try:
        main()
    except lookalike.LookalikeError as error:
        sys.exit(f"Error: {error}")
