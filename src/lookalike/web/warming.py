"""Warming the caches after each commit, so that searches do not wait while the index grows."""

import asyncio
import time
from contextlib import suppress

from lookalike import LookalikeError

from .service import Service

_LOOK_SECONDS = 0.05
_INTEREST_SECONDS = 5.0
"""An open page asks for the overview more often than this."""


async def keep_warm(service: Service) -> None:
    """At the start, while the browser opens; then after each change, for as long as a page is open."""
    edition, rest = None, 0.0
    while True:
        if edition is None or time.monotonic() < service.looked_at + _INTEREST_SECONDS:
            start = time.monotonic()
            edition = await service.work(_warm, service, edition)
            rest = time.monotonic() - start  # It never takes over half of a core.
        await asyncio.sleep(max(_LOOK_SECONDS, rest))


def _warm(service: Service, warmed: str | None) -> str:
    edition = ""
    with suppress(LookalikeError):  # A request will meet it too, and say so.
        if (edition := service.overview().edition) != warmed:
            for hit in service.index.browse(limit=1):
                service.index.search(hit, k=1)
    return edition
