"""Siemens' mosaics and UIH's grids: the slices of a volume, side by side in one frame."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset, Sequence

from .header import get, number, text
from .technique import normal_of, position

_MOST_SLICES = 1024


class Mosaic(NamedTuple):
    across: int
    down: int
    positions: list[float | None]
    """Of each slice, in millimetres along the normal."""

    def tile(self, frame: np.ndarray, index: int) -> np.ndarray:
        height, width = frame.shape[0] // self.down, frame.shape[1] // self.across
        row, column = divmod(index, self.across)
        return np.ascontiguousarray(frame[row * height :, column * width :][:height, :width])


def mosaic_of(header: Dataset) -> Mosaic | None:
    """None for an ordinary frame, and for a mosaic whose header no longer says how to cut it."""
    stated = text(header, "ImageType").upper()
    with suppress(Exception):  # a malformed value costs no picture
        if "VFRAME" in stated:
            return _checked(header, _uih(header))
        if "MOSAIC" in stated:
            return _checked(header, _siemens(header))
    return None


def _checked(header: Dataset, mosaic: Mosaic) -> Mosaic | None:
    fits = header.Columns % mosaic.across == header.Rows % mosaic.down == 0
    return mosaic if fits and len(mosaic.positions) > 1 else None


def _uih(header: Dataset) -> Mosaic:
    count = _count(_private(header, 0x0065, "Image Private Header", 0x50))
    across = math.ceil(math.sqrt(count))
    slices = _private(header, 0x0065, "Image Private Header", 0x51)
    positions = _spaced(header, count, 1)
    if isinstance(slices, Sequence) and len(slices) == count:
        positions = [position(header, 0, each) for each in slices]
    return Mosaic(across, math.ceil(count / across), positions)


def _siemens(header: Dataset) -> Mosaic:
    from nibabel.nicom import csareader

    count, direction = _private(header, 0x0019, "SIEMENS MR HEADER", 0x0A), 1
    if isinstance(count, bytes):  # The file does not state its elements' types.
        count = int.from_bytes(count, "little")
    with suppress(Exception):
        csa = csareader.get_csa_header(header)
        count = count or csareader.get_n_mosaic(csa)
        direction = int(np.sign(csareader.get_slice_normal(csa) @ normal_of(header, 0)))
    if not count:  # An anonymiser took the private elements. Spare tiles are blank, and so count for nothing.
        matrix = get(header, "AcquisitionMatrix")
        count = (max(header.Rows, header.Columns) / max(matrix)) ** 2
    side = math.ceil(math.sqrt(count := _count(count)))
    return Mosaic(side, side, _spaced(header, count, direction))


def _private(header: Dataset, group: int, creator: str, element: int) -> Any:
    with suppress(KeyError):
        return header.get_private_item(group, element, creator).value
    return None


def _count(value: Any) -> int:
    if float(value) != int(float(value)) or not 0 < float(value) <= _MOST_SLICES:
        raise ValueError
    return int(float(value))


def _spaced(header: Dataset, count: int, direction: int) -> list[float | None]:
    first = position(header, 0) or 0
    step = direction * (number(header, "SpacingBetweenSlices") or number(header, "SliceThickness") or 1)
    return [round(first + index * step, 2) for index in range(count)]
