"""How many things can run at once, and running them so."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Future[Result]]]:
    """Each item with its work, which runs on a thread for each core. Only a few items are drawn ahead.

    Decoders, kernels and networks all release the GIL, and threads start at once.
    """
    cores, waiting = available_cores(), deque[tuple[Item, Future[Result]]]()
    threads = ThreadPoolExecutor(cores)
    try:
        for item in items:
            waiting.append((item, threads.submit(work, item)))
            if len(waiting) > 4 * cores:
                yield waiting.popleft()
        yield from waiting
    finally:
        threads.shutdown(cancel_futures=True)
