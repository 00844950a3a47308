"""How well a box around an object finds the other pictures that hold such an object, and what `objects` costs.

python benchmarks/objects.py FOLDER --work DIR [--cost FOLDER]

FOLDER has pictures and a boxes.csv of file, object, x, y, width and height. The queries are all boxes but those of
people, those under 48 pixels a side and those over 40% of the picture. The query's own picture is left out.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import LOOKALIKE, cost, table
from details import overlap

import lookalike

METHODS = ("neural", "objects")


def read_boxes(folder):
    """By object, and then by file."""
    boxes = defaultdict(lambda: defaultdict(list))
    with open(folder / "boxes.csv", newline="") as file:
        for row in csv.DictReader(file):
            boxes[row["object"]][row["file"]].append(
                tuple(int(row[key]) for key in ("x", "y", "width", "height"))
            )
    return boxes


def queries(folder, boxes):
    for name, files in boxes.items():
        for file, found in files.items() if name != "person" and len(files) > 1 else ():
            area = np.prod(lookalike.read_image(folder / file).shape[:2])
            yield from (
                (name, file, box) for box in found if min(box[2:]) >= 48 and box[2] * box[3] <= 0.4 * area
            )


def accuracy(index, folder, method):
    """mAP for the queries from every second picture, from the others and from all; and how well hits are located."""
    boxes, names = read_boxes(folder), sorted(Path(path).name for path in index.vectors().paths)
    precisions, overlaps = ([], []), []
    for name, file, box in queries(folder, boxes):
        hits = index.search(folder / file, len(names), region=box, method=method)
        hits = [(hit, boxes[name].get(Path(hit.path).name)) for hit in hits if Path(hit.path).name != file]
        precisions[names.index(file) % 2].append(average_precision([bool(true) for _, true in hits]))
        located = [(hit.region, true) for hit, true in hits[:10] if true and hit.region]
        overlaps += [max(overlap(region, each) for each in true) for region, true in located]
    scores = [
        f"{100 * np.mean(each):.1f} ({len(each)})" for each in (*precisions, np.concatenate(precisions))
    ]
    return [
        f"`{method}`",
        *scores,
        *(f"{np.mean(np.array(overlaps) >= least):.0%}" if overlaps else "" for least in (0.25, 0.5)),
    ]


def feedback(index, folder, method):
    """mAP of the unmarked, without and with marks on the first two right and two wrong; and who loses 15 points."""
    boxes, pairs = read_boxes(folder), []
    for name, file, box in queries(folder, boxes):
        if len(boxes[name]) < 5:
            continue
        options = {"k": index.info()["images"], "region": box, "method": method}
        first = [hit for hit in index.search(folder / file, **options) if Path(hit.path).name != file]
        right = {hit.id for hit in first if Path(hit.path).name in boxes[name]}
        good, bad = ([hit.id for hit in first if (hit.id in right) == wanted][:2] for wanted in (True, False))
        second = index.search([folder / file, *good], unlike=bad, **options)
        unmarked = {hit.id for hit in first} - {*good, *bad}
        judged = ([hit.id in right for hit in hits if hit.id in unmarked] for hits in (first, second))
        pairs.append([average_precision(each) for each in judged])
    before, after = 100 * np.transpose(pairs)
    harmed = np.mean(after < before - 15)
    return [f"`{method}`", len(pairs), f"{before.mean():.1f}", f"{after.mean():.1f}", f"{harmed:.0%}"]


def average_precision(is_right):
    ranks = 1 + np.flatnonzero(is_right)
    return np.mean((1 + np.arange(len(ranks))) / ranks)


def indexing(folder, method):
    """The whole command's seconds, the better of two runs, and the index's bytes an image."""
    seconds = []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as scratch:
            seconds.append(
                cost(LOOKALIKE, "index", folder, "--method", method, "--index", f"{scratch}/i").seconds
            )
            size = sum(file.stat().st_size for file in Path(scratch).rglob("*") if file.is_file())
            with lookalike.Index(f"{scratch}/i") as index:
                images = index.info()["images"]
    return [f"`{method}`", f"{min(seconds):.2f}", f"{size / images:,.0f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keep the index here")
    parser.add_argument("--cost", type=Path, help="also time the indexing of this folder")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with lookalike.Index(options.work / options.folder.name) as index:
        index.add(options.folder, METHODS, workers=options.workers)
        header = ["method", "mAP, tuned half", "held-out half", "all", "overlap of 0.25", "of 0.5"]
        table(header, (accuracy(index, options.folder, method) for method in METHODS))
        header = ["method", "queries", "mAP without marks", "with them", "harmed"]
        table(header, (feedback(index, options.folder, method) for method in METHODS))
    if options.cost:
        table(["method", "seconds", "bytes an image"], (indexing(options.cost, each) for each in METHODS))


if __name__ == "__main__":
    main()
