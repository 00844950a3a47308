"""Content-based image search for photos and medical images."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import LookalikeError, ModelUnavailable, UnreadableImage, UsageError
from .version import __version__

if TYPE_CHECKING:
    from .images import read_image
    from .index import Index
    from .methods.listing import list_methods
    from .methods.plugins import register
    from .pictures.describing import describe, plot_network, quantize
    from .search.hits import Hit

# Imported on first use, so that `lookalike --help` need not load Numba, OpenCV or Pillow.
_HOMES = {
    "Hit": "search.hits",
    "Index": "index",
    "describe": "pictures.describing",
    "list_methods": "methods.listing",
    "plot_network": "pictures.describing",
    "quantize": "pictures.describing",
    "read_image": "images",
    "register": "methods.plugins",
}

__all__ = [
    "Hit",
    "Index",
    "LookalikeError",
    "ModelUnavailable",
    "UnreadableImage",
    "UsageError",
    "__version__",
    "describe",
    "list_methods",
    "plot_network",
    "quantize",
    "read_image",
    "register",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
