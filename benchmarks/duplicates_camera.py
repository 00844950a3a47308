"""Time `duplicates` on camera photos with equal and half-size copies, beside Pillow's decode of the same files.

python benchmarks/duplicates_camera.py FOLDER [--count 36] [--work DIR]

Each of `--count` photos is one of the folder's, bent in its own way so that no two share a part, and saved with
that one's EXIF and JPEG tables. An equal copy has the same compressed picture in other bytes.
"""

import argparse
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import cost, pictures_in, table
from PIL import Image

import lookalike

COMMAND = [sys.executable, "-m", "lookalike"]
MIXES = {"five equal": ["equal"] * 5, "equal and half": ["equal", "half"], "half": ["half"]}


def make_photo(source, path, rng):
    original = Image.open(source)
    pixels, grid = np.asarray(original), np.indices(original.size[::-1], "f4")[::-1]
    bends = (rng.normal(0, original.width / 10, (4, 5)).astype("f4") for _ in grid)
    maps = [
        axis + cv2.resize(bend, original.size, interpolation=cv2.INTER_CUBIC)
        for axis, bend in zip(grid, bends, strict=True)
    ]
    photo = Image.fromarray(cv2.remap(pixels, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT))
    photo.save(path, qtables=original.quantization, subsampling=1, exif=original.info.get("exif", b""))


def make_copy(kind, source, path, number):
    if kind == "equal":
        path.write_bytes(source.read_bytes() + bytes(number + 1))
    else:
        photo = Image.open(source)
        half = photo.resize((photo.width // 2, photo.height // 2), Image.Resampling.LANCZOS)
        half.save(path, quality=85, exif=photo.info.get("exif", b""))


def measure(name, photos, work, repeats):
    images, index = work / name / "images", work / name / "index"
    if not images.exists():
        images.mkdir(parents=True)
        for photo in photos:
            shutil.copy2(photo, images)
            for number, kind in enumerate(MIXES[name]):
                make_copy(kind, photo, images / f"{photo.stem} {kind} {'abcde'[number]}.jpg", number)
    cost(*COMMAND, "index", images, "--method", "classic", "--index", index)
    decodes, runs = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        for path in images.iterdir():
            Image.open(path).load()
        decodes.append(time.perf_counter() - start)
        shutil.rmtree(index / "derived" / "duplicates", ignore_errors=True)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds = cost(*COMMAND, "duplicates", "--index", index).seconds
        runs.append((seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
    with lookalike.Index(index) as opened:
        spare = sum(copy.spare for group in opened.duplicates() for copy in group.copies)
    bare, (seconds, busy), copies = min(decodes), min(runs), len(photos) * len(MIXES[name])
    figures = f"{bare:.1f}", f"{seconds:.1f}", f"{seconds / bare:.2f}", f"{busy / bare:.2f}"
    return name, len(photos) + copies, *figures, f"{spare} of {copies}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=36)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--work", type=Path, help="keep the photos here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work, sources = (options.work or Path(scratch)).resolve(), pictures_in(options.folder)
        work.mkdir(parents=True, exist_ok=True)
        photos = [work / f"{number}.jpg" for number in range(options.count)]
        for number, photo in enumerate(photos):
            if not photo.exists():
                make_photo(sources[number % len(sources)], photo, np.random.default_rng(number))
        header = [
            "copies of each",
            "files",
            "Pillow, s",
            "Lookalike, s",
            "ratio",
            "in processor time",
            "spare",
        ]
        table(header, (measure(name, photos, work, options.repeats) for name in MIXES))


if __name__ == "__main__":
    main()
