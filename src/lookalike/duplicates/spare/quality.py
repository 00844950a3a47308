"""Which of two copies is the original, and what one holds that the other lacks."""

from typing import NamedTuple

import numpy as np

from ...images.parts import CAMERA, DEPTH, DICOM, HARMLESS, SENSOR, TRANSPARENCY, EmbeddedMetadata
from ..compare.edit import Edit
from ..compare.fingerprints import Fingerprint


class Facts(NamedTuple):
    fingerprint: Fingerprint
    embedded: EmbeddedMetadata

    @property
    def pixels(self) -> int:
        return self.fingerprint.size[0] * self.fingerprint.size[1]

    def has(self, *labels: str) -> bool:
        return any(label in labels for label in self.embedded.values())


def advantage(first: Facts, second: Facts, edit: Edit) -> tuple[int, str]:
    """1 if the second is the better copy and −1 if the first is, with the reason; 0 if neither is."""

    def side(*labels: str) -> int:
        return second.has(*labels) - first.has(*labels)

    whole = -edit.cropped
    if whole and (second.pixels / first.pixels) ** whole < 0.5:
        whole = 0  # a thumbnail of the whole is worth less than a large part
    enlarged = _is_enlarged(edit, side(CAMERA), (second if edit.larger > 0 else first).has(CAMERA))
    dated = (second.fingerprint.shot.clock is not None) - (first.fingerprint.shot.clock is not None)
    signs = [
        (side(SENSOR), "the camera's RAW file"),
        (side(DICOM), "the DICOM original"),
        (-edit.trimmed, "the whole video"),
        (-edit.filled, "has no filled corners"),
        (whole, "the whole picture"),
        (-edit.larger if enlarged else 0, "the original; a larger copy adds no detail"),
        (edit.larger, "the most pixels"),
        (-edit.stamped, "has no stamp"),
        (-edit.framed, "has no frame"),
        (-edit.greyed, "has its colour"),
        (-edit.clipped, "has its highlights"),
        (side(CAMERA), "has the camera's data"),
        (-edit.blurred, "the sharpest"),
        (side(DEPTH), "has the most bits"),
        (side(TRANSPARENCY), "has its transparency"),
        (0 if edit.changes else edit.finer, "the least compressed"),
        (dated, "has the capture time"),
        (edit.source, "the others were saved from it"),
        (edit.lossless, "lossless"),
        (bool(lacked(second, first)) - bool(lacked(first, second)), "has the most metadata"),
    ]
    return next(((sign, reason) for sign, reason in signs if sign), (0, "the oldest"))


def _is_enlarged(edit: Edit, camera: int, larger_from_camera: bool) -> bool:
    """Whether the larger picture was made from the smaller. A soft original also adds little to its reduction."""
    if not edit.larger:
        return False
    if edit.source:
        return edit.source == -edit.larger and not (larger_from_camera and camera)
    softer = edit.finer == -edit.larger
    if camera == -edit.larger:
        return softer or edit.new_detail < 0.12 or edit.slightly_resized
    if larger_from_camera:
        return edit.new_detail < (0.03 if softer else 0.015)
    return edit.new_detail < (0.12 if softer else 0.03)


def lacked(copy: Facts, best: Facts) -> list[str]:
    """What the copy holds, besides its pixels, that the best lacks."""
    labels = {label for key, label in copy.embedded.items() if key not in best.embedded} - {HARMLESS}
    if copy.fingerprint.shot.says_more_than(best.fingerprint.shot):
        labels.add("a capture time")
    return sorted(labels)


def _may_be_original(smaller: Facts, best: Facts, edit: Edit) -> bool:
    if edit.source:
        return edit.source > 0
    if edit.slightly_resized:  # Their detail does not tell a slight reduction from a slight enlargement.
        return smaller.has(CAMERA) or not best.has(CAMERA)
    return edit.new_detail < 0.055 and not best.has(CAMERA)


def objection(copy: Facts, best: Facts, edit: Edit) -> str | None:
    """Why the copy, which `edit` makes of the best, is not spare; None if it is."""
    if edit.trimmed > 0:
        return "a stretch of the best, from {}:{:02} on".format(*divmod(int(edit.start), 60))
    if edit.changes:
        return "an edited version"
    if edit.sampled:
        return "another version of the video, which may have other sound or tags"
    if np.greater(copy.fingerprint.size, best.fingerprint.size).any():
        return "has more pixels than the best"
    if edit.finer > 0:
        return "has fine detail that the best lacks"
    if edit.lossless > 0:
        return "is lossless, and the best is not"
    if edit.larger and _may_be_original(copy, best, edit):
        return "may be the original, of which the best is an enlargement"
    if edit.doubtful:
        return "differs slightly from the best"
    if labels := lacked(copy, best):
        return f"has {' and '.join(filter(None, [', '.join(labels[:-1]), labels[-1]]))} that the best lacks"
    return None
