"""Whether one file is a copy of another: under which transform, and in all its frames."""

from collections.abc import Callable
from enum import Enum
from functools import cached_property

import cv2
import numpy as np

from ...images import Decoded, decode, decode_frames
from ...images.identity import Codec, read_codec, stored_values
from ...images.parts import DEPTH, TRANSPARENCY, read_embedded
from ...matching.transforms import corner_distance, footprint, is_mirrored, overlap, rotation_of, scale_of
from .alignment import guesses, refined
from .edit import Edit
from .fingerprints import Fingerprint
from .pixels import Mismatch, compare
from .tilts import filled_side, grown_side, is_tilt

_MIN_PART = 0.1
"""The least share of a picture that a crop keeps."""
_Sizes = tuple[tuple[int, int], tuple[int, int]]


class Miss(Enum):
    UNRELATED = "unrelated"
    """Told from the fingerprints, so it cost little."""
    DIFFERENT = "different"
    CHANGED = "changed"
    """The same but for some places, or for its noise."""


class Picture:
    """A fingerprint, and the file's content once it is needed."""

    def __init__(self, fingerprint: Fingerprint, read: Callable[[], bytes]) -> None:
        self.fingerprint, self._read = fingerprint, read

    @cached_property
    def data(self) -> bytes:
        return self._read()

    @cached_property
    def cover(self) -> Decoded:
        return decode(self.data, None)

    @cached_property
    def codec(self) -> Codec:
        return read_codec(self.data, self.cover.metadata)


def judge(first: Picture, second: Picture) -> Edit | Miss:
    """What turns the first into the second."""
    if first.fingerprint.frames != second.fingerprint.frames or first.fingerprint.is_apart_from(
        second.fingerprint
    ):
        return Miss.UNRELATED
    if first.fingerprint.shot.instance is not None and second.fingerprint.shot.instance is not None:
        return Edit() if stored_values(first.data) == stored_values(second.data) else Miss.DIFFERENT
    if first.fingerprint.shows_same_as(second.fingerprint):
        return Edit()
    sizes = first.fingerprint.size, second.fingerprint.size
    tried: list[tuple[np.ndarray, Mismatch]] = []
    # Where a good fit has shown a change, a slightly worse one would only hide it.
    reach = {Mismatch.IN_PLACES: 0.05 * max(sizes[1]), Mismatch.EVERYWHERE: 0.1}

    def is_new(transform: np.ndarray) -> bool:
        return all(corner_distance(transform, other, sizes[0]) > reach[mismatch] for other, mismatch in tried)

    for transform, exact in guesses(first.fingerprint, second.fingerprint):
        if not exact and is_new(transform):
            if not (_is_contained(sizes, transform, 0.03) or is_tilt(sizes, transform, 0.02)):
                continue
            transform = refined(first.cover.pixels, second.cover.pixels, transform)
        if not is_new(transform):
            continue
        placed = _geometric_edit(first, second, transform, exact)
        verdict = _compare_frames(first, second, transform, placed) if placed else Mismatch.EVERYWHERE
        if isinstance(verdict, Edit):
            return Miss.CHANGED if _differ_unseen(first, second, verdict) else verdict
        tried.append((transform, verdict))
    if any(mismatch is Mismatch.IN_PLACES for _, mismatch in tried):
        return Miss.CHANGED
    return Miss.DIFFERENT if tried else Miss.UNRELATED


def _differ_unseen(first: Picture, second: Picture, edit: Edit) -> bool:
    """Two white logos on a clear ground show as the same blank, and so may two frames with many bits."""
    blank = any(np.ptp(each.fingerprint.cells) <= 1 for each in (first, second))
    if not blank and (edit.noise or edit.kind != "re-saved"):
        return False
    labels = (DEPTH, TRANSPARENCY) if blank else (DEPTH,)
    one, other = (
        {key for key, label in read_embedded(each.data).items() if label in labels}
        for each in (first, second)
    )
    return one != other and (blank or bool(one and other))


def _is_contained(sizes: _Sizes, transform: np.ndarray, slack: float) -> bool:
    """A crop or a frame leaves one picture inside the other, to within a pixel. A camera that moved does not."""
    covers = overlap(*sizes, transform)
    inside = any(
        cover >= 1 - slack - 1.2 / max(16, min(size)) for cover, size in zip(covers, sizes, strict=True)
    )
    return inside and min(covers) >= _MIN_PART - slack


def _geometric_edit(first: Picture, second: Picture, transform: np.ndarray, exact: bool) -> Edit | None:
    """What the transform itself says was done, if it is one that editors make."""
    sizes = first.fingerprint.size, second.fingerprint.size
    covers = overlap(*sizes, transform)
    whole = exact and min(covers) > 0.99999
    contained, tilted = _is_contained(sizes, transform, 0), is_tilt(sizes, transform)
    cropped = framed = filled = 0
    if not contained or (not whole and sizes[0] == sizes[1] and min(covers) > 0.88):
        if not tilted or min(covers) < _MIN_PART:
            return None  # The camera moved.
        filled = grown_side(sizes, transform) or filled_side(
            first.cover.pixels, second.cover.pixels, transform
        )
    elif tilted and (grown := grown_side(sizes, transform)):
        filled = grown
    elif min(covers) < 0.998:
        side = 1 if covers[0] < covers[1] else -1
        outer, inner = (first, second) if side > 0 else (second, first)
        onto = np.linalg.inv(transform) if side > 0 else transform
        if _is_frame(outer.cover.pixels, footprint(inner.cover.pixels.shape, outer.cover.pixels.shape, onto)):
            framed = -side
        else:
            cropped = side
    mirrored, turn, zoom = is_mirrored(transform), abs(rotation_of(transform)), scale_of(transform)
    if tilted:
        turn = 90 * round(turn / 90)
    return Edit(
        zoom=zoom if whole or abs(zoom - 1) > 0.015 else 1.0,
        cropped=cropped,
        framed=framed,
        filled=filled,
        tilted=tilted,
        mirrored=mirrored,
        turned=turn > 0.5 and not (mirrored and turn > 179.5),
        doubtful=not whole,
    )


def _is_frame(pixels: np.ndarray, covered: np.ndarray) -> bool:
    """Whether what lies outside `covered` is plain, and equally wide on two opposite sides."""
    x, y, width, height = cv2.boundingRect(covered)
    margins = (x, covered.shape[1] - x - width), (y, covered.shape[0] - y - height)
    if not any(min(pair) >= 2 and abs(pair[0] - pair[1]) <= 2 for pair in margins):
        return False
    step = max(2, max(covered.shape) // 100)
    border = pixels[::step, ::step][covered[::step, ::step] == 0]
    return bool(np.mean(np.abs(border - np.median(border, axis=0)).max(axis=1) <= 6) > 0.6)


def _compare_frames(first: Picture, second: Picture, transform: np.ndarray, placed: Edit) -> Edit | Mismatch:
    """Every page or frame must be a copy of its counterpart. A stamp on only some is content."""
    codecs, covers = (first.codec, second.codec), (first.cover, second.cover)
    if first.fingerprint.frames == 1:
        return compare((covers[0].pixels, covers[1].pixels), codecs, transform, placed)
    edits: list[Edit] = []
    # Formats differ in which frame is the cover, which comes first; so it is asked for apart.
    early = sorted({cover.frame for cover in covers})
    for numbers in [*([number] for number in early), set(range(first.fingerprint.frames)).difference(early)]:
        streams = (decode_frames(each.data, None, only=numbers) for each in (first, second))
        for one, other in zip(*streams, strict=True):
            verdict: Edit | Mismatch = Mismatch.IN_PLACES
            if (one.pixels.shape, other.pixels.shape) == (covers[0].pixels.shape, covers[1].pixels.shape):
                verdict = compare((one.pixels, other.pixels), codecs, transform, placed)
            elif np.array_equal(one.pixels, other.pixels):
                verdict = placed
            if isinstance(verdict, Mismatch) or (edits and verdict.stamped != edits[0].stamped):
                return Mismatch.IN_PLACES if edits else verdict
            edits.append(verdict)
    finer = {edit.finer for edit in edits} - {0}
    doubtful = len(finer) > 1 or any(edit.doubtful or edit.changes != edits[0].changes for edit in edits)
    return edits[0]._replace(doubtful=doubtful, finer=sum(finer))
