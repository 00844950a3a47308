"""The file system's word of what changes beneath some folders."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator

import watchfiles

from .. import storage
from ..progress import EVERY_RUN
from . import debounce

TICK_MS = 250
"""How long events are gathered before they are looked at."""

Changes = set[tuple[watchfiles.Change, str]]


def changes_in(
    folders: list[str], is_wanted: Callable[[str], bool], stop: threading.Event
) -> Generator[Changes | None, None, None]:
    """The changes of each moment, or None if the system gives no word. It ends early if some may have been lost."""
    present = [folder for folder in folders if storage.is_dir(folder)]
    while not present and not stop.wait(TICK_MS / 1000):
        yield set()
    try:
        try:
            yield from _events(present, stop, recursive=True)
        except FileNotFoundError:
            raise
        except OSError:
            # One folder that cannot be read, or one too many, fails a whole tree. So name each that is needed.
            watched = set(_readable(present, is_wanted))
            for changes in _events(sorted(watched), stop, recursive=False):
                yield changes
                folders_now = (path for _, path in changes if storage.is_dir(path) and is_wanted(path))
                if any(path not in watched and storage.is_readable(path) for path in folders_now):
                    return
    except (
        FileNotFoundError,
        PermissionError,
        RuntimeError,
    ):  # A folder went just now, or a name is not UTF-8.
        stop.wait(debounce.QUIET)
    except OSError as error:
        logging.getLogger("lookalike").warning(
            f"The system cannot watch {', '.join(present)} ({error}), so it is walked again and again. "
            "On Linux, raise fs.inotify.max_user_watches to spare that.",
            extra=EVERY_RUN,
        )
        while not stop.wait(TICK_MS / 1000):
            yield None


def _events(folders: list[str], stop: threading.Event, recursive: bool) -> Iterator[Changes]:
    return watchfiles.watch(
        *folders,
        watch_filter=None,
        debounce=TICK_MS,
        rust_timeout=TICK_MS,
        yield_on_timeout=True,
        stop_event=stop,
        recursive=recursive,
        ignore_permission_denied=False,  # It would swallow every error, and leave the rest of the tree unwatched.
    )


def _readable(roots: list[str], is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """Each folder once, however links loop."""
    seen, stack = set(), list(roots)
    while stack:
        folder = stack.pop()
        try:
            if (target := storage.resolve(folder)) in seen:
                continue
            inner = [entry.path for entry in storage.scan(folder) if entry.is_dir()]
        except OSError:
            continue
        seen.add(target)
        stack += filter(is_wanted, inner)
        yield folder
