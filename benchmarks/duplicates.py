"""Precision and recall of `duplicates` on edited copies mixed into folders of images, beside pHash.

python benchmarks/duplicates.py FOLDER... [--method classic] [--sources 120] [--seed 1]

Each of `--sources` pictures gets three copies, each with another edit. Any two of the four are a true pair, and
any two files of a reported group are a reported pair. Pairs that join two of the folder's own pictures count as
false, even if they are real copies; `--work` keeps a sheet of them to look at.
"""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from duplicates_phash import phash_pairs
from edits import EDITS
from PIL import Image

import lookalike
from lookalike.plots.sheets import Tile, draw_sheet

PHASH_BITS = (4, 10)


def make_copies(originals, folder, sources, seed):
    """{copy's path: (original's path, edit)}. The edits take turns, so that each is as common as the others."""
    rng, names, made = np.random.default_rng(seed), list(EDITS), {}
    folder.mkdir(parents=True, exist_ok=True)
    for number, original in enumerate(rng.permutation(originals)[:sources].tolist()):
        pixels, first = lookalike.read_image(original), names[number % len(names)]
        for name in [first, *rng.permutation([each for each in names if each != first])[:2].tolist()]:
            path, edited = folder / f"{number}-{name}.jpg", EDITS[name](pixels, rng)
            if not path.exists():
                Image.fromarray(edited).save(path, quality=85)
            made[str(path)] = original, name
    return made


def pairs_within(groups):
    return {frozenset(pair) for group in groups for pair in itertools.combinations(group, 2)}


def score(reported, true):
    return f"{len(reported & true) / max(1, len(reported)):.1%} / {len(reported & true) / len(true):.1%}"


def measure(folder, work, options):
    with lookalike.Index(work / "index") as index:
        index.add(folder, options.method)
        originals = sorted(index.cluster(1, where={"folder": folder}).clusters[0].paths)
        made = make_copies(originals, work / "copies", options.sources, options.seed)
        index.add(work / "copies")
        start = time.perf_counter()
        groups = index.duplicates()
        spent = time.perf_counter() - start
    paths = [*originals, *made]
    source = {path: made[path][0] if path in made else path for path in paths}
    true = pairs_within(group for _, group in itertools.groupby(sorted(paths, key=source.get), source.get))
    reported = pairs_within(group.paths for group in groups)
    cells = [score(each, true) for each in (reported, *phash_pairs(paths, PHASH_BITS))]
    print(f"| {folder.name} | {len(paths):,} | {len(true):,} |", " | ".join(cells), "|")

    found = Counter(name for path, (original, name) in made.items() if {path, original} in reported)
    totals = Counter(name for _, name in made.values())
    print("  with its original:", ", ".join(f"{name} {found[name] / totals[name]:.0%}" for name in totals))
    planted = [group for group in groups if any(path in made for path in group.paths)]
    led = [group for group in planted if group.best.path not in made]
    kinds = [
        (made[c.path][1].replace("halved", "resized"), c.kind)
        for g in led
        for c in g.copies
        if c.path in made
    ]
    print(f"  best copy is the original in {len(led)} of {len(planted)} groups;", end=" ")
    print(
        f"then {sum(name == kind for name, kind in kinds)} of {len(kinds)} kinds are exactly right;", end=" "
    )
    plain = ("halved", "re-saved")
    spare = [
        made[c.path][1] in plain if c.path in made else None for g in groups for c in g.copies if c.spare
    ]
    print(f"spare are {spare.count(True)} of {sum(totals[name] for name in plain)} plain copies,", end=" ")
    print(f"{spare.count(False)} versions and {spare.count(None)} of the folder's own files;", end=" ")
    print(f"{1000 * spent / len(paths):.1f} ms an image", flush=True)
    mixed = [list({source[copy.path]: copy for copy in group.copies}.values()) for group in groups]
    tiles = [
        Tile(c.path, c.kind, "/".join(Path(c.path).parts[-2:])) for each in mixed if each[1:] for c in each
    ]
    draw_sheet([("Reported, but not known to be copies", tiles[:200])], work / "unplanted.png", 8)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--method", default="classic")
    parser.add_argument("--sources", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--work", type=Path, help="keep the copies, indexes and sheets here")
    options = parser.parse_args()
    print("Precision / recall over pairs")
    print(
        "| set | images | true pairs | Lookalike |", " | ".join(f"pHash ≤ {bits}" for bits in PHASH_BITS), "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for folder in map(Path.resolve, options.folders):
            work = (options.work or Path(scratch)).resolve() / f"{folder.name}-{options.seed}"
            measure(folder, work, options)


if __name__ == "__main__":
    main()
