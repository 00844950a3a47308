"""Users' own descriptors, from Python or from files and packages that the command line loads."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..descriptors.registry import REGISTRY, Function, descriptor, require
from ..errors import LookalikeError
from .recipes import RECIPES, RERANKERS


def register(name: str, **facts: Any) -> Callable[[Function], Function]:
    """Make a function from RGB pixels to a vector usable, as `name`, in any method.

    Its keyword parameters become the descriptor's. `facts` may give `distance`, `version`, `dtype`,
    `histogram`, `size` and `citation`; see `lookalike.descriptors.Descriptor`.

        @lookalike.register("brightness", distance="l2")
        def brightness(pixels):
            return pixels.mean(axis=(0, 1))
    """
    require(is_free(name), f"The name {name!r} is built in; choose another.")
    return descriptor(name, **facts)


def is_free(name: str) -> bool:
    built_in = name in REGISTRY and REGISTRY[name].function.__module__.startswith("lookalike.")
    return not built_in and name not in {"embed", *RECIPES, *RERANKERS}


@functools.cache
def load_plugins() -> None:
    """Import the files in LOOKALIKE_PLUGINS and the packages with a `lookalike.plugins` entry point."""
    from importlib.metadata import entry_points

    modules = [entry.module for entry in entry_points(group="lookalike.plugins")]
    for name in filter(None, os.environ.get("LOOKALIKE_PLUGINS", "").split(os.pathsep)):
        file = Path(name).resolve()
        if not file.is_file():
            raise LookalikeError(f"LOOKALIKE_PLUGINS names {name}, which is not a file.")
        # Workers inherit the search path, and so find the module too.
        sys.path.append(str(file.parent))
        modules.append(file.stem)
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise LookalikeError(
                f"Plug-in {module} failed to load: {type(error).__name__}: {error}"
            ) from error
