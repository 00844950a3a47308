"""How many tilted copies `duplicates` finds among folders of images, and what else it then groups.

python benchmarks/duplicates_tilts.py FOLDER... [--sources 120] [--seed 1]

Each source gets one copy, tilted by 2 to 15 degrees either way and saved at JPEG quality 60 to 95. The fill, the
filter and whether the canvas grows take turns.
"""

import argparse
import itertools
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

import lookalike

WAYS = list(
    itertools.product(("black", "white", "grey"), ("NEAREST", "BILINEAR", "BICUBIC"), ("kept", "grown"))
)


def make_copies(originals, folder, sources, seed):
    """{copy's path: (original's path, how it was made)}."""
    rng, made = np.random.default_rng(seed), {}
    folder.mkdir(parents=True, exist_ok=True)
    for number, original in enumerate(rng.permutation(originals)[:sources].tolist()):
        fill, resample, canvas = way = WAYS[number % len(WAYS)]
        angle, quality = rng.uniform(2, 15) * rng.choice([-1, 1]), int(rng.integers(60, 96))
        if not (path := folder / f"{number}.jpg").exists():
            image = Image.fromarray(lookalike.read_image(original))
            image.rotate(angle, Image.Resampling[resample], canvas == "grown", fillcolor=fill).save(
                path, quality=quality
            )
        made[str(path)] = original, way
    return made


def measure(folder, work, options):
    made = make_copies(
        sorted(map(str, folder.rglob("*.jpg"))), work / "copies", options.sources, options.seed
    )
    with lookalike.Index(work / "index") as index:
        index.add([folder, work / "copies"], "rgb")
        start = sum(os.times()[:4])
        groups = index.duplicates()
        spent = sum(os.times()[:4]) - start
        count = len(index)
    group_of = {path: group for group in groups for path in group.paths}
    found = [
        path for path, (original, _) in made.items() if path in group_of and original in group_of[path].paths
    ]
    led = sum(group_of[path].best.path not in made for path in found)
    spare = sum(copy.spare for group in groups for copy in group.copies if copy.path in made)
    others = sum(len({made.get(path, [path])[0] for path in group.paths}) > 1 for group in groups)
    print(
        f"| {folder.name} | {count:,} | {len(found)} | {led} | {spare} | {others} | {spent:.1f} |", flush=True
    )
    if options.missed:
        print("  missed:", Counter(word for path in made.keys() - found for word in made[path][1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--sources", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--missed", action="store_true", help="count the missed copies by how they were made")
    parser.add_argument("--work", type=Path, help="keep the copies and indexes here")
    options = parser.parse_args()
    print("| set | images | found | best is the original | called spare | other groups | processor seconds |")
    with tempfile.TemporaryDirectory() as scratch:
        for folder in map(Path.resolve, options.folders):
            measure(
                folder, (options.work or Path(scratch)).resolve() / f"{folder.name}-{options.seed}", options
            )


if __name__ == "__main__":
    main()
