"""Long jobs: one at a time, beside the searches, and remembered until the index changes."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from starlette.exceptions import HTTPException

from ..indexing.report import Progress

MAX_JOBS = 8


@dataclass
class Status:
    """How far a job that is still running has got."""

    step: str = "Starting"
    done: int = 0
    total: int | None = None


@dataclass
class _Job:
    edition: str
    future: Future[Any] = field(default_factory=Future)
    status: Status = field(default_factory=Status)
    delivered: bool = False


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job] = {}
        self._worker = ThreadPoolExecutor(1)

    async def outcome(
        self, key: Hashable, edition: str, work: Callable[[Progress], Any], wait: float | None
    ) -> Any:
        """What `work` returns, or its `Status` if that takes longer than `wait` seconds."""
        job = self._jobs.get(key)
        # An outdated result is still delivered once, or none would be while images keep arriving.
        if not job or (job.delivered and (job.edition != edition or job.future.exception())):
            job = self._start(key, edition, work)
        waited = 0.0
        while not job.future.done():
            if wait is not None and waited >= wait:
                return job.status
            await asyncio.sleep(0.02)
            waited += 0.02
        job.delivered = True
        return job.future.result()

    def _start(self, key: Hashable, edition: str, work: Callable[[Progress], Any]) -> _Job:
        self._jobs.pop(key, None)
        if len(self._jobs) >= MAX_JOBS:
            finished = [each for each, job in self._jobs.items() if job.future.done()]
            if not finished:
                raise HTTPException(429, f"{MAX_JOBS} long jobs are waiting already; ask again later.")
            del self._jobs[finished[0]]
        job = self._jobs[key] = _Job(edition)

        def progress(step: str, done: int, total: int | None) -> None:
            job.status = Status(step, done, total)

        job.future = self._worker.submit(work, progress)
        return job

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
