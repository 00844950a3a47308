"""Seeded edits of the kinds that people make to copies. Each takes RGB pixels and a NumPy generator."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

_WORDS = ["SAMPLE", "Do not copy", "(c) Studio 2024", "PREVIEW", "Figure 3b", "Summer holiday"]
ORIENTATIONS = {
    "upright": [],
    "turned 90° clockwise": ["ROTATE_270"],
    "turned 180°": ["ROTATE_180"],
    "turned 90° anticlockwise": ["ROTATE_90"],
    "mirrored": ["FLIP_LEFT_RIGHT"],
    "mirrored, turned 90° clockwise": ["FLIP_LEFT_RIGHT", "ROTATE_270"],
    "flipped upside down": ["FLIP_TOP_BOTTOM"],
    "mirrored, turned 90° anticlockwise": ["FLIP_LEFT_RIGHT", "ROTATE_90"],
}
"""A hit's `orientation`, as Pillow's steps. Pillow counts its angles anticlockwise."""


def oriented(pixels, orientation):
    image = Image.fromarray(pixels)
    for step in ORIENTATIONS[orientation]:
        image = image.transpose(Image.Transpose[step])
    return np.asarray(image)


def halved(pixels, rng):
    height, width = pixels.shape[:2]
    size = max(1, width // 2), max(1, height // 2)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS))


def random_box(pixels, rng, area):
    """(x, y, width, height) of a part with the picture's shape and `area` of its area."""
    height, width = pixels.shape[:2]
    wide, high = (max(1, round(side * area**0.5)) for side in (width, height))
    return int(rng.integers(width - wide + 1)), int(rng.integers(height - high + 1)), wide, high


def cropped(pixels, rng):
    """55% of the area, from anywhere in the picture."""
    x, y, width, height = random_box(pixels, rng, 0.55)
    return pixels[y : y + height, x : x + width].copy()


def mirrored(pixels, rng):
    return pixels[:, ::-1].copy()


def turned(pixels, rng):
    """By one, two or three quarters."""
    return np.rot90(pixels, rng.integers(1, 4)).copy()


def brightened(pixels, rng):
    """By 20 to 40%, so that the highlights clip."""
    return np.asarray(ImageEnhance.Brightness(Image.fromarray(pixels)).enhance(rng.uniform(1.2, 1.4)))


def stamped(pixels, rng):
    """A line of white, yellow or red text, 8 to 13% of the shorter side high; half are outlined in black."""
    image = Image.fromarray(pixels)
    font = ImageFont.load_default(max(6, round(min(image.size) * rng.uniform(0.08, 0.13))))
    words, colour = str(rng.choice(_WORDS)), str(rng.choice(["white", "yellow", "red"]))
    _, _, right, bottom = font.getbbox(words)
    corner = rng.random(2) * np.maximum(np.subtract(image.size, (right, bottom)), 0)
    outline = int(rng.integers(2))
    ImageDraw.Draw(image).text(
        corner.tolist(), words, colour, font, stroke_width=outline, stroke_fill="black"
    )
    return np.asarray(image)


def framed(pixels, rng):
    """A white, black or coloured border, 5 to 12% of the shorter side wide."""
    border = max(1, round(min(pixels.shape[:2]) * rng.uniform(0.05, 0.12)))
    colour = ["white", "black", tuple(rng.integers(0, 256, 3).tolist())][rng.integers(3)]
    return np.asarray(ImageOps.expand(Image.fromarray(pixels), border, colour))


def resaved(pixels, rng):
    """As a JPEG of quality 30 to 60."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(rng.integers(30, 61)))
    return np.asarray(Image.open(file))


EDITS = {
    "halved": halved,
    "cropped": cropped,
    "mirrored": mirrored,
    "turned": turned,
    "brightened": brightened,
    "stamped": stamped,
    "framed": framed,
    "re-saved": resaved,
}
