"""The learned embedding: a base embedding, concatenated with each picture's class probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .classes import Calibration, Classifier
from .projection import Projection, RawVectors

_MAX_CLASS_AXES = 64
_WIDTH_STEP = 16
"""FAISS's codes must divide the width."""
_OUTLIER_RANGE = np.array([1.2, 1.5], np.float32)
"""The offsets over which a picture becomes an outlier, in units of the labelled pictures' 98th percentile."""
_CHUNK = 1024
_MATRIX_ARRAYS = ("sample", "tiebreaks", "lists", "listed")
"""The arrays that are stored with a projection's but belong to its matrix."""


def class_axes(classes: int, base_width: int) -> np.ndarray:
    """A unit row for each class: orthogonal if they are few, and otherwise random and nearly orthogonal."""
    width = min(classes, _MAX_CLASS_AXES)
    width += -(base_width + width) % _WIDTH_STEP
    if classes <= width:
        return np.eye(classes, width, dtype=np.float32)
    axes, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((classes, width), np.float32))
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def class_vectors(
    predict: Callable[[np.ndarray], np.ndarray], axes: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """A vector for each point. The inner product of two is the probability that they share a class."""
    chunks = np.array_split(points, len(points) // _CHUNK + 1)
    return np.concatenate([predict(chunk) @ axes for chunk in chunks])


def join_with_classes(points: np.ndarray, parts: np.ndarray, weight: float) -> np.ndarray:
    """Unit vectors. A certain class makes up `weight` of the cosine, and appearance the rest."""
    rest = 1 - weight * np.vecdot(parts, parts)[:, None]
    return np.hstack([np.sqrt(rest) * points, weight**0.5 * parts])


def model_arrays(
    base: Projection, classifier: Classifier, labels: np.ndarray, weight: float, sample: RawVectors
) -> dict[str, np.ndarray]:
    """All that `LearnedProjection` needs. `labels` is the class by content id, or −1; `sample` is labelled."""
    reach = np.quantile(base.transform_with_offsets(sample)[1], 0.98)
    return {
        "reach": np.array([max(reach, 1e-9)], np.float32),
        **{name: array for name, array in base.arrays.items() if name not in _MATRIX_ARRAYS},
        "landmarks": classifier.landmarks,
        "weights": classifier.weights,
        "calibration": np.array(classifier.calibration[:2]),
        "familiar": classifier.calibration.novelty_thresholds,
        "class_axes": class_axes(classifier.weights.shape[1], classifier.landmarks.shape[1]),
        "class_weight": np.array([weight]),
        "taught": labels.astype(np.int32),
    }


@dataclass(frozen=True)
class LearnedProjection(Projection):
    """Its `embedding` is the base one, with the fit that the classifier was trained on."""

    @cached_property
    def classifier(self) -> Classifier:
        inverse_temperature, noise = self.arrays["calibration"].tolist()
        calibration = Calibration(inverse_temperature, noise, self.arrays["familiar"])
        return Classifier(self.arrays["landmarks"], self.arrays["weights"], calibration)

    def _embed(self, raw: RawVectors) -> tuple[np.ndarray, np.ndarray]:
        """The base vectors; and a column that fades from 1 to 0 for pictures far beyond the labelled ones.

        Among scans a photograph is an outlier, but at unit length it is as near to some as they are to each other.
        """
        points, offsets = self.transform_with_offsets(raw)
        near, far = _OUTLIER_RANGE * self.arrays["reach"]
        return points, ((far - offsets) / (far - near)).clip(0, 1)[:, None]

    def predict(self, raw: RawVectors) -> tuple[np.ndarray, np.ndarray]:
        """The closed-set and the open-set probabilities, each of shape (pictures, classes)."""
        points, inlier_weights = self._embed(raw)
        open_set = inlier_weights * self.classifier.open_set_probabilities(points)
        return self.classifier.probabilities(points), open_set

    def rows(self, raw: RawVectors, contents: np.ndarray) -> np.ndarray:
        """Rows of indexed pictures. A labelled one gets its label, and any other its open-set probabilities."""
        points, inlier_weights = self._embed(raw)
        axes, labels = self.arrays["class_axes"], self.arrays["taught"]
        codes = np.where(contents < len(labels), labels.take(contents, mode="clip"), -1)
        parts, unknown = axes[codes], codes < 0
        parts[unknown] = inlier_weights[unknown] * class_vectors(
            self.classifier.open_set_probabilities, axes, points[unknown]
        )
        return join_with_classes(points, parts, self.arrays["class_weight"].item())

    def parts(self, raw: RawVectors) -> np.ndarray:
        """Rows of pictures that are not in the index, as a single block: (1, pictures, width)."""
        return self.rows(raw, np.zeros(len(next(iter(raw.values()))), int))[None]
