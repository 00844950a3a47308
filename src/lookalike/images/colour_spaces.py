"""Colour spaces that are given without an ICC profile, HDR among them (ITU-T H.273, ITU-R BT.2100)."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from .depth import blocks

Chromaticities = tuple[float, ...]
"""The x and y of white, red, green and blue."""

_D65, _C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = 0.680, 0.320, 0.265, 0.690, 0.150, 0.060
_SRGB = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
_PRIMARIES: dict[int, Chromaticities] = {
    4: (*_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    8: (*_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
# Viewers show the curves of BT.709, BT.601 and BT.2020 as they do sRGB's.
_TRANSFERS: dict[int, str | float] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "PQ", 17: 2.6, 18: "HLG"}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_BT2100_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
_TO_ICTCP = {
    "PQ": np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096,
    "HLG": np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096,
}
_REFERENCE_WHITE = 203  # cd/m²: paper in an HDR picture (BT.2408), which becomes sRGB's white
_HLG_PEAK, _HLG_GAMMA = 1000, 1.2
_KNEE = 0.5  # of reference white; darker tones are never compressed


class ColourSpace(NamedTuple):
    chromaticities: Chromaticities = _SRGB
    transfer: str | float = "sRGB"
    """One of "sRGB", "PQ" and "HLG", or the power that turns a value into light."""

    @property
    def is_hdr(self) -> bool:
        return self.transfer in ("PQ", "HLG")


ADOBE_RGB = ColourSpace((*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256)


def from_codes(primaries: int, transfer: int) -> ColourSpace | None:
    """From H.273's code points. Unknown ones count as sRGB's."""
    return from_values(chromaticities_of(primaries), transfer_of(transfer))


def chromaticities_of(code: int) -> Chromaticities:
    return _PRIMARIES.get(code, _SRGB)


def transfer_of(code: int) -> str | float:
    return _TRANSFERS.get(code, "sRGB")


@lru_cache(maxsize=32)
def from_values(chromaticities: Chromaticities | None, transfer: str | float) -> ColourSpace | None:
    """A colour space from primaries and a gamma; None if that is sRGB, or makes no sense."""
    if not isinstance(transfer, str) and (abs(transfer - 2.2) < 0.05 or not 0.1 <= transfer <= 10):
        transfer = "sRGB"
    if not chromaticities or not _is_another_gamut(chromaticities):
        chromaticities = _SRGB
    space = ColourSpace(chromaticities, transfer)
    return None if space == ColourSpace() else space


def _is_another_gamut(chromaticities: Chromaticities) -> bool:
    try:
        return bool(0.01 < np.abs(_matrix_to_srgb(chromaticities) - np.eye(3)).max() < 10)
    except ValueError:
        return False


def convert(samples: np.ndarray, space: ColourSpace) -> np.ndarray:
    """Grey or RGB, uint8 or uint16 at full scale, to uint8 sRGB."""
    if samples.ndim == 2:
        samples = cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB)
    peak = _peak(samples, space) if space.is_hdr else 1
    result = np.empty(samples.shape, np.uint8)
    for rows in blocks(samples):
        light = _light(samples[rows], space)
        if peak > 1:
            light *= _highlight_gain(light.max(axis=2), peak)[..., None]
        result[rows] = _srgb_table().take(np.clip(light * 65535 + 0.5, 0, 65535).astype(np.uint16))
    return result


def from_ictcp(signals: np.ndarray, transfer_code: int) -> np.ndarray:
    """I, Ct and Cp to BT.2100's red, green and blue under the same curve, from 0 to 1."""
    transfer = "HLG" if transfer_of(transfer_code) == "HLG" else "PQ"
    steps, curve = np.linspace(0, 1, 4096), _light_table(transfer, 4095)
    cones = np.interp(signals @ np.linalg.inv(_TO_ICTCP[transfer]).T, steps, curve)
    return np.interp(cones @ np.linalg.inv(_TO_LMS).T, curve, steps)


def _light(samples: np.ndarray, space: ColourSpace) -> np.ndarray:
    """Linear sRGB, with white at 1."""
    light = _light_table(space.transfer, np.iinfo(samples.dtype).max).take(samples)
    if space.transfer == "HLG":  # so far the scene's light, which a display shows with more contrast
        light *= ((light @ _BT2100_LUMINANCE) ** (_HLG_GAMMA - 1) * (_HLG_PEAK / _REFERENCE_WHITE))[..., None]
    return cv2.transform(light, _matrix_to_srgb(space.chromaticities))


def _peak(samples: np.ndarray, space: ColourSpace) -> float:
    """The peak luminance, ignoring glints and the pure white that stands in for transparency."""
    down, across = (max(1, side // 128) for side in samples.shape[:2])
    grid = samples[::down, ::across]
    brightness = _light(grid, space).max(axis=2)[grid.min(axis=2) < np.iinfo(grid.dtype).max]
    return float(np.percentile(brightness, 99.5)) if brightness.size else 1


def _highlight_gain(brightness: np.ndarray, peak: float) -> np.ndarray:
    """Reinhard's curve above the knee, so that `peak` becomes white. One gain for a pixel keeps its hue."""
    brightness = np.maximum(brightness, _KNEE)
    excess, top = (brightness - _KNEE) / (1 - _KNEE), (peak - _KNEE) / (1 - _KNEE)
    return (_KNEE + (1 - _KNEE) * excess * (1 + excess / top**2) / (1 + excess)) / brightness


@lru_cache(maxsize=8)
def _light_table(transfer: str | float, full_scale: int) -> np.ndarray:
    value = np.linspace(0, 1, full_scale + 1)
    if transfer == "PQ":
        root = value ** (32 / 2523)
        light = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        light *= 10_000 / _REFERENCE_WHITE
    elif transfer == "HLG":
        light = np.where(
            value <= 0.5, value**2 / 3, (np.exp((value - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
    elif transfer == "sRGB":
        light = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    else:
        light = value ** float(transfer)
    return light.astype(np.float32)


@lru_cache(maxsize=1)
def _srgb_table() -> np.ndarray:
    """The 8-bit value for each of 65,536 steps of light."""
    return (
        np.interp(np.linspace(0, 1, 65536), _light_table("sRGB", 255), np.arange(256))
        .round()
        .astype(np.uint8)
    )


@lru_cache(maxsize=32)
def _matrix_to_srgb(chromaticities: Chromaticities) -> np.ndarray:
    return np.linalg.solve(_matrix_to_cones(_SRGB), _matrix_to_cones(chromaticities))


def _matrix_to_cones(chromaticities: Chromaticities) -> np.ndarray:
    """The matrix from RGB to cone responses, relative to those of the space's own white."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    cones = _BRADFORD @ np.array([x, y, 1 - x - y])
    white, primaries = cones[:, 0], cones[:, 1:]
    if not white.min() > 0:
        raise ValueError("not a white")
    return primaries * np.linalg.solve(primaries, white) / white[:, None]
