"""Pure functions from pixels to a vector. Importing a module of this package registers its descriptors."""

import importlib
import pkgutil

from .registry import REGISTRY, Descriptor

__all__ = ["REGISTRY", "Descriptor"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
