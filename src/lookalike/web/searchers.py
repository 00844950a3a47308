"""Searches on all cores. Much of a search is Python, so that takes processes and not threads.

They only search. Uploads, jobs, limits and metrics stay in the server's process, so there is one of each.
"""

import asyncio
import logging
import os
import pickle
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException

from lookalike import Index, Query, Results

from .searcher_process import LENGTH_BYTES, framed

_DEPTH = 2
"""A worker is sent its next search before it has finished one, so that it never waits for the server."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")
_KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(2**24), "MALLOC_TRIM_THRESHOLD_": str(2**25)}
"""Else glibc hands each search's arrays back to the system, and the next takes hundreds of page faults."""


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._requests, self._replies = process, process.stdin, process.stdout
        self.waiting = deque[asyncio.Future[Any]]()

    def ask(self, message: object) -> asyncio.Future[Any]:
        self._requests.write(framed(message))
        self.waiting.append(asyncio.get_running_loop().create_future())
        return self.waiting[-1]

    async def receive(self) -> None:
        length = int.from_bytes(await self._replies.readexactly(LENGTH_BYTES))
        reply = pickle.loads(await self._replies.readexactly(length))
        if not (future := self.waiting.popleft()).cancelled():
            future.set_result(reply)

    async def close(self) -> None:
        for future in self.waiting:
            if not future.cancelled():
                future.set_result(HTTPException(500, "The process that searched has ended; ask again."))
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.communicate()


class Searchers:
    """A search that comes alone runs on one of the server's `threads`. Workers start once searches overlap."""

    def __init__(self, index: Index, most: int | None, threads: Callable[..., Awaitable[Results]]) -> None:
        most = most or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
        # Shards search in processes of their own, which each worker would start again.
        self._index, self._most, self._threads = index, most if most > 1 and not index.shards else 0, threads
        self._ready: list[_Worker] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._places, self._under_way = asyncio.Semaphore(0), 0

    def __len__(self) -> int:
        return len(self._ready)

    async def __call__(self, query: Query) -> Results:
        self._under_way += 1
        try:
            if self._under_way > 1:
                if len(self._tasks) < min(self._most, self._under_way):
                    self._tasks.add(task := asyncio.create_task(self._keep_worker(query)))
                    task.add_done_callback(self._tasks.discard)
                if self._ready and (results := await self._by_worker(query)) is not None:
                    return results
            return await self._threads(self._index.search, query)
        finally:
            self._under_way -= 1

    async def _by_worker(self, query: Query) -> Results | None:
        async with self._places:
            if not self._ready:
                return None
            reply = await min(self._ready, key=lambda worker: len(worker.waiting)).ask(query)
        if isinstance(reply, Exception):
            raise reply
        return reply

    async def _keep_worker(self, first: Query) -> None:
        """It is ready once it has answered `first`, for which it loads its model and matrices."""
        worker = _Worker(await _started())
        try:
            worker.ask((type(self._index), self._index.folders, self._index.partial, first))
            await worker.receive()
            self._ready.append(worker)
            for _ in range(_DEPTH):
                self._places.release()
            while True:
                await worker.receive()
        except asyncio.IncompleteReadError:
            logging.getLogger("lookalike").error("A process that searched has ended unexpectedly.")
            self._most -= worker not in self._ready  # One that cannot start would do no better next time.
        finally:
            if worker in self._ready:
                self._ready.remove(worker)
            await worker.close()

    async def close(self) -> None:
        self._most = 0
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _started() -> asyncio.subprocess.Process:
    """As a program: FAISS hangs after a fork."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", f"from {__package__}.searcher_process import main; main()"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | _ONE_THREAD | _KEEP_HEAP | {"PYTHONPATH": path},
        start_new_session=True,  # Ctrl-C is for the server, which first lets the searches end.
    )
