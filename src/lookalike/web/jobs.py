"""Long jobs: one at a time, beside the searches, and remembered until the index changes."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException

from lookalike import Progress

MAX_JOBS = 8
_POLL_SECONDS = 0.02


@dataclass
class Status:
    """How far a job that is still running has got."""

    step: str = "Starting"
    done: int = 0
    total: int | None = None


class Job:
    def __init__(self, edition: str, work: Callable[[Progress], Any], worker: ThreadPoolExecutor) -> None:
        self.edition, self.status, self.delivered = edition, Status(), False
        self.future: Future[Any] = worker.submit(work, self._progress)

    def _progress(self, step: str, done: int, total: int | None) -> None:
        self.status = Status(step, done, total)

    async def result(self, wait: float | None) -> Any:
        """What the work returned, or None if it takes more than `wait` further seconds."""
        deadline = time.monotonic() + (math.inf if wait is None else wait)
        while not self.future.done():
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(_POLL_SECONDS)
        self.delivered = True
        return self.future.result()


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job] = {}
        self._worker = ThreadPoolExecutor(1)

    def get(self, key: Hashable, edition: str, work: Callable[[Progress], Any]) -> Job:
        """The job of that key, which is started unless it is running or its result still holds."""
        job = self._jobs.pop(key, None)
        # An outdated result is still delivered once, or none would be while images keep arriving.
        if not job or (job.delivered and (job.edition != edition or job.future.exception())):
            self._make_room()
            job = Job(edition, work, self._worker)
        self._jobs[key] = job
        return job

    def _make_room(self) -> None:
        if len(self._jobs) >= MAX_JOBS:
            finished = [key for key, job in self._jobs.items() if job.future.done()]
            if not finished:
                raise HTTPException(429, f"{MAX_JOBS} long jobs are waiting already; ask again later.")
            del self._jobs[finished[0]]

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
