"""A video's frame as RGB, also for the matrix codes of ITU-T H.273 that FFmpeg's scaler refuses."""

from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

from ..colour_spaces import from_ictcp

_SCALER_KNOWS = 0, 1, 2, 4, 5, 6, 7, 9
_BT709, _BT601, _YCGCO, _BT2020, _BT2020_CONSTANT, _ICTCP = 1, 6, 8, 9, 10, 14
_BY_PRIMARIES = {5: _BT601, 6: _BT601, 7: _BT601, 9: _BT2020}
_FULL_RANGE = 2
_FROM_YCGCO = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)


def to_rgb(
    scaler: VideoReformatter, frame: Any, size: tuple[int, int], interpolation: str, deep: bool = False
) -> np.ndarray:
    """At this width and height; as uint16 if `deep`."""

    def scaled(format: str) -> np.ndarray:
        return scaler.reformat(frame, *size, format, interpolation=interpolation, threads=1).to_ndarray()

    if (code := frame.colorspace) in _SCALER_KNOWS:
        return scaled("rgb48le" if deep else "rgb24")
    # The other codes are close to the usual matrix for their primaries.
    frame.colorspace = (
        _BT2020 if code == _BT2020_CONSTANT else _BY_PRIMARIES.get(frame.color_primaries, _BT709)
    )
    try:
        if code not in (_YCGCO, _ICTCP):
            return scaled("rgb48le" if deep else "rgb24")
        planes = scaled("yuv444p16le") / np.float32(256)
    finally:
        frame.colorspace = code
    is_full = frame.color_range == _FULL_RANGE
    signals = (planes - [0 if is_full else 16, 128, 128]) / (256 if is_full else np.array([219, 224, 224]))
    rgb = signals @ _FROM_YCGCO if code == _YCGCO else from_ictcp(signals, frame.color_trc)
    kind = np.uint16 if deep else np.uint8
    return np.rint(rgb.clip(0, 1) * np.iinfo(kind).max).astype(kind)
