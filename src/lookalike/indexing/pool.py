"""A pool of local worker processes, which keep a crashing or hanging decoder from taking the run with it."""

import itertools
import pickle
import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

import cloudpickle

from ..descriptors import Descriptor
from ..errors import LookalikeError
from ..storage import is_remote
from ..worker_process import ONE_THREAD, Worker, WorkerLost
from .batch import Outcome, Task
from .worker import describe, load_descriptors

PATIENCE = 120.0
"""Seconds without a heartbeat after which a worker counts as hung."""

_START_PATIENCE = 600.0
_BATCH_SECONDS = 0.25
_REMOTE_BATCH_SECONDS = 0.8
"""Longer, as a worker waits for the first file of each batch."""
_MAX_BATCH = 256


def pickle_descriptors(descriptors: Sequence[Descriptor]) -> bytes:
    """Pickle descriptors for another process, even those defined in a script or notebook."""
    try:
        return cloudpickle.dumps(list(descriptors))
    except (TypeError, pickle.PicklingError) as error:
        raise LookalikeError(
            f"A descriptor cannot be sent to the workers ({error}); define it in a module that they can import."
        ) from None


class LocalPool:
    def __init__(self, descriptors: Sequence[Descriptor], workers: int) -> None:
        self._descriptors, self._size, self._logged = pickle_descriptors(descriptors), workers, set[str]()
        self._started: list[Worker] = []
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._starting, self._closed = threading.Lock(), False
        self._threads = ThreadPoolExecutor(workers)
        self._warm = False
        self._batch_size = 4

    def warm_up(self) -> None:
        """Start the workers now, as much work is coming."""
        if not self._warm:
            self._warm = True
            for _ in range(self._size):
                self._threads.submit(self._describe, [])

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        """The outcomes of about `total` tasks, a fraction of a second's work at a time."""
        self._batch_size = 4
        ahead = 2 * self._size
        pending: dict[Future[list[Outcome]], list[Task]] = {}
        again: list[Task] = []
        while True:
            # Batches shrink towards the end, so that the workers finish together.
            size = min(self._batch_size, max(8, total // ahead))
            batch, again = again[:size] or list(itertools.islice(tasks, size)), again[size:]
            if batch:
                total -= len(batch)
                pending[self._threads.submit(self._describe, batch)] = batch
            elif not pending:
                return
            if not batch or len(pending) >= ahead:
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    outcomes = future.result()
                    unfinished = pending.pop(future)[len(outcomes) :]
                    again, total = again + unfinished, total + len(unfinished)
                    yield outcomes

    def _describe(self, tasks: list[Task]) -> list[Outcome]:
        """When a worker is lost, try its files one at a time to find the one at fault."""
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._start_worker()
        try:
            outcomes, seconds = worker.call(describe, tasks, timeout=PATIENCE)
        except WorkerLost as lost:
            if len(tasks) != 1:
                return [outcome for task in tasks for outcome in self._describe([task])]
            return [Outcome(tasks[0].path, reason=f"the process that read it {lost}")]
        self._idle.put(worker)
        if outcomes:
            aim = _REMOTE_BATCH_SECONDS if is_remote(tasks[0].path) else _BATCH_SECONDS
            fitting = int(aim * len(outcomes) / max(seconds, 1e-6))
            self._batch_size = max(1, min(fitting, 4 * self._batch_size, _MAX_BATCH))
        return outcomes

    def _start_worker(self) -> Worker:
        with self._starting:
            if self._closed:
                raise LookalikeError("The run was stopped.")
            worker = Worker(describe.__module__, ONE_THREAD, self._logged)
            self._started.append(worker)
        try:
            worker.call(load_descriptors, self._descriptors, timeout=_START_PATIENCE)
        except WorkerLost as lost:
            raise LookalikeError(f"A worker process could not start ({lost}).") from None
        return worker

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for worker in self._started:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._started:
            worker.close()
