"""Whether the places where two pictures differ are a stamp: ink added to one of them.

On a form, a screen or a bare ground, what is added is the content. So is writing that replaces other writing.
"""

import cv2
import numpy as np

from ...images import shrink
from .alignment import Aligned

_SIDE, _READING_SIDE = 512, 1280
_MAX_AREA, _MIN_LENGTH = 0.25, 0.08
"""A stamp's greatest share of the picture, and its least length as a share of the shorter side."""
_ONE_SIDED = 0.75
_FLAT, _EDGE = 8, 40
"""Grey levels between the lightest and darkest of nine pixels."""
_BLOCK = np.ones((3, 3), np.uint8)


def stamped_side(pair: Aligned, marks: np.ndarray) -> int:
    """1 if the marked tiles are a stamp on the second picture, −1 if on the first, and 0 if they are none."""
    one, other, valid = (shrink(each, _SIDE) for each in pair)
    area = cv2.dilate(marks.view(np.uint8) * 255, _BLOCK)
    area = (cv2.resize(area, valid.shape[::-1], interpolation=cv2.INTER_AREA) > 0) & (valid == 255)
    if not area.any() or marks.mean() > _MAX_AREA * valid.mean() / 255:
        return 0
    change = cv2.cvtColor(cv2.absdiff(one, other), cv2.COLOR_RGB2GRAY) * area
    ink = change >= max(1, 0.4 * change.max())
    if max(cv2.boundingRect(ink.view(np.uint8))[2:]) < _MIN_LENGTH * min(ink.shape):
        return 0
    if not (side := _inked_side(one, other, area)):
        return 0
    base, stamped = (one, other)[::side]
    if _has_the_ink(base, stamped, ink, change >= 0.6 * change.max()) or _is_content(
        pair[:2][::side][0], base, ink
    ):
        return 0
    return side


def _inked_side(one: np.ndarray, other: np.ndarray, area: np.ndarray) -> int:
    """A stamp adds edges, or one colour, to one picture. What moved, or other writing, adds to both."""
    x, y, width, height = cv2.boundingRect(area.view(np.uint8))
    one, other, area = (each[y : y + height, x : x + width] for each in (one, other, area))
    gains = (_edges(other) - _edges(one))[area]
    shifts = other[area].astype(np.float32) - one[area]
    if not any(_one_sided(each) for each in (gains, shifts * np.abs(shifts))):
        return 0
    # Two captions in different places may differ greatly in size, so each place has its own say.
    places = cv2.connectedComponents(area.astype(np.uint8))[1][area]
    votes = np.bincount(places, gains) * np.sign(gains.sum())
    return 0 if votes.min() < -0.03 * votes.max() else int(np.sign(gains.sum()))


def _one_sided(values: np.ndarray) -> bool:
    return bool(np.abs(values.sum(axis=0)).sum() > _ONE_SIDED * np.abs(values).sum())


def _edges(pixels: np.ndarray) -> np.ndarray:
    fine = cv2.subtract(pixels, cv2.blur(pixels, (5, 5)), dtype=cv2.CV_32F)
    return cv2.blur(cv2.transform(fine * fine, np.ones((1, 3), np.float32)), (3, 3))


def _has_the_ink(base: np.ndarray, stamped: np.ndarray, ink: np.ndarray, boldest: np.ndarray) -> bool:
    """Whether the supposedly clean picture has writing of its own in the same ink, on the same line."""
    _, top, _, height = cv2.boundingRect(ink.view(np.uint8))
    line = np.s_[top : top + height]
    colours = stamped[boldest].astype(np.float32)
    light = colours.sum(axis=1) > base[boldest].sum(axis=1)
    for lighter in (True, False):  # an outlined letter has two inks
        if np.mean(light == lighter) < 0.15:
            continue
        colour = np.median(colours[light == lighter], axis=0)
        old, new = _strokes(base, colour, lighter), _strokes(stamped[line], colour, lighter)
        here, elsewhere = np.count_nonzero(old[line]), np.count_nonzero(old) - np.count_nonzero(old[line])
        crowding, inked = here / height / ((elsewhere + 1) / max(1, len(old) - height)), np.count_nonzero(new)
        # Other writing loses many of its strokes; a scene loses few.
        gone = np.count_nonzero(old[line] & ~new & boldest[line])
        if gone > 0.015 * inked + 8 and (gone > 0.22 * here or crowding > 2.5):
            return True
        if here > 0.05 * inked + 10 and crowding > 10:
            return True
    return False


def _strokes(pixels: np.ndarray, colour: np.ndarray, lighter: bool) -> np.ndarray:
    plane, hat = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.MORPH_TOPHAT if lighter else cv2.MORPH_BLACKHAT
    thin = cv2.morphologyEx(plane, hat, np.ones((9, 9), np.uint8)) > _EDGE
    return thin & (cv2.inRange(pixels, colour - 24, colour + 24) > 0)


def _is_content(whole: np.ndarray, base: np.ndarray, ink: np.ndarray) -> bool:
    """Whether the ink was put on a page of writing, or in a free space of a bare ground, a drawing or a screen."""
    plane = cv2.cvtColor(base, cv2.COLOR_RGB2GRAY)
    relief = cv2.morphologyEx(cv2.blur(plane, (3, 3)), cv2.MORPH_GRADIENT, _BLOCK)
    in_a_space = np.mean(relief[ink] <= 3) > 0.7
    writing = _writing(cv2.cvtColor(shrink(whole, _READING_SIDE), cv2.COLOR_RGB2GRAY))
    if not in_a_space:
        return writing > 1.25
    shaded = (relief > 3) & (cv2.dilate(relief, np.ones((9, 9), np.uint8)) < 30)
    small_print = min(cv2.boundingRect(ink.view(np.uint8))[2:]) < 0.04 * min(ink.shape)
    return bool(
        np.mean(relief > 3) < 0.06 or shaded.mean() < 0.003 or writing > (0.1 if small_print else 0.6)
    )


def _writing(plane: np.ndarray) -> float:
    """The length, in widths of the picture, of all low runs of edges that have flat ground above and below."""
    relief = cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, _BLOCK)
    runs = cv2.morphologyEx((relief > _EDGE).view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))
    x, y, width, height, _ = cv2.connectedComponentsWithStats(runs)[2][1:].T
    rough = cv2.integral((relief > 2 * _FLAT).view(np.uint8))

    def roughness(row: np.ndarray) -> np.ndarray:
        row = row.clip(0, len(plane) - 1)
        return (rough[row + 1, x + width] - rough[row + 1, x] - rough[row, x + width] + rough[row, x]) / width

    lines = (height >= 6) & (height <= 0.06 * max(plane.shape)) & (width >= 1.5 * height)
    lines &= np.maximum(roughness(y - 2), roughness(y + height + 1)) < 0.2
    return float(width[lines].sum() / min(plane.shape))
