"""Which overwritten files keep their table values: python benchmarks/replacements.py ../shared/data

Each pair is indexed with a table, overwritten and indexed again. The limits in `indexing/miniature.py` were chosen on
the pairs of `--tuning`, which share no picture with the others.
"""

import argparse
import csv
import io
import itertools
import logging
import sqlite3
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from common import pictures_in, table
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

import lookalike


def encoded(image, kind="JPEG", quality=90, **options):
    data = io.BytesIO()
    image.save(data, kind, quality=quality, **options)
    return data.getvalue()


def opened(source, frame=None):
    return Image.fromarray(lookalike.read_image(source, frame=frame))


def cropped(image, share):
    x, y = (round(side * (1 - share) / 2) for side in image.size)
    return image.crop((x, y, image.width - x, image.height - y))


def scaled(image, share):
    return image.resize([round(side * share) for side in image.size], Image.Resampling.LANCZOS)


def retagged(data):
    """A comment segment, and the same compressed picture."""
    return data[:2] + b"\xff\xfe\x00\x06note" + data[2:]


EDITS = {
    "re-saved at quality 75": lambda image: encoded(image, quality=75),
    "re-saved at quality 50": lambda image: encoded(image, quality=50),
    "halved": lambda image: encoded(scaled(image, 0.5)),
    "resized to 80%": lambda image: encoded(scaled(image, 0.8)),
    "20% brighter": lambda image: encoded(ImageEnhance.Brightness(image).enhance(1.2)),
    "20% darker": lambda image: encoded(ImageEnhance.Brightness(image).enhance(0.8)),
    "mirrored": lambda image: encoded(ImageOps.mirror(image)),
    "turned by 90°": lambda image: encoded(image.transpose(Image.Transpose.ROTATE_90)),
    "grey": lambda image: encoded(image.convert("L")),
    "cropped to 90% a side": lambda image: encoded(cropped(image, 0.9)),
}


def form(rng):
    """One layout, with a name, a date and a ticked box."""
    page, font = Image.new("RGB", (1240, 1754), "white"), ImageFont.load_default(28)
    draw = ImageDraw.Draw(page)
    name = "".join(rng.choice(list("abcdefghiklmnoprstuvw"), 7)).title()
    for line, text in enumerate(["Referral", f"Name: {name}", f"Born: {rng.integers(1930, 2020)}"]):
        draw.text((120, 150 + 90 * line), text, "black", font)
    ticked = rng.integers(12)
    for line in range(12):
        top = 500 + 90 * line
        draw.rectangle((120, top, 150, top + 30), outline="black", width=2)
        draw.text((124, top), "x" * int(line == ticked), "black", font)
        draw.text((180, top), f"Finding number {line} was seen on examination", "black", font)
    return page


def burst(image, rng):
    """Two frames of one second, from a camera that has moved by 0.5% to 2% of the width."""
    pixels, tags = np.asarray(image), Image.Exif()
    tags.get_ifd(0x8769)[0x9003] = "2024:06:01 12:00:00"
    reach, angle = rng.uniform(0.005, 0.02) * image.width, rng.uniform(0, 2 * np.pi)
    for share in (0, reach):
        shift = np.array([[1, 0, share * np.cos(angle)], [0, 1, share * np.sin(angle)]])
        moved = cv2.warpAffine(pixels, shift, image.size, borderMode=cv2.BORDER_REFLECT)
        noisy = (moved + rng.normal(0, 2, moved.shape)).clip(0, 255).astype(np.uint8)
        yield encoded(Image.fromarray(noisy), exif=tags)


def pairs(data, tuning):
    """(what the file becomes, its bytes before, its bytes after)."""
    rng = np.random.default_rng(int(tuning))
    cases = defaultdict(list)
    with open(data / "medical/metadata.csv", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if int(row["case"][3:]) % 2 == tuning:
                cases[row["case"]].append(data / "medical" / row["file"])
    sets = [pictures_in(data / name)[tuning::2] for name in ("corel1k", "objects")]
    sets.append(sorted(itertools.chain(*cases.values())))
    for paths in sets:
        for place in rng.choice(len(paths), 30, replace=False):
            path, image = paths[place], opened(paths[place])
            before = path.read_bytes()
            yield "retagged", before, retagged(before)
            yield from ((name, before, edit(image)) for name, edit in EDITS.items())
            others = [each for each in paths if each.parent == path.parent and each.read_bytes() != before]
            yield "another picture of its class", before, others[rng.integers(len(others))].read_bytes()
            yield "the next frame of a burst", *burst(image, rng)
    for paths in cases.values():
        for first, second in itertools.pairwise(paths):
            if first.read_bytes() != second.read_bytes():
                yield "another picture of its medical case", first.read_bytes(), second.read_bytes()
    scans = [data / "series/phantom-ct" / name for name in (["S2020"] if tuning else ["S2010", "S2030"])]
    for paths in (sorted(folder.iterdir()) for folder in scans):
        for first, second in itertools.pairwise(paths):
            yield "the next CT slice, as DICOM", first.read_bytes(), second.read_bytes()
            for kind in ("PNG", "JPEG"):
                yield (
                    f"the next CT slice, as {kind}",
                    *(encoded(opened(each), kind) for each in (first, second)),
                )
            yield "the next CT slice, halved", encoded(opened(first)), EDITS["halved"](opened(second))
    for folder in sorted((data / "cases/masks").iterdir()):
        for first, second in itertools.pairwise(pictures_in(folder)[tuning::2]):
            yield "another mask", first.read_bytes(), second.read_bytes()
    for name in [] if tuning else ("burst", "captions", "chat", "pages", "wallpapers"):
        for first, second in itertools.permutations(pictures_in(data / "cases" / name)[:5], 2):
            yield f"another of the {name} case", first.read_bytes(), second.read_bytes()
    for kind in ("PNG", "JPEG") * 10:
        yield "the same form, filled in for another", encoded(form(rng), kind), encoded(form(rng), kind)


def kept(work, chosen, with_miniatures):
    """Which of these (before, after) keep their values. A mark after each file's end makes its bytes its own."""
    (work / "images").mkdir(parents=True)
    paths = [work / "images" / f"{number}.img" for number in range(len(chosen))]
    (work / "table.csv").write_text("\n".join(["file,note", *(f"{path.name},kept" for path in paths)]))
    with lookalike.Index(work / "index") as index:
        for side in (0, 1):
            for number, (path, pair) in enumerate(zip(paths, chosen, strict=True)):
                # DICOM has no room at its end, but a preamble that means nothing.
                mark, data = f"{side}{number:07}".encode(), pair[side]
                path.write_bytes(mark + data[8:] if data[128:132] == b"DICM" else data + mark)
            report = index.add(work / "images", "classic", metadata=None if side else work / "table.csv")
            assert report.added + report.updated == len(paths), report
            if not with_miniatures:
                with closing(sqlite3.connect(work / "index/catalogue.sqlite")) as database, database:
                    database.execute("DELETE FROM miniatures")
        noted = {hit.path for hit in index.browse(limit=len(paths)) if "note" in hit.metadata}
    return [str(path) in noted for path in paths]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("lookalike").setLevel(logging.ERROR)
    found = list(pairs(arguments.data, arguments.tuning))
    names, counts = [name for name, *_ in found], []
    with tempfile.TemporaryDirectory() as scratch:
        for with_miniatures in (True, False):
            work = Path(scratch, str(with_miniatures)).resolve()
            flags = kept(work, [pair for _, *pair in found], with_miniatures)
            counts.append(Counter(itertools.compress(names, flags)))
    rows = ([name, total, *(each[name] for each in counts)] for name, total in Counter(names).items())
    table(["The file becomes", "Files", "Keep their values", "With no miniature"], rows)


if __name__ == "__main__":
    main()
