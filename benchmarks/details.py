"""How often a crop or a turned copy finds the picture it came from, and what that costs other searches.

python benchmarks/details.py crops|turns|ordinary FOLDER... --work DIR [--index-method M] [--method M] [--queries N]

Without --method, searches name none. Every query is saved again as a poor JPEG, and no copy keeps its name.
"""

import argparse
import glob
import time
from pathlib import Path

import numpy as np
from common import LOOKALIKE, cost, pictures_in, table
from edits import ORIENTATIONS, oriented, random_box, resaved

import lookalike

AREAS = (0.4, 0.25, 0.1, 0.04)
TURNED_AREAS = (1, 0.4, 0.1)


def overlap(one, other):
    """Intersection over union of two (x, y, width, height) boxes."""
    one, other = np.array(one), np.array(other)
    sides = np.minimum(one[:2] + one[2:], other[:2] + other[2:]) - np.maximum(one[:2], other[:2])
    shared = sides.clip(0).prod()
    return shared / (one[2:].prod() + other[2:].prod() - shared)


def first_hits(index, paths, options, area, turning):
    """For each picture's copy: its first hit if that is the source, its box, and its orientation."""
    rng = np.random.default_rng(options.seed)
    for path in paths:
        pixels = lookalike.read_image(path)
        x, y, width, height = box = random_box(pixels, rng, area)
        orientation = str(rng.choice(list(ORIENTATIONS)[1:])) if turning else "upright"
        query = resaved(oriented(pixels[y : y + height, x : x + width], orientation), rng)
        (hit,) = index.search(query, 1, method=options.method, any_orientation=options.any_orientation)
        yield hit if Path(hit.path).read_bytes() == path.read_bytes() else None, box, orientation


def crops(index, paths, options):
    """Percent first, and in brackets also located to an overlap of 0.8."""
    for area in AREAS:
        found = [(hit, box) for hit, box, _ in first_hits(index, paths, options, area, False) if hit]
        located = sum(bool(hit.region) and overlap(hit.region, box) >= 0.8 for hit, box in found)
        yield f"{100 * len(found) / len(paths):.0f} ({100 * located / len(paths):.0f})"


def turns(index, paths, options):
    """Percent first, and in brackets also with the right orientation, and with a wrong one."""
    for area in TURNED_AREAS:
        found = [
            (hit.orientation, true) for hit, _, true in first_hits(index, paths, options, area, True) if hit
        ]
        right, stated = sum(said == true for said, true in found), sum(bool(said) for said, _ in found)
        yield "{:.0f} ({:.0f}, {:.0f})".format(
            *np.array([len(found), right, stated - right]) * 100 / len(paths)
        )


def ordinary(index, paths, options):
    """The default recipe against the same without find-source. `paths` are not in the index."""
    recipe = next(each for each in lookalike.list_methods() if each["name"] == index.info()["default_method"])
    methods, held = (None, recipe["definition"].removesuffix(" > find-source")), index.vectors().paths
    for queries in np.random.default_rng(options.seed).permutation(held)[: len(paths)].tolist(), paths:
        seconds, right = np.zeros((len(queries), 2)), np.zeros(2)
        for query in (paths[0], *queries[:5]):  # Only a new picture is sure to load all the code.
            index.search(query)
        for row, query in enumerate(queries):
            for column in (0, 1) if row % 2 else (1, 0):
                start = time.process_time()
                hits = index.search(query, method=methods[column])
                seconds[row, column] = time.process_time() - start
                right[column] += np.mean([Path(hit.path).parent == Path(query).parent for hit in hits])
        yield f"{seconds[:, 0].sum() / seconds[:, 1].sum():.2f}× of {1000 * seconds[:, 1].mean():.1f} ms"
    yield "{1:.1f} → {0:.1f}".format(*100 * right / len(paths))
    commands = [(LOOKALIKE, "search", path, "--index", index.folder) for path in paths[: options.commands]]
    times = [[cost(*each, *named).seconds for named in ((), ("--method", methods[1]))] for each in commands]
    yield f"{np.divide(*np.sum(times, axis=0)):.2f}×" if times else ""


MEASURES = {
    "crops": (crops, [f"{area:.0%} of the area" for area in AREAS]),
    "turns": (turns, [f"{area:.0%} of the area" for area in TURNED_AREAS]),
    "ordinary": (ordinary, ["indexed query", "new query", "its precision at 10", "whole command"]),
}


def row(folder, options):
    pictures = pictures_in(folder.resolve())
    paths = [pictures[n] for n in np.random.default_rng(options.seed).permutation(len(pictures))]
    paths = paths[: options.queries]
    left_out = [glob.escape(str(path)) for path in paths] if options.what == "ordinary" else []
    with lookalike.Index(options.work / (folder.name + "-part" * bool(left_out))) as index:
        index.add(folder, options.index_method, exclude=left_out, prune=True, workers=options.workers)
        return [folder.name, *MEASURES[options.what][0](index, paths, options)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=MEASURES)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keep the indexes here")
    parser.add_argument("--index-method", default="neural")
    parser.add_argument("--method")
    parser.add_argument("--any-orientation", action="store_true")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--commands", type=int, default=5, help="how many whole commands to time")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    table(["set", *MEASURES[options.what][1]], (row(folder, options) for folder in options.folders))


if __name__ == "__main__":
    main()
