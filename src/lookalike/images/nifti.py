"""NIfTI volumes through nibabel, a slice at a time, turned as DICOM viewers show them."""

import gzip
import io
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, BinaryIO

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ..errors import UnreadableImage
from .depth import flatten, sample
from .frames import Frames
from .limits import MAX_ASPECT, MAX_FRAMES, NotAPicture, check_bytes, check_pixels, cut_off
from .metadata import Metadata
from .picture import Picture, size_of, with_square_pixels
from .signatures import GZIP
from .slices import Slice, plane_of
from .windows import AIR, NEUTRAL, Values, Window, automatic_range, widened

MAX_VOXEL_BYTES = 16 * 2**30
MAX_HELD_BYTES = 2**30
"""Of one volume whose slices do not lie whole in the file, so that all of it must be in memory."""
MAX_VOLUMES = 8
"""Of a 4-D file, so many evenly spaced volumes are searched."""
_TO_DICOM = np.array([-1, -1, 1])
"""NIfTI's axes point right, forwards and up; DICOM's left, backwards and up."""
_DOWN_AND_ACROSS = [((0, 0, -1), (0, 1, 0)), ((0, 0, -1), (1, 0, 0)), ((0, 1, 0), (1, 0, 0))]
"""Where a sagittal, a coronal and an axial picture's columns and rows run, in DICOM's axes."""
_NEVER = logging.CRITICAL + 1
_MILLIMETRES = {1: 1000, 3: 0.001}
"""By the header's code for metres or micrometres."""


@contextmanager
def open_frames(file: BinaryIO, kind: str, max_side: int | None) -> Iterator[Frames]:
    scan = _Scan(file)

    def read(number: int, window: Window | None = None) -> Picture:
        samples, place = scan.show(number, window), Slice(scan.position(number))
        picture = Picture(samples, size_of(samples), scan.metadata, slice=place)
        return with_square_pixels(picture, scan.aspect, max_side)

    yield Frames(read, scan.depth * scan.volumes, scan.cover, read_through=read, sampled=scan.sampled)


class _Scan:
    """An open NIfTI file. Its frames are numbered slice by slice, and then volume by volume."""

    def __init__(self, file: BinaryIO) -> None:
        suspect, self._stream = is_short(file), _unpacked(file)
        self._header = header = _read_header(self._stream)
        shape = (*header.get_data_shape(), 1, 1)
        if min(shape) < 1:
            raise UnreadableImage("the NIfTI file holds no voxels; convert or copy it again")
        if sorted(shape[:3])[1] == 1:
            raise NotAPicture("the NIfTI file holds a list of values, such as a surface's; give a volume")
        self._shape, self.volumes = shape[:3], math.prod(shape[3:])
        self._dtype, self._offset = header.get_data_dtype(), header.get_data_offset()
        self._volume_bytes = math.prod(self._shape) * self._dtype.itemsize
        check_bytes(self._volume_bytes * self.volumes, MAX_VOXEL_BYTES)
        self._orient()
        check_pixels(self._shape[self._down], self._shape[self._across])
        if self._axis != 2:
            check_bytes(self._volume_bytes, MAX_HELD_BYTES)
        if suspect:  # A file that was packed in several parts ends with the size of the last.
            self._stream.seek(self._offset + self._volume_bytes * self.volumes - 1)
            if not self._stream.read(1):
                raise cut_off("NIfTI")
        self.depth = self._shape[self._axis]
        self.cover = self.depth // 2
        self._held: tuple[int, np.ndarray] | None = None

    def _orient(self) -> None:
        """Choose the axis that the scanner stepped along, and how the other two are shown."""
        affine = self._header.get_best_affine()
        if not np.isfinite(affine).all() or np.linalg.det(affine) == 0:
            affine = np.diag([-1.0, 1, 1, 1])
        affine = affine[:3] * _TO_DICOM[:, None] * _MILLIMETRES.get(self._header["xyzt_units"] & 7, 1)
        self._steps, self._origin = affine[:, :3].T, affine[:, 3]
        sizes = np.linalg.norm(self._steps, axis=1)
        directions, stated = self._steps / sizes[:, None], self._header.get_dim_info()[2]
        if min(self._shape) == 1:
            self._axis = self._shape.index(1)
        elif sizes.max() > 1.2 * np.median(sizes):
            self._axis = int(sizes.argmax())
        else:
            self._axis = 2 if stated is None else stated
        first, second = (axis for axis in range(3) if axis != self._axis)
        normal = np.cross(directions[first], directions[second])
        down, across = (directions @ way for way in _DOWN_AND_ACROSS[np.abs(normal).argmax()])
        self._down, self._across = (
            (first, second) if abs(down[first]) > abs(down[second]) else (second, first)
        )
        self._flips = [1 if cosine >= 0 else -1 for cosine in (down[self._down], across[self._across])]
        self._normal = (
            normal / np.linalg.norm(normal) * -math.prod(self._flips) * (1 if self._down == first else -1)
        )
        self.aspect = float(np.clip(sizes[self._down] / sizes[self._across], 1 / MAX_ASPECT, MAX_ASPECT))
        self._thickness = round(float(sizes[self._axis]), 3)

    @cached_property
    def metadata(self) -> Metadata:
        found: Metadata = {"plane": plane_of(self._normal), "slice_thickness": self._thickness}
        if self._thickness == int(self._thickness):
            found["slice_thickness"] = int(self._thickness)
        if self.volumes > 1:
            found["volumes"] = self.volumes
        return found

    def sampled(self) -> list[int]:
        count = max(1, min(MAX_VOLUMES, self.volumes, MAX_FRAMES // self.depth))
        volumes = np.linspace(0, self.volumes - 1, count).round().astype(int)
        slices = np.linspace(0, self.depth - 1, min(self.depth, MAX_FRAMES - 1)).round().astype(int)
        return (volumes[:, None] * self.depth + slices).ravel().tolist()

    def position(self, number: int) -> float:
        return round(float(self._normal @ (self._origin + number % self.depth * self._steps[self._axis])), 2)

    def show(self, number: int, window: Window | None) -> np.ndarray:
        values = self._cover if number == self.cover else self._values(number)
        if values.stored.dtype.names:
            return flatten(structured_to_unstructured(values.stored))
        if (grey := values.through(window, self._is_hounsfield)) is not None:
            return grey
        black, white = float(self._header["cal_min"]), float(self._header["cal_max"])
        if window is NEUTRAL or not black < white:
            black, white = widened(self._range(values), self._cover_range)
        return values.between(black, white)

    def _range(self, values: Values) -> tuple[float, float]:
        stored = values.stored
        low, high = values.scaled(*automatic_range(stored, sample(stored), stored.dtype == np.uint8))
        return (AIR, high) if self._is_hounsfield and low < AIR < high else (low, high)

    @cached_property
    def _cover(self) -> Values:
        return self._values(self.cover)

    @cached_property
    def _cover_range(self) -> tuple[float, float]:
        return self._range(self._cover)

    @cached_property
    def _is_hounsfield(self) -> bool:
        """Whether the values look like CT: much air, and little just beneath it. NIfTI names no modality."""
        values = sample(self._cover.stored) * float(self._cover.slope) + self._cover.intercept
        beneath, air = np.histogram(values, [-1900, -1100, -900])[0]
        return bool(air > 0.01 * len(values) and air > 10 * beneath)

    def _values(self, number: int) -> Values:
        volume, place = divmod(number, self.depth)
        start = self._offset + volume * self._volume_bytes
        if self._axis == 2:
            voxels = self._read((*self._shape[:2], 1), start + place * (self._volume_bytes // self.depth))
        else:
            if not self._held or self._held[0] != volume:
                self._held = None  # its memory can then serve the next
                self._held = volume, self._read(self._shape, start)
            voxels = self._held[1].take([place], self._axis)
        plane = voxels.transpose(self._axis, self._down, self._across)[
            0, :: self._flips[0], :: self._flips[1]
        ]
        plane = np.abs(plane) if plane.dtype.kind == "c" else plane
        slope, intercept = self._header.get_slope_inter()
        return Values(np.ascontiguousarray(plane, plane.dtype.newbyteorder("=")), slope or 1, intercept or 0)

    def _read(self, shape: tuple[int, ...], offset: int) -> np.ndarray:
        return nibabel.volumeutils.array_from_file(shape, self._dtype, self._stream, offset, mmap=False)


def is_short(file: BinaryIO) -> bool:
    """Whether its size, or the unpacked size that gzip ends with, is other than the header calls for."""
    stream = _unpacked(file)
    try:
        header = _read_header(stream)
        end = header.get_data_offset() + math.prod(header.get_data_shape()) * header.get_data_dtype().itemsize
    except Exception:  # nibabel raises every kind
        return True
    size = file.seek(-4, io.SEEK_END) + 4
    return int.from_bytes(file.read(4), "little") != end % 2**32 if stream is not file else size < end


def _unpacked(file: BinaryIO) -> Any:
    """The file's content from its start."""
    file.seek(0)
    is_packed = file.read(2) == GZIP
    file.seek(0)
    return gzip.GzipFile(fileobj=file) if is_packed else file


def _read_header(stream: Any) -> Any:
    """The header without its extensions, which may be huge, and may hold a whole DICOM header."""
    block = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    kind: Any = (
        nibabel.Nifti2Header if nibabel.Nifti2Header.may_contain_header(block) else nibabel.Nifti1Header
    )
    header = kind(block[: kind.sizeof_hdr], check=False)
    if header["magic"].item() == kind.pair_magic:
        raise UnreadableImage("its voxels are in a separate .img file; save the two as one .nii")
    header.check_fix(logging.Logger("unheard", _NEVER), _NEVER)  # The repairs that nibabel makes as it loads.
    header["vox_offset"] = max(header["vox_offset"], kind.single_vox_offset)
    return header
