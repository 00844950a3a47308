"""Describing images on a Ray cluster whose nodes see the same file system."""

import contextlib
import functools
import itertools
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..descriptors import Descriptor
from ..errors import LookalikeError
from ..version import __version__
from .batch import Outcome, Task
from .pool import LocalPool, pickle_descriptors
from .ray_session import extend_path, first_line, plugin_folders, ray_session

_BATCH = 256
_NETWORK_BATCH = 32
_AHEAD = 3
"""Batches under way for each core: enough that none waits, and that a cluster which can grow sees a demand."""
_RECOUNT = 64
"""Nodes come and go, so the cores are counted again after so many batches."""


def _identities(descriptors: Sequence[Descriptor], slots: set[int]) -> list[str]:
    chosen = [descriptors[slot] for slot in sorted(slots)]
    return [__version__, *(each.network.identity() for each in chosen if each.network)]


@functools.lru_cache(maxsize=1)
def _node_pool(pickled: bytes) -> tuple[list[Descriptor], LocalPool]:
    """Ray would retry a file that crashes its decoder for ever; a local worker names it and goes on."""
    descriptors = pickle.loads(pickled)
    return descriptors, LocalPool(descriptors, 1)


def _describe(request: bytes, pickled: bytes, folders: list[str]) -> list[Outcome] | str:
    extend_path(folders)
    return describe_on_node(request, lambda: _node_pool(pickled))


def describe_on_node(
    request: bytes, start: Callable[[], tuple[list[Descriptor], Any]]
) -> list[Outcome] | str:
    """The outcomes of a batch from the pool that `start` gives, or why the node cannot do the work."""
    tasks, expected = pickle.loads(request)
    try:
        descriptors, pool = start()
        found = _identities(descriptors, {slot for task in tasks for slot in task.wanted})
        if found != expected:
            return f"it has {', '.join(found)} and not {', '.join(expected)}; install the same there"
        return [outcome for batch in pool.run(iter(tasks), 2 * _BATCH) for outcome in batch]
    except (LookalikeError, ImportError) as error:
        return str(error)


class RayPool:
    def __init__(self, descriptors: Sequence[Descriptor], address: str) -> None:
        self._descriptors = list(descriptors)
        with contextlib.ExitStack() as undo:
            # Ray prints news of its nodes to standard output, which is for results.
            undo.enter_context(contextlib.redirect_stdout(sys.stderr))
            self._ray = undo.enter_context(ray_session(address))
            self._undo = undo.pop_all()
        # Ray's plain tasks, since Ray Data takes seconds to load on every node. Lost nodes are retried for ever.
        self._remote = self._ray.remote(num_cpus=1, max_retries=-1)(_describe)

    def warm_up(self) -> None:
        """Ray starts its own workers."""

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        folders = plugin_folders()
        pickled, pending = pickle_descriptors(self._descriptors), list[Any]()
        try:
            for turn in itertools.count():
                if turn % _RECOUNT == 0:
                    ahead = _AHEAD * max(1, int(self._ray.cluster_resources().get("CPU", 1)))
                # Batches shrink towards the end, so that the nodes finish together.
                while len(pending) < ahead and (batch := self._batch(tasks, max(8, total // ahead))):
                    total -= len(batch)
                    pending.append(self._remote.remote(self._request(batch), pickled, folders))
                if not pending:
                    return
                (done,), pending = self._ray.wait(pending)
                if isinstance(answer := self._ray.get(done), str):
                    raise LookalikeError(f"A Ray node cannot do the work: {answer}.")
                yield answer
        except self._ray.exceptions.RayError as error:
            raise LookalikeError(f"Ray failed: {first_line(error)} Run the command again to go on.") from None
        finally:
            for each in pending:  # The caller's own Ray session outlives the run.
                self._ray.cancel(each)

    def _batch(self, tasks: Iterator[Task], most: int) -> list[Task]:
        batch = list(itertools.islice(tasks, 1))
        slow = any(task.ocr or any(self._descriptors[slot].network for slot in task.wanted) for task in batch)
        return batch + list(itertools.islice(tasks, min(most, _NETWORK_BATCH if slow else _BATCH) - 1))

    def _request(self, tasks: list[Task]) -> bytes:
        expected = _identities(self._descriptors, {slot for task in tasks for slot in task.wanted})
        return pickle.dumps((tasks, expected))

    def close(self) -> None:
        self._undo.close()
