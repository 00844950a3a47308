"""Blurry, dark, overexposed, blank and odd-sized pictures.

Each limit is a share of what is usual in the data set, within fixed bounds. So a set of soft X-rays or of pale
pages is not flagged as a whole.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..duplicates.content_cache import open_cache
from .data_set import DataSet
from .measures import MEASURES, NAME, measure
from .results import Finding

_FEWEST = 8
"""Fewer pictures do not show what is usual."""
_ODD_SIZE, _ODD_SHAPE = 2.5, 3.2


class Fault(NamedTuple):
    """A check that fails if a picture's value is below a `share` of the set's upper quartile, within `bounds`."""

    value: Callable[[np.ndarray], np.ndarray]
    share: float
    bounds: tuple[float, float]
    reason: str

    def severity(self, measures: np.ndarray) -> np.ndarray:
        """For each picture, the limit over its value; above 1 it has the fault."""
        values = self.value(measures)
        limit = self.share * np.quantile(values, 0.75) if len(values) >= _FEWEST else np.inf
        return np.clip(limit, *self.bounds) / np.maximum(values, 1e-3)


def _detail(measures: np.ndarray) -> np.ndarray:
    """Contrast, weighted up in a very dark or pale picture, whose faint edges still show something."""
    headroom = np.minimum(measures["highlight"], 255 - measures["shadow"])
    return measures["contrast"] * np.maximum(1, 64 / (headroom + 16))


FAULTS = {
    "blank": Fault(_detail, 0.05, (4.5, 8), "contrast {contrast:.0f} of 255"),
    "dark": Fault(lambda each: each["highlight"], 0.4, (20, 82), "highlights at {highlight:.0f} of 255"),
    "overexposed": Fault(lambda each: 255 - each["shadow"], 0.5, (15, 115), "shadows at {shadow:.0f} of 255"),
    "blurry": Fault(lambda each: each["sharpness"], 0.7, (0.27, 0.385), "sharpness {sharpness:.2f}"),
}
"""A picture is given only the first that it has, as that explains the later ones."""
KINDS = (*FAULTS, "odd_sized")


def check_pixels(data: DataSet) -> dict[str, list[Finding]]:
    everything, streamed = data.files(), data.inventory.streamed
    files = {digest: each for digest, each in everything.items() if digest not in streamed}
    if passed_over := len(everything) - len(files):
        data.notes.append(f"Videos and volumes, whose pixels are not checked: {passed_over:,}.")
    with open_cache(data.catalogue.folder, data.options.progress) as pictures:
        pictures.paths = {digest: [file.path for file in each] for digest, each in files.items()}
        records = pictures.of_each(NAME, list(files), measure, bytes, "Checking pictures")
        data.inventory.give_up(pictures.failed)
    if not records:
        return {}
    measures, rows = np.frombuffer(b"".join(records.values()), MEASURES), [files[each] for each in records]

    def listed(severity: np.ndarray, reason: str) -> list[Finding]:
        def described(row: int) -> str:
            return reason.format(**dict(zip(MEASURES.names or (), measures[row], strict=True)))

        return data.worst(rows, severity / (1 + severity), severity > 1, described)

    found, explained = {}, np.zeros(len(measures), bool)
    for kind, fault in FAULTS.items():
        severity = np.where(explained, 0, fault.severity(measures))
        found[kind] = listed(severity, fault.reason)
        explained |= severity > 1
    oddness = _oddness(measures["width"], measures["height"])
    return found | {"odd_sized": listed(oddness, "{width:.0f} × {height:.0f} pixels")}


def _oddness(widths: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Above 1 for a picture that is far smaller, larger or more drawn out than the middle half of them."""
    sizes, shapes = np.log(widths * heights) / 2, np.abs(np.log(widths / heights))
    small, large = np.quantile(sizes, [0.25, 0.75], method="nearest")
    reach = max(np.log(_ODD_SIZE), 1.5 * (large - small))
    longest = max(np.log(_ODD_SHAPE), np.log(2) + np.quantile(shapes, 0.75, method="lower"))
    return np.maximum(np.maximum(small - sizes, sizes - large) / reach, shapes / longest)
