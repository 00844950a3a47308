"""Which storage a path belongs to."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .base import Storage
from .containers.container import ENDS_OF_CONTAINERS, Container
from .containers.format import Source
from .keyed import SCHEME, KeyedStorage
from .local import LocalStorage
from .remote import RemoteStorage, S3Storage

_SERVER = re.compile(r"([a-z][a-z0-9+.-]+)://[^/\\]*", re.IGNORECASE).match
_LOCAL = LocalStorage()
_BY_SCHEME: dict[str, Storage] = {}
_BY_SERVER: dict[str, RemoteStorage] = {}


def is_url(path: str) -> bool:
    return bool(_SERVER(path))


def host_for(path: str) -> Storage:
    """The storage of a file, or of its container. It asks no server."""
    if path.startswith(SCHEME):
        return KeyedStorage(path)
    if not (server := _SERVER(path)):
        return _LOCAL
    if storage := _BY_SCHEME.get(server[1]) or _BY_SERVER.get(server[0]):
        return storage
    kind = S3Storage if server[1].lower() in ("s3", "s3a") else RemoteStorage
    return _BY_SERVER.setdefault(server[0], kind(server[0]))


def storage_for(path: str) -> Storage:
    """A path lies in a container if one of its parts is a file that is named like one."""
    host = host_for(path)
    for end in () if isinstance(host, KeyedStorage) else ENDS_OF_CONTAINERS(path):
        with suppress(OSError, ValueError):  # The host will say the same of the whole path.
            if (status := host.stat(container := path[: end.end()])).is_file:
                return Container(Source(host, container, status.stamp))
    return host


def forget_answers() -> None:
    """Have `stat` ask the servers again."""
    for storage in list(_BY_SERVER.values()):
        storage.forget()


@contextmanager
def registered(scheme: str, storage: Storage) -> Iterator[None]:
    """Give `storage` the paths of a scheme. It holds in this process only, and so not in workers."""
    _BY_SCHEME[scheme] = storage
    try:
        yield
    finally:
        del _BY_SCHEME[scheme]
