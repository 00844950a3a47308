"""Make a small labelled collection to try Lookalike on, with no download.

    python scripts/sample_collection.py OUT

writes OUT/images/SUBJECT/*.jpg, OUT/captions.csv and OUT/query.jpg. Every picture is a crop or edit of a
photograph inside the scikit-image wheel that its documentation gives as CC0 or in the public domain.
"""

import argparse
import csv
import math
import random
import shutil
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageEnhance, ImageOps
from skimage import data


class Subject(NamedTuple):
    source: str
    kind: str
    caption: str
    credit: str
    centre: tuple[float, float] = (0.5, 0.5)
    """What crops gather around, as shares of the width and height."""
    tones: tuple[str, str, str] | None = None
    """For a grey photograph: the colours of its shadows, middle tones and highlights."""


SUBJECTS = {
    "astronaut": Subject(
        "astronaut", "people", "Astronaut in an orange flight suit", "NASA, public domain", (0.45, 0.1)
    ),
    "bricks": Subject(
        "brick", "texture", "Brick paving", "CC0Textures, CC0", tones=("#35120c", "#c4683f", "#fff0da")
    ),
    "cat": Subject("chelsea", "animal", "Tabby cat with green eyes", "Stefan van der Walt, CC0"),
    "coffee": Subject("coffee", "food", "Cup of espresso on a red saucer", "Rachel Michetti, CC0"),
    "galaxies": Subject("hubble_deep_field", "space", "Galaxies in the deep sky", "NASA, public domain"),
    "grass": Subject("grass", "texture", "Lawn grass", "CC0", tones=("#0b1f08", "#5a9238", "#f0f8c8")),
    "gravel": Subject(
        "gravel", "texture", "Gravel path", "CC0Textures, CC0", tones=("#14171d", "#85888c", "#fffaf0")
    ),
    "photographer": Subject(
        "camera", "people", "Photographer with a tripod", "Lav Varshney, CC0", (0.48, 0.33)
    ),
    "retina": Subject("retina", "medical", "Retina of a healthy eye", "Mikael Häggström, CC0", (0.35, 0.5)),
    "rocket": Subject("rocket", "space", "Rocket on its launch pad", "SpaceX, public domain", (0.5, 0.6)),
}
LOOKS = {
    "natural": lambda picture: picture,
    "warm": lambda picture: tinted(picture, 1.08, 1.02, 0.86),
    "vivid": lambda picture: ImageEnhance.Color(ImageEnhance.Contrast(picture).enhance(1.1)).enhance(1.3),
    "cool": lambda picture: tinted(picture, 0.92, 1.0, 1.12),
    "bright": lambda picture: ImageEnhance.Brightness(picture).enhance(1.18),
    "faded": lambda picture: ImageEnhance.Color(picture).enhance(0.6),
}
SHAPES = (3 / 2, 1, 4 / 3, 3 / 4, 3 / 2, 16 / 9, 4 / 3)
EACH = 13
HEIGHT = 400


def tinted(picture, *gains):
    return picture.point([min(255, round(level * gain)) for gain in gains for level in range(256)])


def photograph(subject):
    picture = Image.fromarray(getattr(data, subject.source)())
    if subject.tones:
        dark, middle, light = subject.tones
        return ImageOps.colorize(picture, dark, light, middle)
    return picture.convert("RGB")


def framed(picture, centre, shape, zoom, chance):
    """A tilted crop near `centre`, of `zoom` times the largest size that fits."""
    tilt = chance.uniform(-12, 12) * (1 - zoom)
    sine, cosine = abs(math.sin(math.radians(tilt))), math.cos(math.radians(tilt))
    spans = shape * cosine + sine, shape * sine + cosine
    height = zoom * min(side / span for side, span in zip(picture.size, spans, strict=True))
    x, y = (
        min(max(side * (share + chance.uniform(-0.2, 0.2)), height * span / 2), side - height * span / 2)
        for side, share, span in zip(picture.size, centre, spans, strict=True)
    )
    box = x - height * shape / 2, y - height / 2, x + height * shape / 2, y + height / 2
    level = picture.rotate(tilt, Image.Resampling.BICUBIC, center=(x, y))
    return level.resize((round(HEIGHT * shape), HEIGHT), Image.Resampling.LANCZOS, box)


def write_subject(folder, name, subject):
    """Writes its pictures, and yields a row of the table for each."""
    chance, whole = random.Random(name), photograph(subject)
    (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(1, EACH + 1):
        zoom, look = chance.uniform(0.45, 0.97), list(LOOKS)[number % len(LOOKS)]
        picture = LOOKS[look](framed(whole, subject.centre, chance.choice(SHAPES), zoom, chance))
        if number % 4 == 0:
            picture = ImageOps.mirror(picture)
        file = f"{name}/{name}-{number:02}.jpg"
        picture.save(folder / file, quality=88)
        yield {
            "file": file,
            "caption": f"{subject.caption}, {'close-up' if zoom < 0.65 else 'wide view'}",
            "kind": subject.kind,
            "look": look,
            "series": name,
            "credit": subject.credit,
        }


def write_copies(folder):
    """The kinds of copy that pile up in a real collection."""
    shutil.copyfile(folder / "cat/cat-01.jpg", folder / "cat/cat-01 copy.jpg")
    with Image.open(folder / "coffee/coffee-02.jpg") as picture:
        picture.reduce(2).save(folder / "coffee/coffee-02 small.jpg", quality=70)
    with Image.open(folder / "rocket/rocket-03.jpg") as picture:
        ImageOps.expand(picture, 24, "white").save(folder / "rocket/rocket-03 framed.jpg", quality=88)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, metavar="OUT")
    out = parser.parse_args().out
    rows = [row for name, each in SUBJECTS.items() for row in write_subject(out / "images", name, each)]
    write_copies(out / "images")
    with open(out / "captions.csv", "w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
    photograph(SUBJECTS["coffee"]).save(out / "query.jpg", quality=92)
    print(f"Wrote {len(list(out.glob('images/*/*.jpg')))} pictures, captions.csv and query.jpg to {out}")


if __name__ == "__main__":
    main()
