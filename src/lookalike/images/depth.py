"""Samples of any depth to 8 bits, and transparency to white."""

import cv2
import numpy as np

_SAMPLE_SIDE = 256
_BLOCK = 2**18  # values converted at a time, so that no large picture is ever held as floats


def flatten(samples: np.ndarray, white: int | None = None) -> np.ndarray:
    """Grey or RGB, with or without alpha, to uint8 grey or RGB. `white` is the full scale, where known."""
    if samples.ndim == 2 or samples.shape[2] == 3:
        return to_8_bits(samples, white)
    if samples.shape[2] == 1:
        return to_8_bits(samples[..., 0], white)
    colour = samples[..., :3] if samples.shape[2] == 4 else samples[..., 0]
    return on_white(to_8_bits(colour, white), to_8_bits(samples[..., -1], white))


def on_white(colour: np.ndarray, alpha: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    if alpha.min() == 255:
        return colour
    if colour.ndim == 3:
        alpha = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    return cv2.add(colour if premultiplied else cv2.multiply(colour, alpha, scale=1 / 255), ~alpha)


def to_8_bits(samples: np.ndarray, white: int | None = None) -> np.ndarray:
    if samples.dtype == bool:
        return samples * np.uint8(255)
    if samples.dtype == np.uint8 and white in (None, 255):
        return samples
    return stretch(samples, *((0, white) if white else _likely_range(samples)))


def stretch(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255, linearly, clipping the rest. NaN becomes 0."""
    result = np.empty(samples.shape, np.uint8)
    exact = np.result_type(samples.dtype, np.float32)
    rows = max(1, _BLOCK // samples[0].size)
    for top in range(0, len(samples), rows):
        block = np.subtract(samples[top : top + rows], black, dtype=exact)
        block *= 255 / ((white - black) or 1)
        if samples.dtype.kind == "f":
            block[np.isnan(block)] = 0
        result[top : top + rows] = np.rint(block.clip(0, 255, out=block), out=block)
    return result


def sample(samples: np.ndarray) -> np.ndarray:
    """The finite values on a regular grid: enough to judge the range by."""
    down, across = (max(1, side // _SAMPLE_SIDE) for side in samples.shape[:2])
    values = samples[::down, ::across].ravel()
    return values[np.isfinite(values)] if values.dtype.kind == "f" else values


def robust_range(values: np.ndarray, outliers: float) -> tuple[float, float]:
    """The range without that share of the values at each end, or with them if nothing else varies."""
    if not values.size:
        return 0, 0
    ordered, skip = np.sort(values), int(values.size * outliers)
    low, high = ordered[[skip, -1 - skip]]
    return (float(low), float(high)) if low < high else (float(ordered[0]), float(ordered[-1]))


def _likely_range(samples: np.ndarray) -> tuple[float, float]:
    """Black and white for samples whose type does not say: a usual scale if one fits, else their range."""
    values = sample(samples)
    if samples.dtype.kind == "f":
        low, high = robust_range(values[np.abs(values) < np.float64(1e30)], 0.001)  # beyond is "no data"
        for white in 1, 255:
            fits = -0.1 * white <= low and high <= 1.1 * white  # resampling overshoots a little
            if fits and (high > white / 8 or low == high):
                return 0, white
        return low, high
    low, high = robust_range(values, 0.001)
    if low < 0 or high > 65535:
        return low, high
    # Instruments put 10, 12 or 14 bits in 16. A few hot pixels must not turn such a picture black.
    top = high if high < 4096 else values.max()
    return 0, next((2**bits - 1 for bits in (8, 10, 12, 14) if top < 2**bits), 65535)
