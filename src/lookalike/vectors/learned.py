"""The learned embedding: an ordinary one, joined with what is believed about each picture's class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .classes import Calibration, Classifier
from .projection import Projection, Raw

_MAX_CLASS_AXES = 64
_WIDTH_STEP = 16
"""FAISS's codes must divide the width."""
_REMOTE = np.array([1.2, 1.5], np.float32)
"""In units of the remoteness that nearly all labelled pictures stay within."""
_CHUNK = 1024
_OF_A_MATRIX = ("sample", "tiebreaks", "lists", "listed")
"""The arrays that lie beside a projection's own."""


def class_axes(classes: int, base_width: int) -> np.ndarray:
    """A unit row for each class: at right angles if they are few, and else as nearly as chance has it."""
    width = min(classes, _MAX_CLASS_AXES)
    width += -(base_width + width) % _WIDTH_STEP
    if classes <= width:
        return np.eye(classes, width, dtype=np.float32)
    axes, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((classes, width), np.float32))
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def class_parts(
    beliefs: Callable[[np.ndarray], np.ndarray], axes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """The product of two points' parts is the probability that they are of one class."""
    chunks = np.array_split(points, len(points) // _CHUNK + 1)
    return np.concatenate([beliefs(chunk) @ axes for chunk in chunks])


def joined(points: np.ndarray, parts: np.ndarray, weight: float) -> np.ndarray:
    """Unit vectors. A certain class makes up `weight` of the cosine, and the looks whatever the class leaves."""
    rest = 1 - weight * np.vecdot(parts, parts)[:, None]
    return np.hstack([np.sqrt(rest) * points, weight**0.5 * parts])


def model_arrays(
    base: Projection, classifier: Classifier, taught: np.ndarray, weight: float, sample: Raw
) -> dict[str, np.ndarray]:
    """All that `LearnedProjection` needs. `taught` is the class by content id, or −1; `sample` is labelled."""
    reach = np.quantile(base.with_remoteness(sample)[1], 0.98)
    return {
        "reach": np.array([max(reach, 1e-9)], np.float32),
        **{name: array for name, array in base.arrays.items() if name not in _OF_A_MATRIX},
        "landmarks": classifier.landmarks,
        "weights": classifier.weights,
        "calibration": np.array(classifier.calibration[:2]),
        "familiar": classifier.calibration.familiar,
        "class_axes": class_axes(classifier.weights.shape[1], classifier.landmarks.shape[1]),
        "class_weight": np.array([weight]),
        "taught": taught.astype(np.int32),
    }


@dataclass(frozen=True)
class LearnedProjection(Projection):
    """Its `embedding` is the ordinary one, with the fit that the classifier learnt on."""

    @cached_property
    def classifier(self) -> Classifier:
        sharpness, noise = self.arrays["calibration"].tolist()
        calibration = Calibration(sharpness, noise, self.arrays["familiar"])
        return Classifier(self.arrays["landmarks"], self.arrays["weights"], calibration)

    def _looks(self, raw: Raw) -> tuple[np.ndarray, np.ndarray]:
        """The ordinary vectors; and a column that fades from 1 to 0 for pictures far beyond the labelled ones.

        Among scans a photograph is remote, but once projected to unit length it is as near to some as they are.
        """
        points, remoteness = self.with_remoteness(raw)
        near, far = _REMOTE * self.arrays["reach"]
        return points, ((far - remoteness) / (far - near)).clip(0, 1)[:, None]

    def opinions(self, raw: Raw) -> tuple[np.ndarray, np.ndarray]:
        """The classifier's probabilities and its beliefs."""
        points, nearness = self._looks(raw)
        return self.classifier.probabilities(points), nearness * self.classifier.beliefs(points)

    def rows(self, raw: Raw, contents: np.ndarray) -> np.ndarray:
        """A labelled picture has its label, and any other the classifier's beliefs."""
        (points, nearness), axes, taught = self._looks(raw), self.arrays["class_axes"], self.arrays["taught"]
        codes = np.where(contents < len(taught), taught.take(contents, mode="clip"), -1)
        parts, unknown = axes[codes], codes < 0
        parts[unknown] = nearness[unknown] * class_parts(self.classifier.beliefs, axes, points[unknown])
        return joined(points, parts, self.arrays["class_weight"].item())

    def parts(self, raw: Raw) -> np.ndarray:
        """Of pictures that are not in the index, as the one block that it is."""
        return self.rows(raw, np.zeros(len(next(iter(raw.values()))), int))[None]
