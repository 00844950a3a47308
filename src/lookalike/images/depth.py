"""Samples of any depth to 8 bits, and transparency to white, or to black behind a white shape."""

import cv2
import numpy as np

_SAMPLE_SIDE = 128
_BLOCK = 2**18  # values converted at a time, so that no large picture is ever held as floats
GROUND_SAMPLE_SIDE = 512
_NEARLY_WHITE = 224


def flatten(samples: np.ndarray, white: int | None = None, premultiplied: bool = False) -> np.ndarray:
    """Grey or RGB, with or without alpha, to uint8 grey or RGB. `white` is the full scale, where known."""
    if samples.ndim == 2 or samples.shape[2] == 3:
        return to_8_bits(samples, white)
    if samples.shape[2] == 1:
        return to_8_bits(samples[..., 0], white)
    colour = samples[..., :3] if samples.shape[2] == 4 else samples[..., 0]
    alpha = samples[..., -1]
    colour_range = _scale(colour, white)
    alpha_range = (0, 1 if alpha.dtype.kind == "f" and colour_range[1] != 255 else _scale(alpha, white)[1])

    def layers(part: slice | tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        return stretch(colour[part], *colour_range), stretch(alpha[part], *alpha_range)

    down, across = (slice(None, None, -(-side // GROUND_SAMPLE_SIDE)) for side in alpha.shape)
    ground = ground_for(*layers((down, across)), premultiplied)
    result = np.empty(colour.shape, np.uint8)
    for rows in blocks(samples):
        result[rows] = _on_ground(*layers(rows), premultiplied, ground)
    return result


def ground_for(colour: np.ndarray, alpha: np.ndarray, premultiplied: bool = False) -> int:
    """The grey level to put behind a sample of uint8 layers: white, unless that would leave a blank."""
    top = int(alpha.max())
    if alpha.min() >= top / 2:
        return 255
    darkest = colour if colour.ndim == 2 else np.minimum.reduce([colour[..., n] for n in range(3)])
    solid = alpha >= 0.9 * top  # Soft edges are often mixed with the colour of the clear pixels.
    dark = solid & (darkest < _NEARLY_WHITE * (top / 255 if premultiplied else 1))
    return 0 if np.count_nonzero(dark) <= 0.001 * np.count_nonzero(solid) else 255


def flatten_deep(samples: np.ndarray, white: int, premultiplied: bool = False) -> np.ndarray:
    """As `flatten`, but opaque deep samples become uint16: HDR and linear light need more than 8 bits."""
    if samples.dtype == np.uint8 or (samples.ndim == 3 and samples.shape[2] != 3):
        return flatten(samples, white, premultiplied)
    if samples.dtype.kind == "f":
        samples = samples.astype(np.float32, copy=False)
    return cv2.addWeighted(samples, 65535 / white, samples, 0, 0, dtype=cv2.CV_16U)


def _on_ground(colour: np.ndarray, alpha: np.ndarray, premultiplied: bool, ground: int) -> np.ndarray:
    if alpha.min() == 255:
        return colour
    if colour.ndim == 3:
        alpha = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    on_black = colour if premultiplied else cv2.multiply(colour, alpha, scale=1 / 255)
    return cv2.add(on_black, ~alpha) if ground else on_black


def to_8_bits(samples: np.ndarray, white: int | None = None) -> np.ndarray:
    return stretch(samples, *_scale(samples, white))


def stretch(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map `black` to 0 and `white` to 255, linearly, clipping the rest. NaN becomes 0."""
    if samples.dtype == np.uint8 and (black, white) == (0, 255):
        return samples
    gain = 255 / ((white - black) or 1)
    if samples.dtype in ("u1", "u2", "i2") and abs(gain) <= 255:  # one pass, and it cannot overflow
        return cv2.addWeighted(samples, gain, samples, 0, -black * gain, dtype=cv2.CV_8U)
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(samples):
        block = np.subtract(samples[rows], black, dtype=np.result_type(samples.dtype, np.float32), order="C")
        block *= gain
        np.fmin(np.fmax(block, 0, out=block), 255, out=block)
        result[rows] = np.rint(block, out=block)
    return result


def blocks(samples: np.ndarray) -> list[slice]:
    rows = max(1, _BLOCK // samples[0].size)
    return [slice(top, top + rows) for top in range(0, len(samples), rows)]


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


def _scale(samples: np.ndarray, white: int | None) -> tuple[float, float]:
    """Black and white. Where the type does not say: a usual scale if one fits, else the samples' range."""
    if white or samples.dtype in (np.uint8, bool):
        return 0, white or (1 if samples.dtype == bool else 255)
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
    if low < high < 64:  # a faint signal, or a map of a few classes
        return 0, high
    # Instruments put 10, 12 or 14 bits in 16. A few hot pixels must not turn such a picture black.
    top = high if high < 4096 else values.max()
    return 0, next((2**bits - 1 for bits in (8, 10, 12, 14) if top < 2**bits), 65535)
