"""Faults to plant in pictures, each at a strength from 0, which is just plain to see, to 1."""

import cv2
import numpy as np
from PIL import Image

import lookalike


def noisy(pixels, sigma, rng):
    return pixels + rng.normal(0, sigma, (*pixels.shape[:2], 1))


def blurry(pixels, strength, rng):
    """Gaussian, defocus, shake or enlargement, with a sensor's noise on a third."""
    sigma, way = max(pixels.shape) * (0.005 + 0.015 * strength), rng.integers(4)
    if way == 0:
        soft = cv2.GaussianBlur(pixels, (0, 0), sigma)
    elif way == 1:
        small = cv2.resize(
            pixels, None, fx=0.35 / max(sigma, 1), fy=0.35 / max(sigma, 1), interpolation=cv2.INTER_AREA
        )
        soft = cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    else:
        reach, angle = max(2, round((2 if way == 2 else 3) * sigma)), rng.uniform(0, np.pi)
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        spread = np.hypot(x, y) <= reach
        if way == 3:
            spread = spread * (1 - np.abs(x * np.sin(angle) - y * np.cos(angle))).clip(0)
        soft = cv2.filter2D(pixels, -1, spread / spread.sum())
    return noisy(soft, rng.choice([0, 0, 2]), rng)


def dark(pixels, strength, rng):
    return noisy(pixels * (0.3 - 0.25 * strength), rng.choice([0, 0, 2]), rng)


def overexposed(pixels, strength, rng):
    """Washed out, or burnt out."""
    if rng.random() < 0.5:
        return 255 - (255 - pixels) * (0.3 - 0.25 * strength)
    return pixels * (2 + 3 * strength) + 130 + 70 * strength


def blank(pixels, strength, rng):
    """Black, white or any colour; the weaker ones with noise, shading or a speck."""
    plain = (
        np.zeros_like(pixels) + [0, 255, rng.integers(0, 256, 3), rng.integers(0, 256, 3)][rng.integers(4)]
    )
    weakness, way, (height, width) = 1 - strength, rng.integers(4), pixels.shape[:2]
    if way == 1:
        plain = noisy(plain, 4 * weakness, rng)
    elif way == 2:
        plain += np.linspace(-15, 15, width)[:, None] * weakness
    elif way == 3:
        speck = np.s_[height // 2 :, width // 3 :]
        side = 1 + int(0.05 * weakness * min(height, width))
        plain[speck][:side, :side] = pixels[speck][:side, :side]
    return plain


def odd_sized(pixels, strength, rng):
    """A thumbnail, an enlargement, or squeezed into a strip."""
    factor, way = 3 + 5 * strength, rng.integers(4)
    across, down = [(1 / factor,) * 2, (1 / factor,) * 2, (3 + strength,) * 2, (1, 1)][way]
    height, width = pixels.shape[:2]
    if way == 3:
        side, ratio = (height * width) ** 0.5, (factor + 1) ** 0.5
        across, down = (side * ratio / width, side / ratio / height)
    size = max(4, round(width * across)), max(4, round(height * down))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if across < 1 else cv2.INTER_CUBIC)


FAULTS = {fault.__name__: fault for fault in (blurry, dark, overexposed, blank, odd_sized)}


def plant(paths, folder, share, seed):
    """Copy the pictures into a folder, giving `share` of them each fault. Returns {path: fault}."""
    rng, planted = np.random.default_rng(seed), {}
    each = round(share * len(paths))
    kinds = rng.permutation([*list(FAULTS) * each, *[""] * (len(paths) - each * len(FAULTS))]).tolist()
    for path, kind in zip(paths, kinds, strict=True):
        target = folder / path.parent.name / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        if kind:
            pixels = FAULTS[kind](lookalike.read_image(path).astype(np.float32), rng.random(), rng)
            picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
            picture.save(target, quality=int(rng.integers(75, 96)))
            planted[str(target)] = kind
        else:
            target.write_bytes(path.read_bytes())
    return planted
