"""Whether one picture is a copy of another, judged on every pixel of the smaller.

A copy is the other picture moved, under one tone curve, with the noise of a codec and perhaps a stamp.
Whatever else differs was in front of the camera.
"""

import math
from collections.abc import Callable
from enum import Enum
from functools import cached_property

import cv2
import numpy as np

from ..images import Decoded, decode, decode_frames
from ..images.identity import jpeg_table, stored_values
from .alignment import Aligned, aligned, footprint, guesses, overlap, refined, zoom_of
from .differences import Differences, Tolerance, differences
from .edits import Edit
from .provenance import Codec, new_detail, turned_source, with_grain
from .sketches import Sketch
from .stamps import stamped_side
from .tones import equalised, tone_shift

_MIN_PART = 0.1
"""The least share of a picture that a crop keeps."""
_MAX_NOISE, _ZOOMED_NOISE, _STAMPED_NOISE = 1.5, 0.45, 0.9
"""A part at another scale is also what a closer shot looks like, so it has to fit better. So has a
picture that needs a tone curve, as that explains a little of any difference."""
_CODEC_SHIFT = 2.5
"""By so many levels a coarse JPEG may move a plain area."""
_DOUBT = 0.85
_SHARPER, _BLURRED = 0.04, 0.3
_EXACT, _LOSSY, _PALETTE = Tolerance(1, 0, 1), Tolerance(4, 0.01, 8), Tolerance(14, 0.1, 20)
_RESAMPLED, _MOVED, _TONED = Tolerance(4, 0.02, 8), Tolerance(5, 0.1, 10), Tolerance(7, 0.15, 20)


class Miss(Enum):
    UNRELATED = "unrelated"
    """Told from the sketches, so it cost little."""
    DIFFERENT = "different"


class Picture:
    """A sketch, and the file's content once it is needed."""

    def __init__(self, sketch: Sketch, read: Callable[[], bytes]) -> None:
        self.sketch, self._read = sketch, read

    @cached_property
    def data(self) -> bytes:
        return self._read()

    @cached_property
    def cover(self) -> Decoded:
        return decode(self.data, None)

    @cached_property
    def codec(self) -> Codec:
        kind = str(self.cover.metadata["format"])
        return Codec(kind, jpeg_table(self.data)) if kind == "JPEG" else Codec(kind)


def judge(first: Picture, second: Picture) -> Edit | Miss:
    if first.sketch.frames != second.sketch.frames:
        return Miss.UNRELATED
    if first.sketch.shot.instance is not None and second.sketch.shot.instance is not None:
        return Edit() if stored_values(first.data) == stored_values(second.data) else Miss.DIFFERENT
    sizes, tried = (first.sketch.size, second.sketch.size), list[np.ndarray]()
    for transform, exact in guesses(first.sketch, second.sketch):
        if not exact:
            if not _is_contained(sizes, transform, 0.03):
                continue
            transform = refined(first.cover.pixels, second.cover.pixels, transform)
        if any(np.abs(transform - each).max() < 1e-6 for each in tried):
            continue
        tried.append(transform)
        placed = _placement(first, second, transform, exact)
        if placed and (edit := _compare_frames(first, second, transform, placed)):
            return edit
    return Miss.DIFFERENT if tried else Miss.UNRELATED


def _is_contained(
    sizes: tuple[tuple[int, int], tuple[int, int]], transform: np.ndarray, slack: float
) -> bool:
    """A crop or a frame leaves one picture inside the other, to within a pixel. A camera that moved does not."""
    covers = overlap(*sizes, transform)
    inside = any(
        cover >= 1 - slack - 1.2 / max(16, min(size)) for cover, size in zip(covers, sizes, strict=True)
    )
    return inside and min(covers) >= _MIN_PART - slack


def _placement(first: Picture, second: Picture, transform: np.ndarray, exact: bool) -> Edit | None:
    """What the transform itself says was done, if it is one that editors make."""
    sizes = first.sketch.size, second.sketch.size
    covers = overlap(*sizes, transform)
    if not _is_contained(sizes, transform, 0) or (not exact and sizes[0] == sizes[1] and min(covers) > 0.94):
        return None
    cropped = framed = 0
    if min(covers) < 0.998:
        side = 1 if covers[0] < covers[1] else -1
        outer, inner = (first, second) if side > 0 else (second, first)
        onto = np.linalg.inv(transform) if side > 0 else transform
        if _is_frame(outer.cover.pixels, footprint(inner.cover.pixels.shape, outer.cover.pixels.shape, onto)):
            framed = -side
        else:
            cropped = side
    mirrored = bool(np.linalg.det(transform) < 0)
    # A mirror image keeps "down" where it is, so the turn is read from that direction.
    turn = abs(math.degrees(math.atan2(transform[0, 1], transform[1, 1])))
    zoom = zoom_of(transform)
    return Edit(
        zoom=zoom if (exact and not cropped and not framed) or abs(zoom - 1) > 0.015 else 1.0,
        cropped=cropped,
        framed=framed,
        mirrored=mirrored,
        turned=turn > 0.5 and not (mirrored and turn > 179.5),
        doubtful=not exact,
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


def _compare_frames(first: Picture, second: Picture, transform: np.ndarray, placed: Edit) -> Edit | None:
    """Every page or frame must be the same edit of its counterpart."""
    if first.sketch.frames == 1:
        return _compare(first, second, (first.cover.pixels, second.cover.pixels), transform, placed)
    edits: list[Edit] = []
    # Formats differ in which frame is the cover, which comes first; so it is asked for apart.
    covers = {first.cover.frame, second.cover.frame}
    for numbers in [*([cover] for cover in covers), set(range(first.sketch.frames)) - covers]:
        streams = (decode_frames(each.data, None, only=numbers) for each in (first, second))
        for one, other in zip(*streams, strict=True):
            if (one.pixels.shape, other.pixels.shape) == (
                first.cover.pixels.shape,
                second.cover.pixels.shape,
            ):
                edit = _compare(first, second, (one.pixels, other.pixels), transform, placed)
            else:
                edit = placed if np.array_equal(one.pixels, other.pixels) else None
            if edit is None or (edits and edit.stamped != edits[0].stamped):
                return None
            edits.append(edit)
    finer = {edit.finer for edit in edits} - {0}
    doubtful = len(finer) > 1 or any(edit.doubtful or edit.changes != edits[0].changes for edit in edits)
    return edits[0]._replace(doubtful=doubtful, finer=sum(finer))


def _compare(
    first: Picture, second: Picture, pixels: tuple[np.ndarray, np.ndarray], transform: np.ndarray, edit: Edit
) -> Edit | None:
    pair = aligned(*pixels, transform)
    if not pair.valid.any():
        return None
    if not edit.larger and cv2.norm(pair.first, pair.second, cv2.NORM_INF, pair.valid) == 0:
        # Only a lossless file can be saved from another without any change.
        return edit._replace(source=first.codec.lossless - second.codec.lossless)
    in_place = not edit.larger and not edit.changes and pixels[0].shape == pixels[1].shape
    tolerance = _tolerance(first, second, transform, edit)
    found = differences(pair, tolerance)
    if found.plain and tolerance == _EXACT:
        return None
    if (shift := tone_shift(pair)) > 0.8 + 2 * min(found.noise, 0.8):
        # Without detail, a tone curve would turn any picture into any other.
        toned = None if found.plain else equalised(pair)
        rest = differences(toned[0], _TONED) if toned else found
        if toned and (shift > _CODEC_SHIFT or rest.noise < 0.9 * found.noise):
            (pair, (lift, clipped, greyed)), found, tolerance = toned, rest, _TONED
            edit = edit._replace(toned=True, lift=lift, clipped=clipped, greyed=greyed)
        elif shift > _CODEC_SHIFT:
            return None
    edit = edit._replace(blurred=-int(np.sign(found.sharpening)) if abs(found.sharpening) > _BLURRED else 0)
    zoomed = edit.cropped and edit.larger
    if edit.larger and edit.blurred == edit.larger and not zoomed:
        found = _once_blurred(pair, edit.blurred)
    if found.noise > (_ZOOMED_NOISE if zoomed else _MAX_NOISE) / (2 if edit.toned else 1):
        return None
    if (marks := found.excess > 1).any():
        if (
            found.noise > _STAMPED_NOISE
            or found.excess.max() < 1.5
            or not (side := stamped_side(pair, marks))
        ):
            return None
        edit = edit._replace(stamped=side)
    # Two lossless files that differ at all may differ in what matters; a palette may hide a change.
    doubtful = edit.doubtful or tolerance == _EXACT or bool(found.excess.max() > _DOUBT)
    if tolerance == _PALETTE and not doubtful:
        doubtful = bool(differences(pair, _LOSSY).excess.max() > _DOUBT)
    edit = edit._replace(noise=found.noise, doubtful=doubtful)
    if in_place:
        return with_grain(pair, (first.codec, second.codec), edit)
    if (edit.mirrored or edit.turned) and not (edit.larger or edit.cropped or edit.framed or edit.toned):
        on_second = aligned(pixels[1], pixels[0], np.linalg.inv(transform))
        return edit._replace(source=turned_source(pair, on_second, (first.codec, second.codec)))
    if edit.larger and not (edit.cropped or edit.framed or edit.mirrored or edit.turned):
        small, large = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pixels[:: edit.larger])
        sharper = edit.blurred == edit.larger or -edit.larger * found.sharpening > _SHARPER
        return edit._replace(new_detail=new_detail(small, large), finer=-edit.larger if sharper else 0)
    return edit


def _tolerance(first: Picture, second: Picture, transform: np.ndarray, edit: Edit) -> Tolerance:
    if (first.codec.format == "GIF") != (second.codec.format == "GIF"):
        return _PALETTE
    if np.abs(transform - np.rint(transform)).max() < 1e-6 and not edit.larger:
        return _EXACT if first.codec.lossless and second.codec.lossless else _LOSSY
    if first.codec.format == "GIF":
        return _PALETTE
    return _MOVED if edit.doubtful or edit.cropped or edit.framed else _RESAMPLED


def _once_blurred(pair: Aligned, softer: int) -> Differences:
    """The differences that remain when the sharper picture is made as soft as the other."""
    sharp, soft = pair[:2][::softer]
    blurs = (cv2.GaussianBlur(sharp, (0, 0), 0.5 * 1.25**step) for step in range(9))
    blurred = min(blurs, key=lambda each: cv2.norm(each, soft))
    return differences(Aligned(*(blurred, soft)[::softer], pair.valid), _MOVED)  # type: ignore[call-arg]
