"""Stored DICOM values to what a viewer shows."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from .depth import robust_range, sample, stretch, to_8_bits
from .dicom_header import for_frame, get, number

_AIR = -1024  # Hounsfield units; anything lower is padding outside the scanned circle
_YBR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_YBR_TO_RGB = np.column_stack([_YBR_TO_RGB, _YBR_TO_RGB @ [0, -128, -128]])


class Display:
    """Shows the frames of one file. `cover` is the number of the frame that `read_cover` gives."""

    def __init__(self, header: Dataset, cover: int, read_cover: Callable[[], np.ndarray]) -> None:
        self._header, self._cover, self._read_cover = header, cover, read_cover

    def show(self, frame: np.ndarray, photometric: str, index: int) -> np.ndarray:
        """uint8 grey or RGB."""
        header = self._header
        if frame.ndim == 3:
            bits = min(get(header, "BitsStored") or 8, 8 * frame.itemsize)
            colours = to_8_bits(frame[..., :3], None if bits == 16 else 2**bits - 1)
            return cv2.transform(colours, _YBR_TO_RGB) if photometric.startswith("YBR") else colours
        if photometric == "PALETTE COLOR":
            table, first = self._palette
            return table.take(frame.astype(np.int32) - first if first else frame, axis=0, mode="clip")
        grey = self._grey(frame, index)
        # Both say the same thing, so a file that has both is still inverted once.
        inverted = photometric == "MONOCHROME1" or get(header, "PresentationLUTShape") == "INVERSE"
        return ~grey if inverted else grey

    def _grey(self, frame: np.ndarray, index: int) -> np.ndarray:
        """The modality transform, then the window. Two linear steps are folded into one pass."""
        values = _modality_values(frame, self._header, index)
        grey = _window(values, self._header, index)
        if grey is not None and _shows(grey, values):
            return grey
        cover_range = None if index == self._cover else self._cover_range
        if grey is not None and index != self._cover and cover_range is None:
            return grey  # the window suits the file, and this frame is empty
        low, high = _automatic_range(values, self._header)
        if cover_range:
            # Each frame has the range that it would have as a file of its own, unless that is so much
            # narrower than the cover's that it would blow up the noise of an empty slice.
            cover_low, cover_high = sorted((end - values.intercept) / values.slope for end in cover_range)
            if high - low < (cover_high - cover_low) / 4:
                low, high = min(low, cover_low), max(high, cover_high)
        return stretch(values.stored, low, high) if values.slope > 0 else stretch(values.stored, high, low)

    @cached_property
    def _cover_range(self) -> list[float] | None:
        """In the modality's units. None if the cover's window serves, or the cover is damaged."""
        with suppress(Exception):
            values = _modality_values(self._read_cover(), self._header, self._cover)
            grey = _window(values, self._header, self._cover)
            if grey is None or not _shows(grey, values):
                return [
                    end * values.slope + values.intercept for end in _automatic_range(values, self._header)
                ]
        return None

    @cached_property
    def _palette(self) -> tuple[np.ndarray, int]:
        return _palette(self._header)


class _Values(NamedTuple):
    """The modality's values are `stored * slope + intercept`."""

    stored: np.ndarray
    slope: float = 1
    intercept: float = 0
    looked_up: bool = False


def _palette(header: Dataset) -> tuple[np.ndarray, int]:
    """The colours, and the stored value of the first."""
    header.pop("PixelPresentation", None)  # pydicom refuses "COLOR", which here only repeats the obvious
    entries, first, _ = header.RedPaletteColorLookupTableDescriptor
    table = apply_color_lut(np.arange(first, first + (entries or 65536)), header)[:, :3]
    if not header.original_encoding[1] and "RedPaletteColorLookupTableData" in header:
        table = table.byteswap()  # pydicom reads a plain table as little-endian
    return to_8_bits(table, 65535 if table.max() > 255 else 255), first


def _modality_values(frame: np.ndarray, header: Dataset, index: int) -> _Values:
    modality = for_frame(header, index, "PixelValueTransformationSequence")
    if tables := get(modality, "ModalityLUTSequence"):
        return _Values(_look_up(frame, tables[0], _input_range(_Values(frame), header))[0], looked_up=True)
    return _Values(frame, number(modality, "RescaleSlope") or 1, number(modality, "RescaleIntercept") or 0)


def _shows(grey: np.ndarray, values: _Values) -> bool:
    return bool(grey.min() < grey.max() or values.stored.min() == values.stored.max())


def _automatic_range(values: _Values, header: Dataset) -> tuple[float, float]:
    """In stored values: for a frame with no window, or one that shows nothing."""
    frame, slope, intercept, looked_up = values
    sampled = sample(frame)
    if not looked_up and (padding := _padding(header, frame)):
        sampled = sampled[(sampled < min(padding)) | (sampled > max(padding))]
    low, high = robust_range(sampled, 0.005)
    if frame.dtype == np.uint8 and get(header, "BitsStored") == 8 and (high >= 64 or low == high > 1):
        return 0, 255  # made for display already
    if low == high:  # a few marks on a plain ground
        return robust_range(frame[np.isfinite(frame)], 0)
    if get(header, "Modality") == "CT" and slope > 0 and (air := (_AIR - intercept) / slope) < high:
        return max(low, air), high
    return low, high


def _padding(header: Dataset, frame: np.ndarray) -> list[float]:
    """The value that fills the space around the image, or the two ends of a range of them."""
    prefix = {"float32": "Float", "float64": "DoubleFloat"}.get(frame.dtype.name, "")
    value = number(header, prefix + "PixelPaddingValue")
    if value is None:
        return []
    limit = number(header, prefix + "PixelPaddingRangeLimit")
    ends = [value] if limit is None else [value, limit]
    if frame.dtype == np.int16:  # they have the pixels' sign, whatever type they were written with
        return [end - 65536 if end > 32767 else end for end in ends]
    return ends


def _input_range(values: _Values, header: Dataset) -> tuple[float, float]:
    """The lowest and highest value that the modality transform could give."""
    if values.looked_up:
        return 0, 65535
    count = 2 ** (get(header, "BitsStored") or header.BitsAllocated)
    stored = (-count // 2, count // 2 - 1) if get(header, "PixelRepresentation") else (0, count - 1)
    low, high = sorted(end * values.slope + values.intercept for end in stored)
    return low, high


def _window(values: _Values, header: Dataset, index: int) -> np.ndarray | None:
    frame, slope, intercept, _ = values
    voi = for_frame(header, index, "FrameVOILUTSequence")
    if tables := get(voi, "VOILUTSequence"):
        rescaled = frame if (slope, intercept) == (1, 0) else np.rint(frame * np.float32(slope) + intercept)
        shown, full_scale = _look_up(rescaled, tables[0], _input_range(values, header))
        return stretch(shown, 0, full_scale)
    centre, width = number(voi, "WindowCenter"), number(voi, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = get(voi, "VOILUTFunction")
    if function == "SIGMOID":
        return stretch(np.tanh((frame * np.float32(slope) + (intercept - centre)) * (2 / width)), -1, 1)
    black, white = centre - width / 2, centre + width / 2
    if function != "LINEAR_EXACT" and width >= 1 and frame.dtype.kind != "f":
        white = max(white - 1, black + 0.01)  # a width of 1 is a threshold
    return stretch(frame, (black - intercept) / slope, (white - intercept) / slope)


def _look_up(values: np.ndarray, lut: Dataset, possible: tuple[float, float]) -> tuple[np.ndarray, int]:
    """The values through a modality or VOI table, and that table's full scale."""
    entries, first, bits = lut.LUTDescriptor
    # The first value is signed if the table's input can be (PS3.3 C.11.2.1.1), whatever type it was read with.
    if first > 32767 and possible[0] < 0:
        first -= 65536
    elif first < 0 <= possible[0] and first + 65536 <= possible[1]:
        first += 65536
    if isinstance(lut.LUTData, bytes):
        order = "<" if lut.original_encoding[1] else ">"
        table = np.frombuffer(lut.LUTData, "u1" if len(lut.LUTData) == entries else order + "u2")
    else:
        table = np.atleast_1d(lut.LUTData)
    table = table.astype(np.uint16)
    return table.take(values.astype(np.int32) - first, mode="clip"), max(2**bits - 1, int(table.max()))
