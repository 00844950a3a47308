"""Silence for the decoding libraries, in the decoding thread alone.

They warn and log about every oddity of real files. `warnings.catch_warnings` is no help: it is not
thread-safe, and it would hide the host program's own warnings.
"""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Decoding(threading.local):
    """Stands in for a warning filter's message pattern, and serves as a logging filter."""

    active = False

    def match(self, message: str) -> bool:
        return self.active

    def filter(self, record: logging.LogRecord) -> bool:
        return not self.active


_decoding = _Decoding()
_IGNORE = ("ignore", _decoding, Warning, None, 0)

for _name in ("PIL.TiffImagePlugin", "imagecodecs", "pydicom", "pydicom.pixels.decoders.base", "tifffile"):
    logging.getLogger(_name).addFilter(_decoding)


@contextmanager
def quietly() -> Iterator[None]:
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE)
    _decoding.active = True
    try:
        yield
    finally:
        _decoding.active = False
        if _IGNORE in filters:
            filters.remove(_IGNORE)
