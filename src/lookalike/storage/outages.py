"""Requests to a server that may fail for a moment, or be gone."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Answer = TypeVar("Answer")

PATIENCE = 60.0
"""Seconds for which an indexing run waits for a server to come back."""
_BRIEFLY = 0.5
"""The same for all else, where someone waits for an answer."""
_REST = 2.0
"""A server that was given up is asked at most once in so many seconds."""
_LONGEST_PAUSE = 2.0

NO_ANSWER = "The server does not answer"

_patient: list[None] = []


@contextmanager
def patiently() -> Iterator[None]:
    """Meanwhile, all threads sit out an outage of up to `PATIENCE` seconds."""
    _patient.append(None)
    try:
        yield
    finally:
        _patient.pop()


class Connection:
    """Repeats the requests to one server that may yet succeed, and fails at once while it is down."""

    def __init__(self) -> None:
        self._given_up: float | None = None

    def ask(self, request: Callable[[], Answer]) -> Answer:
        """Every failure is an `OSError` in our own words, as a library's may quote a secret."""
        start, pause = time.monotonic(), 0.1
        while self._given_up is None or time.monotonic() > self._given_up + _REST:
            try:
                answer = request()
            except Exception as error:  # Each of fsspec's libraries has its own kinds.
                if refusal := _refusal(error):
                    self._given_up = None
                    raise refusal from None
                if self._given_up or time.monotonic() + pause > start + (PATIENCE if _patient else _BRIEFLY):
                    self._given_up = time.monotonic()
                    break
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                self._given_up = None
                return answer
        raise OSError(errno.EHOSTUNREACH, NO_ANSWER)


def _refusal(error: Exception) -> OSError | None:
    """None if the same request may succeed later."""
    kind, status = type(error).__name__, getattr(error, "status", None)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        # fsspec's HTTP says so of a server that it cannot reach, too.
        return (
            None if isinstance(error.__cause__, OSError) else OSError(errno.ENOENT, "No such file or folder")
        )
    if isinstance(error, PermissionError) or status in (401, 403):
        return OSError(errno.EACCES, "The server denies access with these credentials")
    if any(word in kind for word in ("Credential", "Token", "Profile", "Authentication")):
        return OSError(errno.EACCES, "No valid credentials were found")
    if isinstance(error, ValueError | TypeError | NotImplementedError) or "Validation" in kind:
        return OSError(errno.EINVAL, "The address or a setting is not valid")
    if isinstance(error, OSError) and error.errno == errno.EINVAL:
        return OSError(errno.EINVAL, "The server refuses the request; check the address and the region")
    return None
