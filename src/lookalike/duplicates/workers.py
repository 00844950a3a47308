"""Running jobs on all cores.

Small pictures spend much of their time in Python, where threads wait for each other. So for many jobs all
threads but one hand theirs to a process. It is started as a program, and never imports the caller's main module.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2

from ..cores import available_cores
from ..errors import LookalikeError

_MANY, _MOST_AT_ONCE, _MOST_WORKERS = 200, 12, 16
_LARGE = 16_000_000


class Job(NamedTuple):
    run: Callable[[], Any]
    """It must survive pickling."""
    pixels: int = 0
    """How many it holds at once, if that may be many."""


class Workers:
    def __init__(self) -> None:
        self._count = min(available_cores(), _MOST_WORKERS)
        self._threads = ThreadPoolExecutor(self._count)
        self._processes: list[subprocess.Popen[bytes]] = []
        self._idle: queue.LifoQueue[subprocess.Popen[bytes]] = queue.LifoQueue()
        self._few_large = threading.Semaphore(2)
        self._opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # Every core has a job already.

    def map(self, jobs: Sequence[Job]) -> Iterator[Any]:
        """The results, in order."""
        if len(jobs) >= _MANY and not self._processes:
            self._start()
        heavy = any(job.pixels > _LARGE / 8 for job in jobs)
        size = 1 if heavy else max(1, min(_MOST_AT_ONCE, len(jobs) // (8 * self._count)))
        for results in self._threads.map(
            self._run, (jobs[at : at + size] for at in range(0, len(jobs), size))
        ):
            yield from results

    def _start(self) -> None:
        from ..indexing.pool import ONE_THREAD

        command = [sys.executable, "-P", "-m", __name__]
        settings = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        for _ in range(self._count - 1):
            self._processes.append(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings)
            )
            self._idle.put(self._processes[-1])

    def _run(self, jobs: Sequence[Job]) -> list[Any]:
        with self._few_large if jobs[0].pixels > _LARGE else contextlib.nullcontext():
            try:
                process = self._idle.get_nowait()
            except queue.Empty:
                return [job.run() for job in jobs]
            assert process.stdin and process.stdout
            try:
                pickle.dump([job.run for job in jobs], process.stdin)
                process.stdin.flush()
                results = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise LookalikeError(
                    "A worker process ended, perhaps for lack of memory; run the command again."
                ) from None
            self._idle.put(process)
            return results

    def close(self) -> None:
        cv2.setNumThreads(self._opencv_threads)
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with contextlib.suppress(BrokenPipeError):
                process.communicate()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    with contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump([run() for run in pickle.load(sys.stdin.buffer)], replies)
            replies.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
