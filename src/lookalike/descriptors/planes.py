"""Intermediate results that several descriptors of one picture compute only once."""

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import cv2
import numpy as np

from ..kernels import frozen

Plane = TypeVar("Plane", bound=Callable[..., Any])

_memo: ContextVar[dict[Hashable, Any] | None] = ContextVar("planes", default=None)


@contextmanager
def sharing(memo: dict[Hashable, Any]) -> Iterator[None]:
    """Keep the results of `shared` functions in `memo` for as long as the block runs."""
    token = _memo.set(memo)
    try:
        yield
    finally:
        _memo.reset(token)


def shared(function: Plane) -> Plane:
    """Remember `function(array, *settings)` while one picture is described. Arrays come back read-only."""

    @functools.wraps(function)
    def remembered(array: np.ndarray, *settings: Hashable) -> Any:
        memo = _memo.get()
        if memo is None:
            memo = {}
        key = (function, id(array), settings)
        if key not in memo:
            result = function(array, *settings)
            # Holding the input stops its id from being reused.
            memo[key] = (frozen(result) if isinstance(result, np.ndarray) else result, array)
        return memo[key][0]

    return cast(Plane, remembered)


@shared
def grey(pixels: np.ndarray) -> np.ndarray:
    """BT.601 luma, uint8."""
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


@shared
def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Squashed to `width` × `height`, each new pixel the mean of the area that it covers."""
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def reduced(image: np.ndarray, side: int) -> np.ndarray:
    """Shrunk to a longer side of `side`; unchanged if it is no larger, or if `side` is 0."""
    height, width = image.shape[:2]
    scale = side / max(height, width)
    if not 0 < scale < 1:
        return image
    return resized(image, max(1, round(width * scale)), max(1, round(height * scale)))
