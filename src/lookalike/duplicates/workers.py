"""Running jobs on all cores.

Small pictures spend much of their time in Python, where threads wait for each other. So for many jobs all
threads but one hand theirs to a process.
"""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2

from ..cores import available_cores
from ..errors import LookalikeError
from ..storage.base import AT_ONCE
from ..worker_process import ONE_THREAD, Worker, WorkerLost

MANY_JOBS = 200
"""Fewer are not worth starting a process for."""
_MOST_AT_ONCE, _MOST_WORKERS = 12, 16
_LARGE = 16_000_000


class Job(NamedTuple):
    run: Callable[[], Any]
    """It must survive pickling."""
    pixels: int = 0
    """How many it holds at once, if that may be many."""
    streams: bool = False
    """Whether it reads videos. It then stays on a thread, need not be pickled, and calls `Workers.check` often."""


class Workers:
    def __init__(self) -> None:
        self._count = min(available_cores(), _MOST_WORKERS)
        self._threads = ThreadPoolExecutor(self._count)
        self._waiting_threads = ThreadPoolExecutor(AT_ONCE)
        self._processes: list[Worker] = []
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._few_large = threading.Semaphore(2)
        self._closed = False
        self._opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # Every core has a job already.

    def map(self, jobs: Sequence[Job], download: bool = False) -> Iterator[Any]:
        """The results, in order. Jobs that `download` mostly wait, and so get more threads."""
        if sum(not job.streams for job in jobs) >= MANY_JOBS and not self._processes:
            for _ in range(self._count - 1):
                self._processes.append(Worker(__name__, ONE_THREAD))
                self._idle.put(self._processes[-1])
        heavy = any(job.streams or job.pixels > _LARGE / 8 for job in jobs)
        size = 1 if heavy else max(1, min(_MOST_AT_ONCE, len(jobs) // (8 * self._count)))
        for results in (self._waiting_threads if download and not heavy else self._threads).map(
            self._run, (jobs[at : at + size] for at in range(0, len(jobs), size))
        ):
            yield from results

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        if jobs[0].streams:
            return _run_all(jobs)
        with self._few_large if jobs[0].pixels > _LARGE else contextlib.nullcontext():
            try:
                process = self._idle.get_nowait()
            except queue.Empty:
                return _run_all(jobs)
            try:
                results = process.call(_run_all, jobs)
            except WorkerLost:
                raise LookalikeError(
                    "A worker process ended, perhaps for lack of memory; run the command again."
                ) from None
            self._idle.put(process)
            return results

    def check(self) -> None:
        """End a long job once nobody waits for it."""
        if self._closed:
            raise CancelledError

    def close(self) -> None:
        self._closed = True
        cv2.setNumThreads(self._opencv_threads)
        for process in self._processes:
            process.kill()
        for threads in (self._threads, self._waiting_threads):
            threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()


def _run_all(jobs: Sequence[Job]) -> list[Any]:
    return [job.run() for job in jobs]
