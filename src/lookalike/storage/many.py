"""Going through many files where each request is slow, or where their order matters."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .base import AT_ONCE, Entry, Located, Storage, place_in
from .containers.container import ENDS_OF_CONTAINERS, STREAMS
from .paths import is_remote, scan
from .registry import host_for

Result = TypeVar("Result")


def _outer_file(path: str) -> str:
    """The container of a member, by its name; any other path as it is."""
    end = next(ENDS_OF_CONTAINERS(path), None)
    return path[: end.end()] if end else path


def is_fetched_alone(path: str) -> bool:
    """Whether reading it is a request of its own. Parquet and gzip are streams, which threads would only rewind."""
    return is_remote(path) and not _outer_file(path).lower().endswith(STREAMS)


def look_ahead(paths: Iterable[str]) -> None:
    """Ask the servers about all these files at once, as `stat` is about to be called for each."""
    by_host = defaultdict[Storage, set[str]](set)
    for path in filter(is_remote, paths):
        by_host[host_for(path)].add(_outer_file(path))
    for host, files in by_host.items():
        host.look_ahead(files)


def read_each(read: Callable[[str], Result], paths: Sequence[str]) -> Iterator[Result]:
    """As `map`. If the files are on a server, the next few are being read while the caller works on one."""
    if not any(map(is_fetched_alone, paths)):
        yield from map(read, paths)
        return
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        futures = (threads.submit(read, path) for path in paths)
        ahead = deque(itertools.islice(futures, AT_ONCE))
        while ahead:
            result = ahead.popleft().result()
            ahead.extend(itertools.islice(futures, 1))
            yield result
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def scan_each(folders: Sequence[str]) -> Iterator[Iterator[Entry]]:
    """For each of a server's folders its `scan`, whose first request has been made ahead."""

    def started(folder: str) -> Iterator[Entry]:
        entries = scan(folder)
        try:
            return itertools.chain([next(entries)], entries)
        except (StopIteration, OSError):  # Whoever goes through it will meet the same.
            return scan(folder)

    return read_each(started, folders)


def reading_order(path: str) -> tuple[str, list[int]]:
    """A sort key: by path, but members as they lie in their container, which may be slow to go back in."""
    return (_outer_file(path), place_in(path.stamp)) if isinstance(path, Located) else (path, [])
