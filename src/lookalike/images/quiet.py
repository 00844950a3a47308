"""Silence for the decoding libraries, in the decoding thread alone.

They warn and log about every oddity of real files. `warnings.catch_warnings` is no help: it is not
thread-safe, and it would hide the host program's own warnings.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_decoding = ContextVar("decoding", default=False)


class _WhileDecoding(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _decoding.get()


class DecoderWarning(Warning, metaclass=_WhileDecoding):
    """The category of every warning that arises while this thread decodes, and of no other."""


for _name in ("PIL.TiffImagePlugin", "imagecodecs", "pydicom", "pydicom.pixels.decoders.base", "tifffile"):
    logging.getLogger(_name).addFilter(lambda record: not _decoding.get())


@contextmanager
def quietly() -> Iterator[None]:
    # Only when another has got ahead of it: any change makes Python repeat warnings already shown.
    if not warnings.filters or warnings.filters[0][2] is not DecoderWarning:
        warnings.simplefilter("ignore", DecoderWarning)
    token = _decoding.set(True)
    try:
        yield
    finally:
        _decoding.reset(token)
