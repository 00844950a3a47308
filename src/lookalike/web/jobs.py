"""Long jobs: one at a time, beside the searches, and remembered until the index or its files change."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from starlette.exceptions import HTTPException

from lookalike import Progress

from .recent import Recent

MAX_JOBS = 8
GONE = "The server no longer holds that list; ask for it again."
_POLL_SECONDS = 0.02
_STILL_WAITING = 10.0
"""Seconds after a request for which a program counts as waiting for its job."""

Work = Callable[[Progress], Any]
Key = tuple[str, *tuple[Hashable, ...]]
"""The kind of job, then its options."""


@dataclass
class Status:
    """How far a job that is still running has got."""

    step: str = "Starting"
    done: int = 0
    total: int | None = None
    run: str | None = None


def run_name(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(12)}"


class Job:
    def __init__(self, kind: str, edition: str, work: Work, worker: ThreadPoolExecutor) -> None:
        self.name, self.edition = run_name(kind), edition
        self.status = Status(run=self.name)
        self.clients: set[str | None] = set()
        self._awaited_until = 0.0
        self.future: Future[Any] = worker.submit(work, self._progress)

    def _progress(self, step: str, done: int, total: int | None) -> None:
        self.status = replace(self.status, step=step, done=done, total=total)

    @property
    def is_awaited(self) -> bool:
        return time.monotonic() < self._awaited_until

    def answers(self, edition: str) -> bool:
        failed = self.future.done() and (self.future.cancelled() or self.future.exception())
        return self.edition == edition and not failed

    async def result(self, wait: float | None) -> Any:
        """What the work returned, or None if it takes more than `wait` further seconds."""
        deadline = time.monotonic() + (math.inf if wait is None else wait)
        while not self.future.done():
            self._awaited_until = time.monotonic() + _STILL_WAITING
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(_POLL_SECONDS)
        self._awaited_until = 0.0
        if self.future.cancelled():
            if wait is None:
                raise HTTPException(404, GONE)
            return None  # Whoever still asks has moved on, and needs no error.
        return self.future.result()


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[Key, Job] = {}
        self.named = Recent[Job](GONE, 2 * MAX_JOBS)
        self._worker = ThreadPoolExecutor(1)

    def get(self, key: Key, edition: str, work: Work, client: str | None) -> Job:
        """The job of that key, which is started unless it is running or its result still holds."""
        job = self._jobs.pop(key, None)
        # A program that repeats its request gets the outdated result, or it would get none while images arrive.
        if job and not (job.answers(edition) or (job.is_awaited and not client)):
            self._leave(job, client)
            job = None
        for other in [each for other_key, each in self._jobs.items() if other_key[0] == key[0]]:
            self._leave(other, client)
        if not job:
            self._make_room()
            job = Job(key[0], edition, work, self._worker)
        job.clients.add(client)
        self._jobs[key] = job
        self.named.add(job.name, job)
        return job

    @staticmethod
    def _leave(job: Job, client: str | None) -> None:
        """Take a client off a job, and cancel the job if it has not begun and nobody else waits for it."""
        if client:
            job.clients.discard(client)
            if not job.clients:
                job.future.cancel()

    def _make_room(self) -> None:
        self._jobs = {key: job for key, job in self._jobs.items() if not job.future.cancelled()}
        if len(self._jobs) >= MAX_JOBS:
            finished = [key for key, job in self._jobs.items() if job.future.done()]
            if not finished:
                raise HTTPException(429, f"{MAX_JOBS} long jobs are waiting already; ask again later.")
            del self._jobs[finished[0]]

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
