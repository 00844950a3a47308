"""A file's extended attributes. Python reads them only on Linux; on macOS the package xattr does."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...storage import is_local

if sys.platform == "darwin":
    import xattr

    _system: Any = xattr
else:
    _system: Any = os


def read_attributes(path: str) -> dict[str, bytes]:
    """Empty where the system or the drive has none, and for a file that is not local."""
    if not is_local(path):
        return {}
    attributes = {}
    with suppress(OSError, AttributeError):
        for name in _system.listxattr(path):
            with suppress(OSError):
                attributes[name] = _system.getxattr(path, name)
    return attributes


def write_attributes(path: str, attributes: Mapping[str, bytes]) -> None:
    """As far as the drive and the user's rights allow."""
    for name, value in attributes.items():
        with suppress(OSError, AttributeError):
            _system.setxattr(path, name, value)
