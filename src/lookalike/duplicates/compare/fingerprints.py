"""What is kept of each picture, so that its copies can be found and aligned without reading it again."""

import json
from dataclasses import dataclass

import cv2
import numpy as np
import xxhash

from ...images import decode
from ...images.identity import Shot, read_shot
from ...images.parts import coded_picture
from ...matching import blobs
from ...matching.blobs import FEATURE, cell_means, layout_codes, miniature
from ...matching.features import match_features
from ...matching.transforms import Match, scale_of

WHOLE = np.array([0, 0, 1, 1])
_SIDE, _CELLS = 512, 36
_HEAD = np.dtype(
    [
        ("size", "<i4", 2),
        ("frames", "<i4"),
        ("pixel_hash", "<u8"),
        ("coding", "<u8"),
        ("box", "<f4", 4),
        ("layouts", "<u8", (2, 8)),
        ("cells", "u1", _CELLS**2),
    ]
)


@dataclass(frozen=True)
class Fingerprint:
    size: tuple[int, int]
    """The file's own width and height."""
    frames: int
    pixel_hash: int
    """Equal for files that show the same pixels."""
    coding: int
    """Equal for files whose pictures are compressed to the same bytes."""
    box: np.ndarray
    """What plain borders enclose: x, y, width and height, as shares of the picture's."""
    layouts: np.ndarray
    """The codes of the whole, and of the box, in each of the eight orientations."""
    cells: np.ndarray
    """The mean grey of each cell of a grid."""
    features: np.ndarray
    shot: Shot

    @classmethod
    def blank(cls, size: tuple[int, int]) -> "Fingerprint":
        """For a content that is compared only by its bytes."""
        head = np.zeros((), _HEAD)
        return cls(size, 1, 0, 0, WHOLE, head["layouts"], head["cells"], np.zeros(0, FEATURE), Shot())

    def match(self, other: "Fingerprint", min_inliers: int) -> Match | None:
        """The transform onto the other picture, if so many features fit one of a plausible scale."""
        found = match_features(*(blobs.unpack(each.features, each.size) for each in (self, other)))
        if found is None or found.inliers < min_inliers:
            return None
        return found if 0.1 < scale_of(found.transform) * max(self.size) / max(other.size) < 10 else None

    def is_apart_from(self, other: "Fingerprint") -> bool:
        """Whether the files say that they are different shots. Equal pixels can outweigh a corrected clock."""
        clocks = self.shot.clock, other.shot.clock
        if (
            self.pixel_hash == other.pixel_hash
            and clocks[0]
            and clocks[1]
            and abs(clocks[0] - clocks[1]) >= 60
        ):
            return False
        return self.shot.is_apart_from(other.shot)

    def shows_same_as(self, other: "Fingerprint") -> bool:
        """Told without their pixels. The pixel hash covers a turn or a colour profile in the metadata."""
        return (self.coding, self.pixel_hash) == (other.coding, other.pixel_hash)

    @property
    def likeness(self) -> tuple[int, int, Shot]:
        """All that a verdict on this file depends on."""
        return self.coding, self.pixel_hash, self.shot

    def to_bytes(self) -> bytes:
        head = np.array(
            (self.size, self.frames, self.pixel_hash, self.coding, self.box, self.layouts, self.cells), _HEAD
        )
        return b"".join([json.dumps(self.shot).encode(), b"\n", head.tobytes(), self.features.tobytes()])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Fingerprint":
        start = data.index(b"\n") + 1
        head = np.frombuffer(data, _HEAD, 1, start)
        width, height = head["size"][0].tolist()
        return cls(
            (width, height),
            head["frames"].item(),
            head["pixel_hash"].item(),
            head["coding"].item(),
            head["box"][0],
            head["layouts"][0],
            head["cells"][0],
            np.frombuffer(data, FEATURE, offset=start + _HEAD.itemsize),
            Shot(*json.loads(data[:start].decode())),
        )


def make_fingerprint(data: bytes) -> Fingerprint:
    picture = decode(data, _SIDE)
    plane = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    small, size = miniature(plane), (int(picture.metadata["width"]), int(picture.metadata["height"]))
    box = np.divide(_inner_box(plane), plane.shape[::-1] * 2, dtype=np.float32)
    whole = layout_codes(small, WHOLE)
    return Fingerprint(
        size,
        int(picture.metadata.get("frames", 1)),
        xxhash.xxh3_64_intdigest(picture.pixels.data),
        coded_picture(data),
        box,
        np.array([whole, whole if box[2] == box[3] == 1 else layout_codes(small, box)]),
        np.rint(cell_means(small, WHOLE, _CELLS)).astype(np.uint8),
        blobs.detect(small, size),
        read_shot(data, picture.metadata),
    )


def _inner_box(plane: np.ndarray) -> tuple[int, int, int, int]:
    """(x, y, width, height) inside up to three nested plain borders."""
    left, top, (height, width) = 0, 0, plane.shape
    for _ in range(3):
        part = plane[top : top + height, left : left + width]
        corner = int(part[min(1, height - 1), min(1, width - 1)])
        if abs(corner - int(part[-min(2, height), -min(2, width)])) > 12:
            break
        marked = cv2.threshold(cv2.absdiff(part, np.full_like(part, corner)), 12, 255, cv2.THRESH_BINARY)[1]
        columns, rows = (np.flatnonzero(cv2.reduce(marked, axis, cv2.REDUCE_AVG) > 25) for axis in (0, 1))
        if min(len(columns), len(rows)) < 8:
            break
        size = int(columns[-1] - columns[0]) + 1, int(rows[-1] - rows[0]) + 1
        if size == (width, height):
            break
        left, top, (width, height) = left + int(columns[0]), top + int(rows[0]), size
    return left, top, width, height
