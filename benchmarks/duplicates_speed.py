"""Time `duplicates` as a whole command, beside cleanvision and pHash; or see how it grows.

python benchmarks/duplicates_speed.py FOLDER... [--count 3000] [--copies 300] [--seed 0]
python benchmarks/duplicates_speed.py FOLDER... --grow 10000 100000

The first form mixes `--copies` edited copies into `--count` of the folders' pictures. A copy is found if it is
in one group with its original. cleanvision looks for exact and near duplicates only, on all cores. pHash hashes
every picture in all eight orientations, on all cores, and pairs those within 10 bits.

The second makes small collages of the pictures. A tenth have an edited copy, and a twentieth are frames of one
scene that differ in their noise alone.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from common import cost, pictures_in, table
from edits import EDITS
from PIL import Image

import lookalike

COMMAND = [sys.executable, "-m", "lookalike"]

CLEANVISION = """
import json, sys
from cleanvision import Imagelab
lab = Imagelab(data_path=sys.argv[1])
lab.find_issues({"exact_duplicates": {}, "near_duplicates": {}}, verbose=False)
json.dump(lab.info["exact_duplicates"]["sets"] + lab.info["near_duplicates"]["sets"], open(sys.argv[2], "w"))
"""
PHASH = """
import json, pathlib, sys
sys.path.insert(0, sys.argv[3])
from duplicates_phash import phash_pairs
paths = sorted(map(str, pathlib.Path(sys.argv[1]).iterdir()))
json.dump([sorted(pair) for pair in phash_pairs(paths, [10])[0]], open(sys.argv[2], "w"))
"""


def plant(originals, folder, count, rng):
    """{copy's path: original's path}. The edits take turns."""
    planted, edits = {}, list(EDITS.values())
    for number, original in enumerate(rng.permutation(originals)[:count].tolist()):
        path = folder / f"copy{number}.jpg"
        Image.fromarray(edits[number % len(edits)](lookalike.read_image(original), rng)).save(
            path, quality=85
        )
        planted[str(path)] = original
    return planted


def outcome(groups, planted):
    """How many copies were found, and how many groups join pictures that were not planted as copies."""
    found = {path for group in groups for path in group if planted.get(path) in group}
    return len(found), sum(len({planted.get(path, path) for path in group}) > 1 for group in groups)


def first_run(index, repeats):
    runs = []
    for _ in range(repeats):
        shutil.rmtree(index / "derived" / "duplicates", ignore_errors=True)
        runs.append(cost(*COMMAND, "duplicates", "--index", index))
    return min(runs)


def groups_in(index):
    with lookalike.Index(index) as opened:
        return [group.paths for group in opened.duplicates()]


def compare(sources, work, options):
    rng, images, index = np.random.default_rng(options.seed), work / "images", work / "index"
    images.mkdir()
    chosen = rng.permutation(sources)[: options.count]
    originals = [str(shutil.copy(path, images / f"{n}{path.suffix}")) for n, path in enumerate(chosen)]
    planted = plant(originals, images, options.copies, rng)
    indexing = cost(*COMMAND, "index", images, "--method", options.method, "--index", index)

    def decoding():
        start = time.perf_counter()
        for path in images.iterdir():
            Image.open(path).load()
        return time.perf_counter() - start

    bare = min(decoding() for _ in range(options.repeats))
    rows = [("Pillow's decode, one core", bare, "", ""), ("Lookalike, index", indexing.seconds, "", "")]
    rows.append(
        (
            "Lookalike, first run",
            first_run(index, options.repeats).seconds,
            *outcome(groups_in(index), planted),
        )
    )
    for name, script in ("cleanvision", CLEANVISION), ("pHash, eight orientations", PHASH):
        arguments = images, work / "groups.json", Path(__file__).parent
        seconds = cost(sys.executable, "-c", script, *arguments, repeats=options.repeats).seconds
        rows.append((name, seconds, *outcome(json.loads(arguments[1].read_text()), planted)))
    for name, command in ("Lookalike, second run", ["duplicates"]), ("a search", ["search", originals[0]]):
        rows.append(
            (name, cost(*COMMAND, *command, "--index", index, repeats=options.repeats).seconds, "", "")
        )
    for number, original in enumerate(originals[:30]):
        Image.open(original).convert("RGB").save(images / f"later{number}.jpg", quality=70)
    cost(*COMMAND, "index", "--index", index)
    rows.append(
        ("Lookalike, after 30 more copies", cost(*COMMAND, "duplicates", "--index", index).seconds, "", "")
    )
    table(
        ["", "seconds", "÷ decode", f"found of {len(planted)}", "other groups"],
        [(name, f"{seconds:.2f}", f"{seconds / bare:.1f}", *rest) for name, seconds, *rest in rows],
    )


def collages(sources, folder, numbers):
    """Blends of three pictures, each bent in its own way, so that no two share a part."""
    rng, planted = np.random.default_rng(numbers.start), {}
    tiles = [cv2.resize(lookalike.read_image(path), (192, 144)) for path in rng.choice(sources, 60)]
    scene, grid = cv2.resize(lookalike.read_image(sources[0]), (192, 144)), np.indices((144, 192))[::-1]

    def bent(tile):
        maps = [(axis + cv2.resize(rng.normal(0, 25, (4, 5)), (192, 144))).astype("f4") for axis in grid]
        return cv2.remap(tile, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).astype("f4")

    for number in numbers:
        if number % 20 == 1:
            pixels = scene + rng.normal(0, 3, scene.shape)
        else:
            pixels = (sum(bent(tiles[each]) for each in rng.choice(len(tiles), 3)) - 128) * 0.5
        path, pixels = folder / f"{number}.jpg", pixels.clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(path, quality=90)
        if number % 10 == 0:
            copy, edit = folder / f"{number} copy.jpg", list(EDITS.values())[number // 10 % len(EDITS)]
            Image.fromarray(edit(lookalike.read_image(path), rng)).save(copy, quality=85)
            planted[str(copy)] = str(path)
    return planted


def grow(sources, work, options):
    images, index, planted, rows, made = work / "images", work / "index", {}, [], 0
    images.mkdir()
    for size in sorted(options.grow):
        wanted = round(size / 1.1)
        parts = [range(start, min(start + 1000, wanted)) for start in range(made, wanted, 1000)]
        with ProcessPoolExecutor() as pool:
            for more in pool.map(collages, [sources] * len(parts), [images] * len(parts), parts):
                planted |= more
        made = wanted
        cost(*COMMAND, "index", images, "--method", options.method, "--index", index)
        first, second = first_run(index, 1), cost(*COMMAND, "duplicates", "--index", index)
        found, others = outcome(groups_in(index), planted)
        times = f"{first.seconds:.1f}", f"{first.megabytes:.0f}", f"{second.seconds:.1f}"
        rows.append((f"{made + len(planted):,}", *times, f"{found / len(planted):.1%}", others))
    table(["pictures", "first run, s", "MB", "second run, s", "found", "other groups"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--copies", type=int, default=300)
    parser.add_argument("--grow", type=int, nargs="+", metavar="N")
    parser.add_argument("--method", default="classic")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (grow if options.grow else compare)(pictures_in(*options.folders), Path(scratch).resolve(), options)


if __name__ == "__main__":
    main()
