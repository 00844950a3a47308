"""Which storage a path belongs to."""

from collections.abc import Iterator
from contextlib import contextmanager

from .base import Storage
from .local import LocalStorage

_LOCAL = LocalStorage()
_BY_SCHEME: dict[str, Storage] = {}


def storage_for(path: str) -> Storage:
    """The one that is registered for the scheme of `scheme://...`; for any other path, the local one."""
    scheme, separator, _ = path.partition("://")
    return _BY_SCHEME.get(scheme, _LOCAL) if separator else _LOCAL


@contextmanager
def registered(scheme: str, storage: Storage) -> Iterator[None]:
    """Give `storage` the paths of a scheme. It holds in this process only, and so not in workers."""
    _BY_SCHEME[scheme] = storage
    try:
        yield
    finally:
        del _BY_SCHEME[scheme]
