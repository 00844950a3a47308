"""Pictures and data that tests share."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real images in ../shared are absent")


def scene(seed, width=96, height=64, kind=None):
    """A seeded picture of shapes on a smooth ground. Pictures of one `kind` share their palette."""
    rng = np.random.default_rng(seed)
    palette = (rng if kind is None else np.random.default_rng(10_000 + kind)).integers(0, 256, (4, 3))
    ground = palette[rng.integers(0, 2, (3, 4))].astype(np.uint8)
    pixels = cv2.resize(ground, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(14):
        x, y, reach = (int(rng.integers(0, top)) for top in (width, height, max(2, width // 8)))
        colour = (palette[rng.integers(0, 4)] + rng.integers(-20, 21, 3)).clip(0, 255).tolist()
        if rng.random() < 0.5:
            cv2.circle(pixels, (x, y), reach + 2, colour, -1)
        else:
            cv2.rectangle(pixels, (x, y), (x + reach + 2, y + reach // 2 + 2), colour, -1)
    return pixels


def lettered(*lines, points=28, size=(400, 140), at=(20, 20)):
    """Dark words on white, and the (left, top, right, bottom) of each word's ink."""
    from matplotlib import get_data_path

    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), points)
    picture, boxes = Image.new("RGB", size, "white"), {}
    draw = ImageDraw.Draw(picture)
    for number, line in enumerate(lines):
        x, y = at[0], at[1] + 2 * points * number
        for word in line.split():
            draw.text((x, y), word, "#222", font)
            boxes[word] = draw.textbbox((x, y), word, font)
            x += round(font.getlength(f"{word} "))
    return np.asarray(picture), boxes


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def save_frames(path, frames):
    """Pages or an animation, as the name's ending says."""
    first, *others = map(Image.fromarray, frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, save_all=True, append_images=others, lossless=True)
    return path


def labelled_folder(folder, classes=3, each=6):
    """`folder/kind0/00.png` and so on; returns the paths."""
    return [
        save(folder / f"kind{kind}" / f"{number:02}.png", scene(100 * kind + number, kind=kind))
        for kind in range(classes)
        for number in range(each)
    ]


def burst(folder):
    """Three shots within a second, of which `frame1.jpg` is the sharpest."""
    rng = np.random.default_rng(0)
    grain = cv2.GaussianBlur(rng.normal(0, 60, (200, 280)), (0, 0), 1.5)
    view = 0.7 * scene(1, 280, 200) + 35 + grain[..., None]
    for number, blur in enumerate([2.5, 0.1, 1.2]):
        frame = cv2.GaussianBlur(view, (0, 0), blur)[3 * number :, 5 * number :][:160, :240]
        tags = Image.Exif()
        tags.get_ifd(ExifTags.IFD.Exif).update(
            {
                ExifTags.Base.DateTimeOriginal: "2024:06:01 12:00:00",
                ExifTags.Base.SubsecTimeOriginal: str(number),
            }
        )
        noisy = (frame + rng.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8)
        save(folder / f"frame{number}.jpg", noisy, exif=tags, quality=90)
    return folder


def run(*arguments, status=0, **options):
    """Run the command line as a user would, and check how it ended."""
    command = [sys.executable, "-m", "lookalike", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)
