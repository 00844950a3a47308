"""Changes of brightness and colour that hold for the whole picture."""

from typing import NamedTuple

import cv2
import numpy as np

from .alignment import Aligned

_SAMPLES = 20_000


class Toning(NamedTuple):
    lift: float
    """How many grey levels brighter the second picture is."""
    clipped: int
    greyed: int
    """For these two: 1 if the second has lost its highlights or colour, −1 if the first has, or 0."""


def tone_shift(pair: Aligned) -> float:
    """By how many levels the shadows, mid-tones, highlights or colours have moved, at most."""
    step = max(1, round((pair.valid.size / 800) ** 0.5))
    grid = np.s_[4::step, 4::step]
    inside = pair.valid[grid] > 0
    means = (cv2.cvtColor(cv2.blur(each, (8, 8))[grid], cv2.COLOR_RGB2YCrCb)[inside] for each in pair[:2])
    one, other = (each.astype(np.int16) for each in means)
    if len(one) < 4:
        return 0.0
    shifts = np.take_along_axis(other - one, np.argsort(one + other, axis=0, kind="stable"), axis=0)
    quarters = np.sort(shifts[: len(shifts) // 4 * 4].reshape(4, -1, 3), axis=1)
    # The middle half's mean ignores a stamp. Codecs round colour more coarsely than grey.
    fourth = quarters.shape[1] // 4
    return float(np.abs(quarters[:, fourth : quarters.shape[1] - fourth].mean(axis=1) * [1, 0.5, 0.5]).max())


def equalised(pair: Aligned) -> tuple[Aligned, Toning] | None:
    """The pair in the tones of one of them. None for the same thing in another colour."""
    step = max(1, round((pair.valid.size / _SAMPLES) ** 0.5))
    one, other, valid = (np.ascontiguousarray(each[::step, ::step]) for each in pair)
    hues = [
        (each - each.mean(axis=2, keepdims=True, dtype=np.float32)).ravel()
        for each in (one[::2, ::2], other[::2, ::2])
    ]
    greyed = int(np.abs(hues[1]).max() <= 2) - int(np.abs(hues[0]).max() <= 2)
    if greyed:
        pair = Aligned(_grey(pair.first), _grey(pair.second), pair.valid)
        one, other = _grey(one), _grey(other)
    elif hues[0] @ hues[1] < 0.5 * np.linalg.norm(hues[0]) * np.linalg.norm(hues[1]) - len(hues[0]):
        return None
    planes = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(np.int16) for each in (one, other)]
    telling = (valid > 0) & (np.maximum(*planes) > 16) & (np.minimum(*planes) < 240)
    lift = float(np.median((planes[1] - planes[0])[telling])) if telling.any() else 0.0
    darker, brighter = (one, other) if lift > 0 else (other, one)
    highlights = darker[(brighter >= 253) & (valid > 0)[..., None]]
    lost = len(highlights) > valid.size / 500 and np.ptp(np.percentile(highlights, (10, 90))) > 12
    # A curve that clips cannot be undone, so it is the darker picture that is mapped.
    curves = _curves(darker, brighter, valid)
    if lift > 0:
        pair = pair._replace(first=cv2.LUT(pair.first, curves))
    else:
        pair = pair._replace(second=cv2.LUT(pair.second, curves))
    return pair, Toning(lift, int(np.sign(lift)) if lost else 0, greyed)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _curves(source: np.ndarray, target: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The rising curves, one a channel, that take each level of the source to the target's median there."""
    curves = np.empty((256, 1, 3), np.uint8)
    for channel in range(3):
        counts = cv2.calcHist([source, target], [channel, channel + 3], valid, [32, 256], [0, 256, 0, 256])
        levels = cv2.calcHist([source], [channel], valid, [256], [0, 256]).reshape(32, 8)
        totals = counts.sum(axis=1)
        used = totals >= min(totals.max(), 8)
        inputs, outputs = (
            (np.cumsum(each[used], axis=1) < totals[used, None] / 2).sum(axis=1) for each in (levels, counts)
        )
        inputs, steps = inputs + 8 * np.flatnonzero(used), np.arange(256)
        curves[:, 0, channel] = np.rint(steps + np.interp(steps, inputs, outputs - inputs)).clip(0, 255)
    return np.maximum.accumulate(curves)
