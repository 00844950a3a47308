"""Whether one picture is an edited copy of another, judged on every pixel of the smaller.

A copy is the other picture moved, under one tone curve, with the noise of a codec and perhaps a stamp.
Whatever else differs was in front of the camera.
"""

from enum import Enum, auto

import cv2
import numpy as np

from ...images.identity import Codec
from ...images.parts import is_label_image
from .alignment import Aligned, aligned
from .differences import Differences, Tolerance, differences, displacement
from .edit import Edit
from .provenance import new_detail, turned_source, was_reduced, with_grain
from .tilts import within_fill
from .tones import equalised, tone_shift
from .watermarks import stamped_side

_MAX_NOISE, _ZOOMED_NOISE, _STAMPED_NOISE = 1.5, 0.45, 0.9
"""A JPEG of quality 15 reaches the first. A part at another scale is also what a closer shot looks like, so it
has to fit better."""
_CLEAN = 0.5
"""With less noise, the pictures are surely aligned."""
_CODEC_SHIFT = 2.5
"""By so many levels a coarse JPEG may move a plain area."""
_SHARPER, _BLURRED = 0.05, 0.3
_MAX_DISPLACEMENT = 0.12
_NARROW = 64
"""Pictures that span fewer levels are also compared once stretched to so many."""
_EXACT, _LOSSY, _PALETTE = Tolerance(1, 0, 1), Tolerance(4, 0.01, 8), Tolerance(14, 0.1, 20)
_RESAMPLED, _MOVED, _ALTERED = Tolerance(4, 0.02, 8), Tolerance(5, 0.1, 10), Tolerance(7, 0.15, 20)
_SOFTENED = Tolerance(10, 0.25, 20)

Pixels = tuple[np.ndarray, np.ndarray]
Codecs = tuple[Codec, Codec]


class Mismatch(Enum):
    EVERYWHERE = auto()
    """Another transform may fit."""
    IN_PLACES = auto()


def compare(pixels: Pixels, codecs: Codecs, transform: np.ndarray, edit: Edit) -> Edit | Mismatch:
    """`edit` is what the transform itself does; the pixels add the rest."""
    pair = aligned(*pixels, transform)
    if edit.tilted:
        pair = within_fill(pair)
    if not pair.valid.any():
        return Mismatch.EVERYWHERE
    if not edit.larger and cv2.norm(pair.first, pair.second, cv2.NORM_INF, pair.valid) == 0:
        # Only a lossless file can be saved from another without any change.
        return edit._replace(source=codecs[0].lossless - codecs[1].lossless)
    labels = [codec.lossless and is_label_image(each) for each, codec in zip(pixels, codecs, strict=True)]
    if all(labels):  # Any value that differs is another label.
        is_reduction = cv2.norm(pair.first, pair.second, cv2.NORM_INF, pair.valid) == 0
        return edit._replace(doubtful=True) if is_reduction else Mismatch.EVERYWHERE
    if min(pair.valid.shape) < 8:  # too few pixels to tell noise from content
        return Mismatch.EVERYWHERE
    tolerance = _tolerance(codecs, transform, edit)
    if not (explained := _under_one_curve(pair, tolerance, edit)):
        return Mismatch.EVERYWHERE
    pair, found, edit = explained
    if _differ_within_their_range(pair, tolerance):
        return Mismatch.EVERYWHERE
    if abs(found.sharpening) > _BLURRED:
        edit = edit._replace(blurred=-int(np.sign(found.sharpening)))
    zoomed = edit.cropped and edit.larger
    if zoomed and edit.blurred:
        return Mismatch.EVERYWHERE
    if edit.larger and edit.blurred == edit.larger:
        found = _once_blurred(pair, edit.blurred)
    # A tone curve explains a little of any difference.
    if found.noise > (_ZOOMED_NOISE if zoomed else _MAX_NOISE) / (2 if edit.toned else 1):
        return Mismatch.EVERYWHERE
    if found.changed:
        clear = found.noise < _STAMPED_NOISE and found.glaring
        edit = edit._replace(stamped=stamped_side(pair, found.excess > 1) if clear else 0)
        if not edit.stamped:
            sure = found.noise < _CLEAN and (found.glaring or not edit.doubtful)
            return Mismatch.IN_PLACES if sure else Mismatch.EVERYWHERE
    # A palette may hide a change, and two lossless files that differ at all may differ in what matters.
    doubtful = (differences(pair, _LOSSY) if tolerance == _PALETTE else found).doubtful or tolerance == _EXACT
    edit = edit._replace(noise=found.noise, doubtful=edit.doubtful or doubtful or any(labels))
    if edit.cropped or edit.framed or edit.tilted:
        return edit
    if edit.mirrored or edit.turned:
        if edit.larger or edit.toned:
            return edit
        return edit._replace(
            source=turned_source(pair, aligned(*pixels[::-1], np.linalg.inv(transform)), codecs)
        )
    if pixels[0].shape == pixels[1].shape:
        exact = [codec.lossless and not codec.palette for codec in codecs]
        return with_grain(pair, codecs, edit._replace(lossless=exact[1] - exact[0])) or Mismatch.IN_PLACES
    return _with_scale(pixels, pair, codecs, found, edit) if edit.larger else edit


def frame_differences(pair: Aligned) -> Differences | None:
    """How the frames of two videos differ, if an encoder can have done it."""
    if not (explained := _under_one_curve(pair, _SOFTENED, Edit())):
        return None
    found = explained[1]
    return None if found.glaring or found.noise > _MAX_NOISE else found


def _tolerance(codecs: Codecs, transform: np.ndarray, edit: Edit) -> Tolerance:
    gifs = sum(codec.format == "GIF" for codec in codecs)
    if gifs != 1 and not edit.larger and np.abs(transform - np.rint(transform)).max() < 1e-6:
        return _EXACT if all(codec.lossless for codec in codecs) else _LOSSY
    return _PALETTE if gifs else _MOVED if edit.doubtful else _RESAMPLED


def _under_one_curve(
    pair: Aligned, tolerance: Tolerance, edit: Edit
) -> tuple[Aligned, Differences, Edit] | None:
    """The pair in the same tones, and how it then differs."""
    shift, found = tone_shift(pair), None
    if shift <= _CODEC_SHIFT:
        found = differences(pair, tolerance)
        if found.plain and tolerance == _EXACT:
            return None
        if found.plain or shift <= 1.2 + 2 * found.noise:
            return pair, found, edit
    if toned := equalised(pair):
        rest = differences(toned[0], _ALTERED)
        # Without detail, a curve would turn any picture into any other.
        if not rest.plain and (found is None or rest.noise < 0.9 * found.noise):
            return toned[0], rest, edit._replace(toned=True, **toned[1]._asdict())
    return (pair, found, edit) if found else None


def _differ_within_their_range(pair: Aligned, tolerance: Tolerance) -> bool:
    """What would be noise in a full range of tones may be all that a dim picture shows."""
    if np.ptp(pair.first[::8, ::8], axis=(0, 1)).max() >= _NARROW:
        return False
    both = np.vstack(pair[:2])
    lowest, span = both.min(axis=(0, 1)), int(np.ptp(both, axis=(0, 1)).max())
    if not 0 < span < _NARROW:
        return False
    first, second = (cv2.convertScaleAbs(each - lowest, alpha=_NARROW / span) for each in pair[:2])
    found = differences(Aligned(first, second, pair.valid), tolerance)
    return found.glaring or found.noise > _MAX_NOISE


def _once_blurred(pair: Aligned, softer: int) -> Differences:
    """The differences that remain when the sharper picture is made as soft as the other."""
    sharp, soft = pair[:2][::softer]
    blurs = (cv2.GaussianBlur(sharp, (0, 0), 0.5 * 1.25**step) for step in range(9))
    return differences(
        Aligned(min(blurs, key=lambda each: cv2.norm(each, soft)), soft, pair.valid), _SOFTENED
    )


def _with_scale(pixels: Pixels, pair: Aligned, codecs: Codecs, found: Differences, edit: Edit) -> Edit:
    """For one picture at two sizes: what the larger adds, and whether the smaller is in some way the finer."""
    small, large = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pixels[:: edit.larger])
    small_steps, large_steps = (codec.steps[:32].mean() for codec in codecs[:: edit.larger])
    sharper = edit.blurred == edit.larger or -edit.larger * found.sharpening > _SHARPER
    cleaner = found.noise > 0.3 and large_steps > 2 * small_steps * edit.zoom**edit.larger
    added = new_detail(small, large)
    small_first = pair if edit.larger > 0 else Aligned(pair.second, pair.first, pair.valid)
    reduced = (
        None
        if edit.toned
        else was_reduced(small_first, codecs[:: edit.larger][0], added, edit.slightly_resized)
    )
    source = -edit.larger if reduced is False else edit.larger if reduced and not sharper else 0
    return edit._replace(
        new_detail=added,
        source=source,
        finer=-edit.larger if sharper or cleaner else 0,
        doubtful=edit.doubtful or displacement(pair) > _MAX_DISPLACEMENT,
    )
