"""Pixel-wise error measures between two pictures, in grey."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..descriptors.planes import grey, resized


@dataclass(frozen=True)
class Fidelity:
    mse: float
    rmse: float
    psnr: float
    """In decibels; infinite for identical pictures."""
    image_fidelity: float
    """1 − Σ(first − second)² / Σ first²; minus infinity if only the first is all black."""
    resized: bool
    """Whether the second picture was brought to the first one's size."""


def fidelity(first: np.ndarray, second: np.ndarray) -> Fidelity:
    """Compare `second` with the reference `first`; both are uint8 RGB."""
    reference, other = grey(first), grey(second)
    height, width = reference.shape
    error = cv2.norm(reference, resized(other, width, height), cv2.NORM_L2SQR)
    was_resized = other.shape != reference.shape
    if not error:
        return Fidelity(0.0, 0.0, math.inf, 1.0, was_resized)
    mse, signal = error / reference.size, cv2.norm(reference, cv2.NORM_L2SQR)
    lost = error / signal if signal else math.inf
    return Fidelity(mse, math.sqrt(mse), 10 * math.log10(255**2 / mse), 1 - lost, was_resized)
