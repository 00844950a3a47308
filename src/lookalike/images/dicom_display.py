"""Stored DICOM values to what a viewer shows."""

import math
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut

from .depth import robust_range, sample, stretch, to_8_bits

_AIR = -1024  # Hounsfield units; anything lower is padding outside the scanned circle
_YBR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_YBR_TO_RGB = np.column_stack([_YBR_TO_RGB, _YBR_TO_RGB @ [0, -128, -128]])


def display(frame: np.ndarray, photometric: str, header: Dataset, index: int) -> np.ndarray:
    """uint8 grey or RGB."""
    if frame.ndim == 3:
        bits = min(header.get("BitsStored") or 8, 8 * frame.itemsize)
        colours = to_8_bits(frame[..., :3], None if bits == 16 else 2**bits - 1)
        return cv2.transform(colours, _YBR_TO_RGB) if photometric.startswith("YBR") else colours
    if photometric == "PALETTE COLOR":
        return _palette(frame, header)
    grey = _grey(frame, header, index)
    # Both say the same thing, so a file that has both is still inverted once.
    inverted = photometric == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    return ~grey if inverted else grey


def _palette(frame: np.ndarray, header: Dataset) -> np.ndarray:
    header.pop("PixelPresentation", None)  # pydicom refuses "COLOR", which here only repeats the obvious
    entries, first, _ = header.RedPaletteColorLookupTableDescriptor
    table = apply_color_lut(np.arange(first, first + (entries or 65536)), header)[:, :3]
    if not header.original_encoding[1] and "RedPaletteColorLookupTableData" in header:
        table = table.byteswap()  # pydicom reads a plain table as little-endian
    table = to_8_bits(table, 65535 if table.max() > 255 else 255)
    return table.take(frame.astype(np.int32) - first if first else frame, axis=0, mode="clip")


def _grey(frame: np.ndarray, header: Dataset, index: int) -> np.ndarray:
    """The modality transform, then the window. Two linear steps are folded into one pass."""
    modality = _for_frame(header, index, "PixelValueTransformationSequence")
    slope, intercept = _number(modality, "RescaleSlope") or 1, _number(modality, "RescaleIntercept") or 0
    if tables := modality.get("ModalityLUTSequence"):
        frame, slope, intercept = _look_up(frame, tables[0])[0], 1, 0
    grey = _window(frame, slope, intercept, _for_frame(header, index, "FrameVOILUTSequence"))
    if grey is not None and (grey.min() < grey.max() or frame.min() == frame.max()):
        return grey

    # No window, or one that shows nothing.
    values = sample(frame)
    if (padding := _number(header, "PixelPaddingValue")) is not None and not tables:
        values = values[values != padding]
    low, high = robust_range(values, 0.005)
    if (
        frame.dtype == np.uint8 and header.get("BitsStored") == 8 and (high >= 64 or low == high > 1)
    ):  # made for display already
        low, high = 0, 255
    elif low == high:  # a few marks on a plain ground
        low, high = robust_range(frame[np.isfinite(frame)], 0)
    elif header.get("Modality") == "CT" and slope > 0 and (air := (_AIR - intercept) / slope) < high:
        low = max(low, air)
    return stretch(frame, low, high) if slope > 0 else stretch(frame, high, low)


def _window(frame: np.ndarray, slope: float, intercept: float, voi: Dataset) -> np.ndarray | None:
    if tables := voi.get("VOILUTSequence"):
        values = frame if (slope, intercept) == (1, 0) else np.rint(frame * np.float32(slope) + intercept)
        shown, full_scale = _look_up(values, tables[0])
        return stretch(shown, 0, full_scale)
    centre, width = _number(voi, "WindowCenter"), _number(voi, "WindowWidth")
    if centre is None or width is None or width <= 0:
        return None
    function = voi.get("VOILUTFunction")
    if function == "SIGMOID":
        return stretch(np.tanh((frame * np.float32(slope) + (intercept - centre)) * (2 / width)), -1, 1)
    black, white = centre - width / 2, centre + width / 2
    if function != "LINEAR_EXACT" and width >= 1 and frame.dtype.kind != "f":
        white = max(white - 1, black + 0.01)  # a width of 1 is a threshold
    return stretch(frame, (black - intercept) / slope, (white - intercept) / slope)


def _look_up(values: np.ndarray, lut: Dataset) -> tuple[np.ndarray, int]:
    """The values through a modality or VOI table, and that table's full scale."""
    entries, first, bits = lut.LUTDescriptor
    if isinstance(lut.LUTData, bytes):
        order = "<" if lut.original_encoding[1] else ">"
        table = np.frombuffer(lut.LUTData, "u1" if len(lut.LUTData) == entries else order + "u2")
    else:
        table = np.atleast_1d(lut.LUTData)
    table = table.astype(np.uint16)
    return table.take(values.astype(np.int32) - first, mode="clip"), max(2**bits - 1, int(table.max()))


def _for_frame(header: Dataset, index: int, sequence: str) -> Dataset:
    """Enhanced multi-frame files keep their transforms in groups, for each frame or for all."""
    for keyword, at in ("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0):
        groups = header.get(keyword) or ()
        if at < len(groups) and (items := groups[at].get(sequence)):
            return items[0]
    return header


def _number(dataset: Dataset, keyword: str) -> float | None:
    """The first value, if it is a finite number."""
    with suppress(ValueError, TypeError, IndexError):
        value: Any = dataset.get(keyword)
        number = float(value[0] if isinstance(value, MultiValue) else value)
        return number if math.isfinite(number) else None
    return None
