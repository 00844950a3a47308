"""Stored DICOM values to what a viewer shows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from ..depth import robust_range, sample, stretch, to_8_bits
from ..windows import AIR, NEUTRAL, Values, Window, automatic_range, widened
from .header import for_frame, get, number

_YBR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_YBR_TO_RGB = np.column_stack([_YBR_TO_RGB, _YBR_TO_RGB @ [0, -128, -128]])


class Display:
    """Shows the frames of one file. `cover` is the number of the frame that `read_cover` gives."""

    def __init__(self, header: Dataset, cover: int, read_cover: Callable[[], np.ndarray]) -> None:
        self._header, self._cover, self._read_cover = header, cover, read_cover

    def show(self, frame: np.ndarray, photometric: str, index: int, window: Window | None) -> np.ndarray:
        """uint8 grey or RGB; by default through the file's own window."""
        header = self._header
        if frame.ndim == 3:
            bits = min(get(header, "BitsStored") or 8, 8 * frame.itemsize)
            colours = to_8_bits(frame[..., :3], None if bits == 16 else 2**bits - 1)
            return cv2.transform(colours, _YBR_TO_RGB) if photometric.startswith("YBR") else colours
        if photometric == "PALETTE COLOR":
            table, first = self._palette
            return table.take(frame.astype(np.int32) - first if first else frame, axis=0, mode="clip")
        grey = self._grey(frame, index, window)
        # Both say the same thing, so a file that has both is still inverted once.
        inverted = photometric == "MONOCHROME1" or get(header, "PresentationLUTShape") == "INVERSE"
        return ~grey if inverted else grey

    def _grey(self, frame: np.ndarray, index: int, window: Window | None) -> np.ndarray:
        """The modality transform, then the window. Two linear steps are folded into one pass."""
        header, is_cover = self._header, index == self._cover
        values = _modality_values(frame, header, index)
        if window and (grey := values.through(window, _is_hounsfield(values, header))) is not None:
            return grey
        own = None if window is NEUTRAL else _own_window(values, header, index)
        if own is not None and (_shows(own, values) or (not is_cover and self._window_suits_cover)):
            return own
        cover_range = None if is_cover else self._cover_range
        return values.between(*widened(_automatic_range(values, header, index), cover_range))

    @cached_property
    def _cover_values(self) -> Values:
        return _modality_values(self._read_cover(), self._header, self._cover)

    @cached_property
    def _window_suits_cover(self) -> bool:
        """Whether the file's window shows something of the cover.

        If so, a frame in which the window shows nothing is empty. A damaged cover is no evidence against it.
        """
        with suppress(Exception):
            grey = _own_window(self._cover_values, self._header, self._cover)
            return grey is not None and _shows(grey, self._cover_values)
        return True

    @cached_property
    def _cover_range(self) -> tuple[float, float] | None:
        with suppress(Exception):
            return _automatic_range(self._cover_values, self._header, self._cover)
        return None

    @cached_property
    def _palette(self) -> tuple[np.ndarray, int]:
        return _palette(self._header)


def _palette(header: Dataset) -> tuple[np.ndarray, int]:
    """The colours, and the stored value of the first."""
    header.pop("PixelPresentation", None)  # pydicom refuses "COLOR", which here only repeats the obvious
    entries, first, _ = header.RedPaletteColorLookupTableDescriptor
    table = apply_color_lut(np.arange(first, first + (entries or 65536)), header)[:, :3]
    if not header.original_encoding[1] and "RedPaletteColorLookupTableData" in header:
        table = table.byteswap()  # pydicom reads a plain table as little-endian
    return to_8_bits(table, 65535 if table.max() > 255 else 255), first


def _modality_tables(header: Dataset, index: int) -> Sequence[Dataset] | None:
    return get(for_frame(header, index, "PixelValueTransformationSequence"), "ModalityLUTSequence")


def _modality_values(frame: np.ndarray, header: Dataset, index: int) -> Values:
    if tables := _modality_tables(header, index):
        return Values(_look_up(frame, tables[0], _stored_range(header))[0])
    modality = for_frame(header, index, "PixelValueTransformationSequence")
    return Values(frame, number(modality, "RescaleSlope") or 1, number(modality, "RescaleIntercept") or 0)


def _is_hounsfield(values: Values, header: Dataset) -> bool:
    """Whether the values are Hounsfield units.

    Air, fat and noise are below 0. A CT with nothing there has been windowed already, or has lost its intercept.
    """
    if get(header, "Modality") != "CT":
        return False
    return values.scaled(*robust_range(sample(values.stored), 0))[0] < 0


def _shows(grey: np.ndarray, values: Values) -> bool:
    return bool(grey.min() < grey.max() or values.stored.min() == values.stored.max())


def _automatic_range(values: Values, header: Dataset, index: int) -> tuple[float, float]:
    """Black and white in the modality's values, for a frame with no window or one that shows nothing."""
    frame, sampled = values.stored, sample(values.stored)
    if not _modality_tables(header, index) and (padding := _padding(header, frame)):
        sampled = sampled[(sampled < min(padding)) | (sampled > max(padding))]
    eight_bits = frame.dtype == np.uint8 and get(header, "BitsStored") == 8
    low, high = values.scaled(*automatic_range(frame, sampled, eight_bits))
    return (AIR, high) if get(header, "Modality") == "CT" and low < AIR < high else (low, high)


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


def _stored_range(header: Dataset) -> tuple[float, float]:
    count = 2 ** (get(header, "BitsStored") or header.BitsAllocated)
    return (-count // 2, count // 2 - 1) if get(header, "PixelRepresentation") else (0, count - 1)


def _own_window(values: Values, header: Dataset, index: int) -> np.ndarray | None:
    frame, slope, intercept = values
    voi = for_frame(header, index, "FrameVOILUTSequence")
    if tables := get(voi, "VOILUTSequence"):
        rescaled = frame if (slope, intercept) == (1, 0) else np.rint(frame * np.float32(slope) + intercept)
        possible = (0, 65535) if _modality_tables(header, index) else values.scaled(*_stored_range(header))
        shown, full_scale = _look_up(rescaled, tables[0], possible)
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
    return values.between(black, white)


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
