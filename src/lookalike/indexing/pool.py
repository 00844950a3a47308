"""Local worker processes, which keep a crashing or hanging decoder from taking the run with it.

They are started as programs, never forked, and never import the caller's main module.
"""

import contextlib
import itertools
import logging
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import cloudpickle

from ..descriptors import Descriptor
from ..errors import LookalikeError
from .batch import Outcome, Task

PATIENCE = 120.0
"""Seconds without an answer after which a worker counts as hung."""

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_START_PATIENCE = 600.0
_BATCH_SECONDS = 0.25
_MAX_BATCH = 256


class _Lost(Exception):
    """A worker ended without answering."""


def packed(descriptors: Sequence[Descriptor]) -> bytes:
    """Descriptors as another process can load them, even those defined in a script or notebook."""
    try:
        return cloudpickle.dumps(list(descriptors))
    except (TypeError, pickle.PicklingError) as error:
        raise LookalikeError(
            f"A descriptor cannot be sent to the workers ({error}); define it in a module that they can import."
        ) from None


class _Watchdog:
    """Calls `act` after so many seconds without a sign of life. A file of many frames may take longer in all."""

    def __init__(self, patience: float, act: Callable[[], None]) -> None:
        self._patience, self._act, self._cancelled, self.fired = patience, act, threading.Event(), False
        self.postpone()
        threading.Thread(target=self._watch, daemon=True).start()

    def postpone(self) -> None:
        self._deadline = time.monotonic() + self._patience

    def cancel(self) -> None:
        self._cancelled.set()

    def _watch(self) -> None:
        while not self._cancelled.wait(self._deadline - time.monotonic()):
            if time.monotonic() >= self._deadline:
                self.fired = True
                return self._act()
        return None


class _Worker:
    def __init__(self, descriptors: bytes, told: set[str]) -> None:
        self._descriptors, self._told = descriptors, told
        self._process: subprocess.Popen[bytes] | None = None
        self._retired = False

    def run(self, tasks: Sequence[Task]) -> tuple[list[Outcome], float]:
        if not self._process and not self._retired:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )
            try:
                self._ask(self._descriptors, _START_PATIENCE)
            except _Lost as lost:
                raise LookalikeError(f"A worker process could not start ({lost}).") from None
        if self._retired:
            raise LookalikeError("The run was stopped.")
        outcomes, seconds = self._ask(pickle.dumps(tasks), PATIENCE)
        return outcomes, seconds

    def _ask(self, request: bytes, patience: float) -> list[Any]:
        process = self._process
        assert process and process.stdin and process.stdout
        watchdog = _Watchdog(patience, process.kill)
        try:
            process.stdin.write(request)
            process.stdin.flush()
            while (reply := pickle.load(process.stdout))[0] != "done":
                watchdog.postpone()
                if reply[0] == "log" and reply[2] not in self._told:
                    self._told.add(reply[2])
                    logging.getLogger("lookalike").log(*reply[1:])
            return reply[1:]
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise _Lost(
                f"hung for {patience:g} s" if watchdog.fired else f"crashed with status {process.returncode}"
            ) from None
        finally:
            watchdog.cancel()

    def retire(self) -> None:
        self._retired = True
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()
            process.wait()


class LocalPool:
    def __init__(self, descriptors: Sequence[Descriptor], workers: int) -> None:
        pickled, told = packed(descriptors), set[str]()
        self._workers = [_Worker(pickled, told) for _ in range(workers)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(workers)
        self._warm = False
        self._batch_size = 4

    def warm_up(self) -> None:
        """Start the workers now, as much work is coming."""
        if not self._warm:
            self._warm = True
            for _ in self._workers:
                self._threads.submit(self._on_a_worker, [])

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        """The outcomes of about `total` tasks, a fraction of a second's work at a time."""
        self._batch_size = 4
        ahead = 2 * len(self._workers)
        pending: dict[Future[list[Outcome]], list[Task]] = {}
        again: list[Task] = []
        while True:
            # Batches shrink towards the end, so that the workers finish together.
            size = min(self._batch_size, max(8, total // ahead))
            batch, again = again[:size] or list(itertools.islice(tasks, size)), again[size:]
            if batch:
                total -= len(batch)
                pending[self._threads.submit(self._on_a_worker, batch)] = batch
            elif not pending:
                return
            if not batch or len(pending) >= ahead:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    outcomes = future.result()
                    unfinished = pending.pop(future)[len(outcomes) :]
                    again, total = again + unfinished, total + len(unfinished)
                    yield outcomes

    def _on_a_worker(self, tasks: list[Task]) -> list[Outcome]:
        worker = self._idle.get()
        try:
            return self._isolating(worker, tasks)
        finally:
            self._idle.put(worker)

    def _isolating(self, worker: _Worker, tasks: list[Task]) -> list[Outcome]:
        """When a worker is lost, try its files one at a time to find the one at fault."""
        try:
            outcomes, seconds = worker.run(tasks)
        except _Lost as lost:
            if len(tasks) != 1:
                return [outcome for task in tasks for outcome in self._isolating(worker, [task])]
            return [Outcome(tasks[0].path, reason=f"the process that read it {lost}")]
        if outcomes:
            fitting = int(_BATCH_SECONDS * len(outcomes) / max(seconds, 1e-6))
            self._batch_size = max(1, min(fitting, 4 * self._batch_size, _MAX_BATCH))
        return outcomes

    def close(self) -> None:
        for worker in self._workers:
            worker.retire()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.stop()
