"""What is kept of each indexed picture to recognise it by: its features, and a tiny grey copy."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..matching import sift
from ..matching.features import Features

VERSION = "1"
"""Raise it with any change to what is kept, `matching/sift.py` included."""
SIDE = 512
"""Pictures are decoded at no more than this."""
FEATURE = np.dtype([("code", "<u8", 2), ("point", "<u2", 2), ("sigma", "u1"), ("angle", "u1")])

_AREA, _FEATURES, _TINY = 300**2, 256, 48
_SIGMAS = 2 ** (-np.arange(256) / 24)
_DIRECTIONS = np.exp(2j * np.pi * np.arange(256) / 256)


class Reference(NamedTuple):
    size: tuple[float, float]
    """The width and height, in units of the longer side."""
    tiny: np.ndarray
    """The picture squeezed into a small grey square."""
    packed: np.ndarray
    """Of the type `FEATURE`."""

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        plane = grey_at(pixels, _AREA)
        found, _ = sift.detect(plane, _FEATURES)
        packed = np.empty(len(found.points), FEATURE)
        packed["code"] = found.codes.T
        packed["point"] = np.rint(65535 * np.c_[found.points.real, found.points.imag].clip(0, 1))
        packed["sigma"] = np.rint(-24 * np.log2(np.abs(found.axes))).clip(0, 255)
        packed["angle"] = np.rint(np.angle(found.axes) * 128 / np.pi) % 256
        height, width = np.divide(plane.shape, max(plane.shape))
        return cls((width, height), cv2.resize(plane, (_TINY, _TINY), interpolation=cv2.INTER_AREA), packed)

    def to_bytes(self) -> bytes:
        return np.array(self.size, "<f4").tobytes() + self.tiny.tobytes() + self.packed.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        width, height = np.frombuffer(data, "<f4", 2).tolist()
        tiny = np.frombuffer(data, np.uint8, _TINY**2, 8).reshape(_TINY, _TINY)
        return cls((width, height), tiny, np.frombuffer(data, FEATURE, offset=8 + _TINY**2))

    def features(self) -> Features:
        x, y = self.packed["point"].T / 65535
        axes = axes_of(self.packed["sigma"], self.packed["angle"])
        return sift.as_features(np.ascontiguousarray(self.packed["code"].T), x + 1j * y, axes, 1)


def axes_of(sigmas: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Of packed features."""
    return _SIGMAS[sigmas] * _DIRECTIONS[angles]


def grey_at(pixels: np.ndarray, area: int) -> np.ndarray:
    """A grey copy of about this area, but at most twice as wide."""
    plane = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    scale = min(2, math.sqrt(area / plane.size))
    size = [max(1, round(side * scale)) for side in plane.shape[::-1]]
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
