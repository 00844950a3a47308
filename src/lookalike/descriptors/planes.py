"""Intermediate results that several descriptors of one picture compute only once."""

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import cv2
import numpy as np

from ..kernels import frozen, kernel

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
    """Memoise `function(array, *settings)` while one picture is described. Arrays come back read-only."""

    @functools.wraps(function)
    def remembered(array: Any, *settings: Hashable) -> Any:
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


@kernel
def _average_rows(rows: np.ndarray, total: np.ndarray, out: np.ndarray) -> None:
    """Area averaging down the rows. An input row is `new` units tall and an output row `old` units."""
    old, new = len(rows), len(out)
    for i in range(new):
        for x in range(len(total)):
            total[x] = 0
        for y in range(i * old // new, ((i + 1) * old - 1) // new + 1):
            overlap = min((y + 1) * new, (i + 1) * old) - max(y * new, i * old)
            row, weight = rows[y], np.float32(overlap / old)
            for x in range(len(total)):
                total[x] += weight * np.float32(row[x])
        result = out[i]
        for x in range(len(total)):
            result[x] = min(np.int32(np.rint(total[x])), 255)


@shared
def resized(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A uint8 image squashed to `width` × `height`, each new pixel the mean of the area that it covers."""
    # Whole rows at a time use vector instructions, which makes this quicker than OpenCV's INTER_AREA.
    for length in (height, width):
        rows, out = frozen(image).reshape(len(image), -1), np.empty((length, *image.shape[1:]), np.uint8)
        _average_rows(rows, np.empty(rows.shape[1], np.float32), out.reshape(length, -1))
        image = cv2.transpose(out)
    return image


@shared
def scaled_to(image: np.ndarray, side: int) -> np.ndarray:
    """Scaled up or down to a longer side of `side`, so that copies compare alike; 0 keeps the size."""
    height, width = image.shape[:2]
    scale = side / max(height, width)
    if side == 0 or scale == 1:
        return image
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return resized(image, *size) if scale < 1 else cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)
