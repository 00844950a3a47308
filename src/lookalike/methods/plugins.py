"""Users' own descriptors, from Python or from files and packages that the command line loads."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..descriptors.registry import REGISTRY, Function, descriptor
from ..errors import LookalikeError, described, require
from ..rerankers import RERANKERS
from .recipes import RECIPES

_CHUNK = 16_384


def register(
    name: str,
    *,
    distance: str | Callable[[np.ndarray, np.ndarray], Any] = "l1",
    version: int = 1,
    dtype: str = "float32",
    histogram: bool = False,
    size: int | None = None,
    citation: str = "",
) -> Callable[[Function], Function]:
    """Make a function from RGB pixels to a vector usable in any method.

    The function's keyword parameters that default to a number or a word become the descriptor's.

    Parameters
    ----------
    name : str
    distance : str or callable
        A distance's name, or a function from a float32 query and matrix to the distance of each row.
    version : int
        Raise it when the output changes; the next run then computes the vectors again.
    dtype : "uint8", "float16" or "float32"
        How vectors are stored.
    histogram : bool
        Whether an embedding takes the square roots.
    size : int, optional
    citation : str
        These two are only listed.

    Returns
    -------
    callable
        A decorator, which leaves the function as it is.

    Examples
    --------
    >>> @lookalike.register("brightness", distance="l2")
    ... def brightness(pixels):
    ...     return pixels.mean(axis=(0, 1))
    >>> lookalike.describe(np.full((4, 4, 3), 9, np.uint8), "brightness").tolist()
    [9.0, 9.0, 9.0]
    """
    require(isinstance(name, str), 'Give the descriptor a name, as in @lookalike.register("mine").')
    require(is_free(name), f"The name {name!r} is built in; choose another.")
    scan = distance if isinstance(distance, str) else functools.partial(_scan_with, distance, name)
    return descriptor(
        name, distance=scan, version=version, dtype=dtype, histogram=histogram, size=size, citation=citation
    )


def _scan_with(
    distance: Callable[..., Any], name: str, query: np.ndarray, matrix: np.ndarray, out: np.ndarray
) -> None:
    for start in range(0, len(matrix), _CHUNK):
        rows = matrix[start : start + _CHUNK].astype(np.float32)
        try:
            found = np.asarray(distance(query.astype(np.float32), rows), np.float32)
        except Exception as error:
            raise LookalikeError(
                f"The distance(query, matrix) of {name} failed: {described(error)}"
            ) from error
        if found.shape != (len(rows),) or not np.isfinite(found).all():
            raise LookalikeError(
                f"The distance(query, matrix) of {name} must return a finite number for each row."
            )
        out[start : start + _CHUNK] = found


def is_free(name: str) -> bool:
    built_in = name in REGISTRY and REGISTRY[name].built_in
    return not built_in and name not in {"embed", *RECIPES, *RERANKERS}


@functools.cache
def load_plugins() -> None:
    """Import the files in LOOKALIKE_PLUGINS and the packages with a `lookalike.plugins` entry point."""
    from importlib.metadata import entry_points

    for entry in entry_points(group="lookalike.plugins"):
        _load(entry.module)
    for name in filter(None, os.environ.get("LOOKALIKE_PLUGINS", "").split(os.pathsep)):
        file = Path(name).resolve()
        if not (file.is_file() and file.suffix == ".py" and "." not in file.stem):
            raise LookalikeError(f"LOOKALIKE_PLUGINS names {name}, which is not a file called like mine.py.")
        # Workers inherit the search path, and so find the module too.
        sys.path.append(str(file.parent))
        if Path(getattr(_load(file.stem), "__file__", None) or "").resolve() != file:
            raise LookalikeError(f"Another module is already called {file.stem}; rename {name}.")


def _load(module: str) -> object:
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise LookalikeError(f"Plug-in {module} failed to load: {described(error)}") from error
