"""Pictures that look alike and are not copies: how many are grouped, and how many are called spare.

python benchmarks/duplicates_cases.py FOLDER [--sets 6] [--seed 0]

Each maker takes a generator and an RGB photograph, and gives a set. Every set is saved in each of the `SAVINGS`
and indexed by itself. No file has a capture time.
"""

import argparse
import io
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import lookalike

_WORDS = ["the", "of", "order", "total", "paid", "due", "river", "account", "north", "meeting", "green"]


def words(rng, count):
    return " ".join(rng.choice(_WORDS, count))


def write(image, corner, text, size, colour="black", **options):
    ImageDraw.Draw(image).text(corner, text, colour, ImageFont.load_default(size), **options)
    return image


def two_digits(rng):
    """Digits that share most of their strokes."""
    return str(rng.choice(["38", "56", "08", "68", "17", "89"]))


def pages(rng, photo, width=2480):
    """A page of 9 to 11 point text, at 300 dpi by default, with one digit changed."""
    page, size = Image.new("RGB", (width, round(width * 1.414)), "white"), width * rng.uniform(0.015, 0.019)
    lines = int(rng.integers(5, 42))
    for line in range(lines):
        write(page, (width / 10, width / 10 + 1.5 * size * line), words(rng, 14), size)
    corner = width * rng.uniform(0.1, 0.7), width / 10 + 1.5 * size * lines
    return [write(page.copy(), corner, f"Total 1,2{digit}4.00", size) for digit in two_digits(rng)]


def forms(rng, photo, width=1240):
    """A blank on white or tinted paper, and the same with one tick, with one entry, and with many entries."""
    paper = [(255, 255, 255), (246, 241, 226)][rng.integers(2)]
    blank, unit = Image.new("RGB", (width, round(width * 1.414)), paper), width / 60
    rows = [unit * (8 + 4 * row) for row in range(int(rng.integers(6, 18)))]
    write(blank, (4 * unit, 3 * unit), words(rng, 3).upper(), 2 * unit)
    for top in rows:
        write(blank, (4 * unit, top), words(rng, 2), unit)
        for left, right in (18, 48), (52, 53.5):
            ImageDraw.Draw(blank).rectangle((left * unit, top, right * unit, top + 1.5 * unit), None, "black")
    ticked, full, top = blank.copy(), blank.copy(), rng.choice(rows)
    tick = np.array([52.3, 0.7, 52.7, 1.2, 53.3, 0.3]) * unit + [0, top] * 3
    ImageDraw.Draw(ticked).line(tick.tolist(), "black", 2)
    for top in rows:
        write(full, (19 * unit, top + 0.2 * unit), words(rng, 4), unit, "navy")
    entry = write(blank.copy(), (19 * unit, rows[1] + 0.2 * unit), str(rng.integers(99)), 0.9 * unit, "navy")
    return [blank, ticked, entry, full]


def screenshots(rng, photo, size=(1440, 900)):
    """A window on a photographic desktop: as it was, a minute later, and with one more line."""
    screen = Image.fromarray(photo).resize(size, Image.Resampling.BICUBIC)
    ground, ink = [("white", "#333"), ("#202124", "#9aa0a6")][rng.integers(2)]
    left, top, lines = *rng.integers(40, 200, 2).tolist(), int(rng.integers(4, 16))
    ImageDraw.Draw(screen).rectangle((left, top, size[0] - left, size[1] - top), ground, "grey")
    ImageDraw.Draw(screen).rectangle((0, 0, size[0], 24), ground)
    for line in range(lines):
        write(screen, (left + 20, top + 20 + 22 * line), words(rng, 7), 14, ink)
    shots = [write(screen.copy(), (size[0] - 60, 5), f"10:4{digit}", 13, ink) for digit in two_digits(rng)]
    return [*shots, write(shots[0].copy(), (left + 20, top + 20 + 22 * lines), words(rng, 6), 14, ink)]


def chats(rng, photo, size=(720, 1560)):
    """A conversation, in half of the cases with a photo in it, as it grows and then scrolls."""
    roll, top, shots = Image.new("RGB", (size[0], 2 * size[1]), "#ece5dd"), 20, []
    if rng.integers(2):
        roll.paste(Image.fromarray(photo).resize((520, 560)), (20, top))
        top += 590
    while top < size[1] + 100:
        left = int(rng.choice([20, 220]))
        ImageDraw.Draw(roll).rounded_rectangle((left, top, left + 470, top + 70), 16, "white")
        write(roll, (left + 20, top + 18), words(rng, int(rng.integers(1, 5))), 28)
        top += 100
        shot = roll.crop((0, max(0, top - size[1] + 150) - 150, size[0], max(top, size[1] - 150)))
        ImageDraw.Draw(shot).rectangle((0, 0, size[0], 150), "#075e54")
        shots.append(write(shot, (30, 60), "Book club", 40, "white"))
    return shots[-7:]


def _captioned(photo, text, down):
    image = Image.fromarray(photo)
    corner, size = (image.width / 2, image.height * down), min(image.size) / 11
    return write(image, corner, text, size, "white", anchor="mm", stroke_width=1, stroke_fill="black")


def captions(rng, photo):
    """A template and three captions on it."""
    texts = [words(rng, count).upper() for count in (1, 2, 3)]
    return [Image.fromarray(photo), *(_captioned(photo, text, rng.choice([0.1, 0.9])) for text in texts)]


def two_captions(rng, photo):
    """Without the template: a short and a long caption, or two that differ in a digit."""
    texts = [["NO", words(rng, 4).upper()], [f"DAY 1{digit}" for digit in two_digits(rng)]][rng.integers(2)]
    return [_captioned(photo, text, 0.9) for text in texts]


def wallpapers(rng, photo, size=(1280, 720)):
    """A plain or graded ground, bare and with small motifs."""
    ends = rng.integers(0, 256, (int(rng.integers(1, 3)), 1, 3)).astype(np.uint8)
    ground = Image.fromarray(ends).resize(size, Image.Resampling.BILINEAR)
    centre, ink = (size[0] / 2, size[1] / 2), "white" if ends.mean() < 150 else "black"
    motifs = ("+", "*", "o", "focus")
    return [ground, *(write(ground.copy(), centre, motif, 30, ink, anchor="mm") for motif in motifs)]


def _exposure(rng, scene, noise):
    return Image.fromarray((scene + rng.normal(0, noise, scene.shape)).round().clip(0, 255).astype(np.uint8))


def tripod(rng, photo):
    """Frames that differ in the sensor's noise alone; the first is also out of focus."""
    noise, scene = rng.uniform(2, 5), photo.astype(np.float32)
    blurred = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.8, 2.5))
    return [_exposure(rng, each, noise) for each in (blurred, scene, scene, scene)]


def burst(rng, photo):
    """Frames from a hand that moves by about a pixel between them."""
    step = rng.uniform(0.5, 1.5) * np.exp(2j * np.pi * rng.random())
    moves = [np.array([[1, 0, (step * n).real], [0, 1, (step * n).imag]]) for n in range(4)]
    frames = [cv2.warpAffine(photo, move, photo.shape[1::-1], flags=cv2.INTER_CUBIC) for move in moves]
    return [_exposure(rng, frame[6:-6, 6:-6], 1) for frame in frames]


def encoded(image, ending, **options):
    file = io.BytesIO()
    image.save(file, Image.registered_extensions()[ending], **options)
    return file.getvalue()


LOOKALIKES = [pages, forms, screenshots, chats, captions, two_captions, wallpapers, tripod, burst]
SAVINGS = {
    "PNG": (".png", {"compress_level": 1}),
    "JPEG 92": (".jpg", {"quality": 92}),
    "JPEG 60": (".jpg", {"quality": 60}),
}


def copies_among(images, ending, options):
    with tempfile.TemporaryDirectory() as scratch, lookalike.Index(Path(scratch, "index")) as index:
        (folder := Path(scratch, "images")).mkdir()
        for number, image in enumerate(images):
            (folder / f"{number}{ending}").write_bytes(encoded(image, ending, **options))
        index.add(folder, "cld", workers=1)
        return [copy for group in index.duplicates() for copy in group.copies[1:]]


def main():
    from common import pictures_in, table

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", type=int, default=6)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, photos = np.random.default_rng(options.seed), pictures_in(options.folder)

    def row(make):
        sets = [make(rng, lookalike.read_image(path)) for path in rng.choice(photos, options.sets)]
        found = [
            [copy for each in sets for copy in copies_among(each, *saving)] for saving in SAVINGS.values()
        ]
        cells = [f"{len(copies)} / {sum(copy.spare for copy in copies)}" for copies in found]
        return make.__name__.replace("_", " "), sum(map(len, sets)), *cells

    print("Files grouped with another / called spare")
    table(["kind", "files", *SAVINGS], map(row, LOOKALIKES))


if __name__ == "__main__":
    main()
