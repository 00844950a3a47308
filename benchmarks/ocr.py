"""Words found and processor time, beside RapidOCR's own loop: python benchmarks/ocr.py ../shared/data

Both read each file from the disk, on one thread, with their models loaded. With --commands, the whole folder is then
timed by the clock on all cores: `lookalike index --ocr` on an index that has the pictures, and RapidOCR's loop.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from common import cost, pictures_in, table
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lookalike.indexing.ocr import read_pages

FONTS = [
    Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf")
    for name in ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral", "DejaVuSans-Bold", "cmss10")
]
PROSE = " ".join(path.read_text() for path in sorted(Path(matplotlib.get_data_path()).rglob("LICENSE_*")))
VOCABULARY = sorted(set(re.findall(r"\b[A-Z]?[a-z]{3,12}\b", PROSE)))
CHAT = "Book club Are we meeting on Friday Yes at seven Shall I bring anything Only the book Which door is it"
CASES = {
    "chat/chat-0.png": CHAT,
    "chat/chat-1.png": f"{CHAT} The green one",
    "captions/bus-0.jpg": "MONDAY AGAIN 136 CHURCH VILLAGE A3 Rhondda Rhondda",
    "captions/bus-1.jpg": "WHO ATE MY LUNCH 136 CHURCH VILLAGE A3 Rhondda Rhondda",
    "captions/bus-2.jpg": "NOT TODAY 136 CHURCH VILLAGE A3 Rhondda Rhondda",
    "pages/still.jpg": "136 CHURCH VILLAGE A3 Rhondda Rhondda",
    "pages/scan-a.tif": "12 Loushers Ln OTB 27W",
}
THEIR_LOOP = "import sys, rapidocr; engine = rapidocr.RapidOCR(); [engine(path) for path in sys.argv[1:]]"


def phrase(rng, count):
    return " ".join(
        str(rng.integers(10, 99999)) if rng.random() < 0.1 else rng.choice(VOCABULARY) for _ in range(count)
    )


def write(picture, rng, place, room, font, colour):
    """As many words as fit; returns them."""
    words = phrase(rng, 20).split()
    while words and font.getlength(" ".join(words)) > room:
        words.pop()
    ImageDraw.Draw(picture).text(place, " ".join(words), colour, font)
    return words


def screenshot(rng, number, _):
    size, points = [((1920, 1080), 12), ((1170, 2532), 42), ((2880, 1800), 24), ((1366, 768), 11)][number % 4]
    paper, ink = [("white", "#222"), ("#1e1e1e", "#ccc"), ("#f0ece4", "#667")][rng.integers(3)]
    picture, words, top = Image.new("RGB", size, paper), [], 10
    while top < size[1] - 3 * points:
        font = ImageFont.truetype(rng.choice(FONTS), int(points * rng.choice([1, 1, 1.2, 1.6])))
        left = rng.integers(10, size[0] // 2)
        words += write(picture, rng, (left, top), rng.uniform(0.1, 0.48) * size[0], font, ink)
        top += int(font.size * rng.choice([1.4, 1.4, 3, 8]))
    return picture, words, "png"


def scan(rng, number, _):
    """A4 at 300, 200 or 150 dpi, askew and noisy. Every fourth lies on its side."""
    dpi = [300, 200, 150][number % 3]
    picture, words = Image.new("L", (int(8.27 * dpi), int(11.69 * dpi)), 240), []
    font = ImageFont.truetype(rng.choice(FONTS), int(rng.uniform(8, 12) * dpi / 72))
    for line in range(rng.integers(15, 40)):
        words += write(
            picture, rng, (dpi, dpi + 1.35 * line * font.size), rng.uniform(4, 6.3) * dpi, font, 40
        )
    picture = picture.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=240)
    noisy = picture.filter(ImageFilter.GaussianBlur(0.7)) + rng.normal(0, 8, picture.size[::-1])
    return Image.fromarray(np.rot90(noisy.clip(0, 255).astype(np.uint8), number % 4 == 3)), words, "jpg"


def sign(rng, number, data):
    """Three tilted boards on a small photo or a camera's, with type of 0.7 to 4% of its width."""
    photos = pictures_in(data / ("camera" if number % 2 else "corel1k/beach"))
    picture = Image.open(rng.choice(photos)).convert("RGB")
    words, side = [], max(picture.size)
    for row in range(3):
        points = max(9, int(side * np.exp(rng.uniform(np.log(0.007), np.log(0.04)))))
        paper, ink = [("white", "black"), ("#0a5c36", "white"), ("#fc0", "#222")][rng.integers(3)]
        board = Image.new("RGBA", (12 * points, 2 * points), paper)
        font = ImageFont.truetype(rng.choice(FONTS), points)
        words += write(board, rng, (points / 2, points / 3), 11 * points, font, ink)
        board = board.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC, expand=True)
        place = rng.integers(max(1, picture.width - board.width)), row * picture.height // 3
        picture.paste(board, place, board)
    return picture, words, "jpg"


def thumbnail(rng, _, data):
    """A sign's photo, reduced until its type is 6 to 10 pixels high and barely legible."""
    picture = Image.open(rng.choice(pictures_in(data / "scenes"))).convert("RGB").resize((1536, 1152))
    words = []
    for row in range(5):
        font = ImageFont.truetype(rng.choice(FONTS), int(rng.integers(24, 40)))
        board = Image.new("RGBA", (int(rng.uniform(6, 14) * font.size), 2 * font.size), "#234")
        words += write(board, rng, (10, 10), board.width - 20, font, "#ddc")
        board = board.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC, expand=True)
        picture.paste(board, (rng.integers(900), 220 * row), board)
    return picture.resize((384, 288), Image.Resampling.LANCZOS), words, "jpg"


def mixed_folder(data, folder, count, seed):
    """By kind, each file and its words; None where they are not known."""
    rng, kinds = np.random.default_rng(seed), {}
    for make, many in ((screenshot, count), (scan, count), (sign, 2 * count), (thumbnail, 2 * count)):
        for number in range(many):
            picture, words, suffix = make(rng, number, data)
            picture.save(path := folder / f"{make.__name__}-{number}.{suffix}", quality=85)
            kinds.setdefault(f"{make.__name__}s", {})[path] = " ".join(words)
    small = pictures_in(data / "corel1k", data / "scenes", data / "named", data / "textures")
    for kind, files in {
        "cases": {data / "cases" / name: text for name, text in CASES.items()},
        "small photos": dict.fromkeys(rng.choice(small, 8 * count, replace=False)),
        "camera photos": dict.fromkeys(pictures_in(data / "camera")[: 2 * count]),
    }.items():
        for number, (source, text) in enumerate(files.items()):
            (path := folder / f"{kind}-{number}{source.suffix}").write_bytes(source.read_bytes())
            kinds.setdefault(kind, {})[path] = text
    return kinds


def words_in(text):
    return Counter(re.findall(r"\w+", text.casefold()))


def ours(path):
    """Of the first page, as RapidOCR reads no other."""
    return " ".join(word for line in read_pages(path.read_bytes(), ())[0] for word, *_ in line)


def measure(read, files):
    """The words that are right, those that are not or cannot be checked, and the seconds."""
    start = time.process_time()
    found = {path: words_in(read(path)) for path in files}
    seconds = time.process_time() - start
    right = sum((found[path] & words_in(text or "")).total() for path, text in files.items())
    return np.array([right, sum(each.total() for each in found.values()) - right, seconds])


def compare(kinds):
    from rapidocr import RapidOCR

    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
    engine = RapidOCR(
        params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"}
    )
    readers = ours, lambda path: " ".join(engine(path).txts or ())
    for read in readers:
        read(next(iter(kinds["cases"])))
    results = {kind: np.array([measure(read, files) for read in readers]) for kind, files in kinds.items()}
    del os.environ["OMP_NUM_THREADS"]
    results["all"] = sum(results.values())
    for kind, (own, other) in results.items():
        files = kinds.get(kind) or {path: text for each in kinds.values() for path, text in each.items()}
        known = sum(words_in(text or "").total() for text in files.values())
        counts = [f"{own[place]:.0f} / {other[place]:.0f}" for place in (0, 1)]
        yield kind, len(files), known, *counts, f"{own[2]:.1f} / {other[2]:.1f}", f"{other[2] / own[2]:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=4, help="of screenshots; the other kinds grow with it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commands", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        (folder := Path(work, "pictures")).mkdir()
        kinds = mixed_folder(options.data, folder, options.count, options.seed)
        print(
            "Each pair is Lookalike / RapidOCR. Other words are misread, or stand in the photos themselves."
        )
        table(
            ["", "files", "known words", "found", "other words", "seconds", "times as fast"], compare(kinds)
        )
        if options.commands:
            index = [sys.executable, "-m", "lookalike", "index", folder, "--index", Path(work, "index")]
            cost(*index, "--method", "cld")
            own, other = cost(*index, "--ocr"), cost(sys.executable, "-c", THEIR_LOOP, *folder.iterdir())
            rows = [("index --ocr", *own), ("RapidOCR's loop", *other)]
            table(["", "seconds", "MB"], [(name, f"{s:.1f}", f"{mb:.0f}") for name, s, mb in rows])


if __name__ == "__main__":
    main()
