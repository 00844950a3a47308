"""Whether one picture is an edited copy of another, judged on their aligned pixels.

A copy is the other picture moved, under one tone curve, with the noise of a codec and perhaps a stamp.
Whatever else differs was in front of the camera.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..images import Decoded

_TILE = 12
_NOISE, _SLACK = 2.0, 0.1
"""The typical tile may differ by this many grey levels, plus this share of its contrast."""
_ZOOMED_NOISE = 0.6
"""A part at another scale is also what a closer shot looks like, so it has to fit better."""
_BLEMISH, _BLEMISH_SLACK, _TINT, _FLAT_TINT = 4.5, 0.25, 20, 8
"""A tile that differs by more, in grey or in its mean colour, holds something else."""
_MIN_DETAIL = 3.0
"""With less contrast than this, a tone curve would turn any picture into any other."""
_MIN_PART = 0.1
"""The least share of a picture that a crop keeps."""
_MAX_STAMP, _BESIDE_STAMP, _ONE_SIDED = 0.3, 0.65, 0.75
"""A stamp's greatest share of the detail, and the share of the usual noise that is allowed beside it."""
_INK = 12
"""Fainter differences on one side are sharp edges that resampling has softened."""
_LUMA = np.array([[0.299, 0.587, 0.114]], np.float32)


@dataclass(frozen=True)
class Edit:
    """What was done to the first picture to get the second."""

    kinds: tuple[str, ...]
    improves: bool
    """Whether the second is the better copy, as the first has a frame or stamp, or lost highlights or colour."""


def judge(first: Decoded, second: Decoded, transform: np.ndarray) -> Edit | None:
    """`transform` (3 × 3) takes a point of the first, in pixels from its corner, to the second."""
    inside = _footprint(second, first, np.linalg.inv(transform))
    outside = _footprint(first, second, transform)
    covers = inside.mean(), outside.mean()
    # A crop or a frame leaves one picture inside the other, to within a pixel. A camera that moved does not.
    contained = any(each.mean() >= 1 - 1.2 / max(16, min(each.shape)) for each in (inside, outside))
    if not contained or min(covers) < _MIN_PART:
        return None
    one, other, valid = _aligned(first.pixels, second.pixels, transform)
    if not valid.any():
        return None
    framed = _is_frame(first.pixels, inside), _is_frame(second.pixels, outside)
    zoom = _zoom(transform) * _reduction(second) / _reduction(first)
    if _separate_shots(first, second):
        change = _Change() if cv2.norm(one, other, cv2.NORM_INF, valid) <= 1 else None
    else:
        closer = abs(zoom - 1) > 0.015 and min(covers) < 0.97 and not any(framed)
        change = _compare(one, other, valid, _ZOOMED_NOISE if closer else _NOISE)
    if change is None:
        return None
    mirrored = np.linalg.det(transform) < 0
    # A mirror image keeps "down" where it is, so the turn is read from that direction.
    turn = abs(math.degrees(math.atan2(transform[0, 1], transform[1, 1])))
    kinds = {
        "resized": abs(zoom - 1) > 0.015,
        "cropped": covers[0] < 0.97 and not framed[0],
        "mirrored": mirrored,
        "turned": turn > 0.5 and not (mirrored and turn > 179.5),
        "brightened": change.lift > 3,
        "darkened": change.lift < -3,
        "framed": framed[1],
        "extended": covers[1] < 0.97 and not framed[1],
        "stamped": change.stamp > 0,
        "black-and-white": change.colour < 0,
        "coloured": change.colour > 0,
        "unframed": framed[0],
        "unstamped": change.stamp < 0,
    }
    flaws = framed[1] - framed[0], change.stamp, change.clipping, -change.colour
    improves = min(flaws) < 0 and max(flaws) <= 0 and zoom >= 0.985 and not kinds["cropped"]
    return Edit(tuple(name for name, done in kinds.items() if done) or ("re-saved",), improves)


def _separate_shots(first: Decoded, second: Decoded) -> bool:
    """Whether the files say that they were taken at different moments, or are slices of one series."""
    dates = sorted((str(each.metadata.get("date", "")) for each in (first, second)), key=len)
    series = first.metadata.get("series")
    one_series = series is not None and series == second.metadata.get("series")
    return one_series or not dates[1].startswith(dates[0])


def _zoom(transform: np.ndarray) -> float:
    return math.sqrt(abs(np.linalg.det(transform)))


def _reduction(picture: Decoded) -> float:
    full = max(int(picture.metadata[side]) for side in ("width", "height"))
    return full / max(picture.pixels.shape[:2])


def warp(image: np.ndarray, transform: np.ndarray, shape: tuple[int, ...], border: int) -> np.ndarray:
    """OpenCV counts from the first pixel's centre, not from its corner."""
    matrix = transform[:2].copy()
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5
    return cv2.warpAffine(image, matrix, (shape[1], shape[0]), flags=cv2.INTER_LINEAR, borderMode=border)


def _footprint(source: Decoded, target: Decoded, transform: np.ndarray) -> np.ndarray:
    """Which of the target's pixels the source covers."""
    solid = np.full(source.pixels.shape[:2], 255, np.uint8)
    return warp(solid, transform, target.pixels.shape, cv2.BORDER_CONSTANT) > 127


def _is_frame(pixels: np.ndarray, covered: np.ndarray) -> bool:
    """Whether what lies outside `covered` is plain, and equally wide on two opposite sides."""
    x, y, width, height = cv2.boundingRect(covered.view(np.uint8))
    margins = (x, covered.shape[1] - x - width), (y, covered.shape[0] - y - height)
    if not any(min(pair) >= 2 and abs(pair[0] - pair[1]) <= 2 for pair in margins):
        return False
    border = pixels[~covered]
    return bool(np.mean(np.abs(border - np.median(border, axis=0)).max(axis=1) <= 6) > 0.6)


def _aligned(one: np.ndarray, other: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, ...]:
    """Both pictures on the pixels of the coarser, and which of those both cover."""
    if _zoom(transform) < 1:
        other, one, valid = _aligned(other, one, np.linalg.inv(transform) * (1 + 1e-9))
        return one, other, valid
    size = np.maximum(np.rint(np.array(other.shape[1::-1]) / _zoom(transform)), 1).astype(int)
    back = np.linalg.inv(np.diag([*(size / other.shape[1::-1]), 1]) @ transform)
    other = cv2.resize(other, size.tolist(), interpolation=cv2.INTER_AREA)
    valid = warp(np.full(other.shape[:2], 255, np.uint8), back, one.shape, cv2.BORDER_CONSTANT) > 127
    x, y, width, height = cv2.boundingRect(valid.view(np.uint8))
    # The outermost pixels mix with a frame, or with nothing.
    edge = 2 if min(width, height) > 24 else 0
    valid = cv2.erode(valid.view(np.uint8), np.ones((2 * edge + 1,) * 2, np.uint8))
    box = np.s_[y + edge : y + height - edge, x + edge : x + width - edge]
    return one[box], warp(other, back, one.shape, cv2.BORDER_REPLICATE)[box], valid[box]


class _Change(NamedTuple):
    lift: float = 0
    """How many grey levels brighter the second picture is."""
    stamp: int = 0
    clipping: int = 0
    colour: int = 0
    """For these three: 1 if the second has it, −1 if the first has, or 0."""


def _compare(one: np.ndarray, other: np.ndarray, valid: np.ndarray, noise: float) -> _Change | None:
    if (stamp := _stamp(one, other, valid, noise)) is not None:
        return _Change(stamp=stamp)
    planes = _luma(one), _luma(other)
    if min(_contrast(_smooth(plane), valid).max() for plane in planes) < _MIN_DETAIL:
        return None
    if colour := _is_grey(one) - _is_grey(other):
        greys = [cv2.cvtColor(cv2.convertScaleAbs(plane), cv2.COLOR_GRAY2RGB) for plane in planes]
        if _stamp(greys[0], greys[1], valid, noise) == 0:
            return _Change(colour=colour)
    hues = [_chroma(each).ravel() for each in (one, other)]
    if hues[0] @ hues[1] < 0.5 * np.linalg.norm(hues[0]) * np.linalg.norm(hues[1]) - len(hues[0]):
        return None  # The same thing in another colour, which curves would also explain.
    telling = (valid > 0) & (np.maximum(*planes) > 16) & (np.minimum(*planes) < 240)
    lift = float(np.median((planes[1] - planes[0])[telling][::5])) if telling.any() else 0.0
    # A curve that clips cannot be undone, so it is the darker picture that is mapped.
    toned = (_toned(one, other, valid), other) if lift > 0 else (one, _toned(other, one, valid))
    if (stamp := _stamp(*toned, valid, noise)) is None:
        return None
    darker, brighter = (one, other) if lift > 0 else (other, one)
    highlights = darker[(brighter >= 253) & (valid > 0)[..., None]]
    lost = len(highlights) > valid.size / 500 and np.ptp(np.percentile(highlights, (10, 90))) > 12
    return _Change(lift, stamp, int(np.sign(lift)) if lost else 0)


def _stamp(one: np.ndarray, other: np.ndarray, valid: np.ndarray, noise: float) -> int | None:
    """0 if the two differ by noise alone; 1 or −1 if the second or first also has a stamp; else None."""
    planes = [_smooth(_luma(each)) for each in (one, other)]
    contrast = np.maximum(*(_contrast(plane, valid) for plane in planes))
    error = np.sqrt(_tiles(np.square(planes[1] - planes[0]), valid))
    tint = np.abs(_tiles(cv2.subtract(other, one, dtype=cv2.CV_32F), valid)).max(axis=2)
    tinted = tint > (_TINT if contrast.max() >= _MIN_DETAIL else _FLAT_TINT)
    blemish = error / (_BLEMISH + _BLEMISH_SLACK * contrast)
    # Empty ground agrees in any two pictures, so only tiles with some detail are evidence.
    rest = cv2.dilate(((blemish > 1) | tinted).view(np.uint8), np.ones((3, 3), np.uint8)) == 0
    busy = rest & (contrast >= min(_MIN_DETAIL, contrast[rest].max(initial=0) / 2))
    typical = np.median((error / (noise + _SLACK * contrast))[busy]) if busy.any() else np.inf
    # The cleaner the copy, the less it takes to stand out: another sum on the same invoice, say.
    differs = (blemish > min(1, 0.2 + 4 * typical)) | tinted
    if typical > (_BESIDE_STAMP if differs.any() else 1):
        return None
    if not differs.any():
        return 0
    if differs.sum() > _MAX_STAMP * np.count_nonzero(busy | ~rest):
        return None
    # A stamp adds edges, or one colour, to one picture. What moved, or other writing, adds to both.
    area = cv2.resize(differs.view(np.uint8), valid.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    area = (area & valid) > 0
    gains = (_edges(other) - _edges(one))[area]
    shifts = other[area].astype(np.float32) - one[area]
    if not any(_one_sided(each) for each in (gains, shifts * np.abs(shifts))):
        return None
    return int(np.sign(gains.sum())) if error.max() > _INK or tinted.any() else 0


def _one_sided(values: np.ndarray) -> bool:
    return bool(np.abs(values.sum(axis=0)).sum() > _ONE_SIDED * np.abs(values).sum())


def _edges(pixels: np.ndarray) -> np.ndarray:
    fine = cv2.subtract(pixels, cv2.blur(pixels, (5, 5)), dtype=cv2.CV_32F)
    return cv2.blur(np.square(fine).sum(axis=2), (3, 3))


def _chroma(pixels: np.ndarray) -> np.ndarray:
    sample = pixels[::4, ::4]
    return sample - sample.mean(axis=2, keepdims=True)


def _is_grey(pixels: np.ndarray) -> bool:
    return bool(np.abs(_chroma(pixels)).max() <= 2)


def _luma(pixels: np.ndarray) -> np.ndarray:
    return cv2.transform(pixels.astype(np.float32), _LUMA)


def _smooth(plane: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), 1.0)


def _tiles(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The mean of each tile, with zeros in place of what is not valid."""
    grid = [max(1, round(side / _TILE)) for side in valid.shape[::-1]]
    return cv2.resize(cv2.copyTo(values, valid), grid, interpolation=cv2.INTER_AREA)


def _contrast(plane: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return np.sqrt(_tiles(np.square(plane - cv2.blur(plane, (9, 9))), valid))


def _toned(source: np.ndarray, target: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """`source` under the rising curves, one a channel, that take each level to the target's median there."""
    curves = np.empty((256, 1, 3), np.uint8)
    for channel in range(3):
        counts = cv2.calcHist([source, target], [channel, channel + 3], valid, [32, 256], [0, 256, 0, 256])
        levels = cv2.calcHist([source], [channel], valid, [256], [0, 256]).reshape(32, 8)
        totals = counts.sum(axis=1)
        used = totals >= min(totals.max(), max(8, 0.002 * totals.sum()))
        inputs = (np.cumsum(levels[used], axis=1) < totals[used, None] / 2).sum(axis=1) + 8 * np.flatnonzero(
            used
        )
        outputs = (np.cumsum(counts[used], axis=1) < totals[used, None] / 2).sum(axis=1)
        steps = np.arange(256)
        curves[:, 0, channel] = np.rint(steps + np.interp(steps, inputs, outputs - inputs)).clip(0, 255)
    return cv2.LUT(source, np.maximum.accumulate(curves))
