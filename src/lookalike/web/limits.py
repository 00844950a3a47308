"""Limits on how often a client asks, and on how much all of them send."""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from .settings import MAX_BODY_BYTES

BURST_SECONDS = 10
"""A client that has rested may ask at once for this long's worth, as a page of thumbnails does."""
_MAX_CLIENTS = 100_000
_BODIES_AT_ONCE = 4


class RateLimit:
    """A token bucket for each client, kept as the time at which it will be full again."""

    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._full_at: dict[Hashable, float] = {}

    def allows(self, client: Hashable) -> bool:
        if not self._per_second:
            return True
        now = time.monotonic()
        full_at = max(now, self._full_at.pop(client, now))
        allowed = full_at - now <= BURST_SECONDS - 1 / self._per_second
        self._full_at[client] = full_at + allowed / self._per_second
        while len(self._full_at) > 1:  # The first is the one that has been silent for longest.
            first = next(iter(self._full_at))
            if self._full_at[first] > now and len(self._full_at) <= _MAX_CLIENTS:
                break
            del self._full_at[first]
        return allowed


class BodyLimit:
    """Bounds each body, and the memory of all that are being answered."""

    def __init__(self, most: int) -> None:
        self.most, self._free = most, _BODIES_AT_ONCE * max(most, MAX_BODY_BYTES)
        self.too_large = f"The upload is larger than the limit of {most / 1e6:g} MB; send a smaller copy."

    @contextmanager
    def counting(self, receive: Receive) -> Iterator[Receive]:
        """A chunked body states no length, so each is counted as it comes."""
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            size = len(message.get("body", b""))
            received, self._free = received + size, self._free - size
            if received > self.most:
                raise HTTPException(413, self.too_large)
            if size and self._free < 0:
                raise HTTPException(429, "Too many uploads are under way; send this one again in a moment.")
            return message

        try:
            yield counted
        finally:
            self._free += received
