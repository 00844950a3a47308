"""Describing images on a Ray cluster whose nodes see the same file system."""

import contextlib
import functools
import itertools
import logging
import os
import pickle
import socket
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..descriptors import Descriptor
from ..errors import LookalikeError, UsageError
from ..version import __version__
from .batch import Outcome, Task
from .pool import LocalPool, packed

_BATCH = 256
_NETWORK_BATCH = 32
_BATCHES_A_ROUND = 1024
"""Tasks go out a round at a time, which bounds the driver's memory."""


def _identities(descriptors: Sequence[Descriptor], places: set[int]) -> list[str]:
    chosen = [descriptors[place] for place in sorted(places)]
    return [__version__, *(each.weights(**each.parameters) for each in chosen if each.weights)]


@functools.lru_cache(maxsize=1)
def _node_pool(pickled: bytes) -> tuple[list[Descriptor], LocalPool]:
    """Ray would retry a file that crashes its decoder for ever; a local worker names it and goes on."""
    descriptors = pickle.loads(pickled)
    return descriptors, LocalPool(descriptors, 1)


def _describe_row(row: dict[str, bytes], pickled: bytes, folders: list[str]) -> dict[str, bytes]:
    sys.path += [folder for folder in folders if folder not in sys.path]
    tasks, expected = pickle.loads(row["tasks"])
    try:
        descriptors, pool = _node_pool(pickled)
        found = _identities(descriptors, {place for task in tasks for place in task.wanted})
        if found != expected:
            raise LookalikeError(
                f"it has {', '.join(found)} and not {', '.join(expected)}; install the same there"
            )
        answer: Any = [outcome for batch in pool.run(iter(tasks), 2 * _BATCH) for outcome in batch]
    except (LookalikeError, ImportError) as error:
        answer = str(error)
    return {"answer": pickle.dumps(answer)}


class RayPool:
    def __init__(self, descriptors: Sequence[Descriptor], address: str) -> None:
        if address == "local":
            raise UsageError("--ray joins a running cluster; to use this machine alone, leave it out.")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
            import ray.data
        except ImportError:
            raise LookalikeError(
                '--ray needs the ray extra: run `pip install ".[ray]"` in the clone.'
            ) from None
        self._ray: Any = ray
        self._descriptors = list(descriptors)
        self._undo = contextlib.ExitStack()
        if not ray.is_initialized():
            _check_reachable(address)
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise LookalikeError(
                    f"Cannot join the Ray cluster at {address}: {_first_line(error)}"
                ) from None
            # Ray prints news of its nodes to standard output, which is for results.
            self._undo.enter_context(contextlib.redirect_stdout(sys.stderr))
            self._undo.callback(ray.shutdown)
            ray.data.DataContext.get_current().enable_progress_bars = False
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)

    def warm_up(self) -> None:
        """Ray starts its own workers."""

    def run(self, tasks: Iterator[Task], total: int) -> Iterator[list[Outcome]]:
        # Plug-ins lie on the shared file system, where the driver found them.
        folders = [
            os.path.abspath(path) for path in sys.path if not path.startswith((sys.prefix, sys.base_prefix))
        ]
        arguments = [packed(self._descriptors), folders]
        cores = max(1, int(self._ray.cluster_resources().get("CPU", 1)))
        while chosen := list(itertools.islice(tasks, _BATCH * _BATCHES_A_ROUND)):
            slow = any(self._descriptors[place].weights for place in chosen[0].wanted)
            size = max(1, min(_NETWORK_BATCH if slow else _BATCH, len(chosen) // (4 * cores)))
            rows = [self._row(chosen[start : start + size]) for start in range(0, len(chosen), size)]
            dataset = self._ray.data.from_items(rows, override_num_blocks=len(rows))
            try:
                for row in dataset.map(_describe_row, fn_args=arguments).iter_rows():
                    if isinstance(answer := pickle.loads(row["answer"]), str):
                        raise LookalikeError(f"A Ray node cannot do the work: {answer}.")
                    yield answer
            except self._ray.exceptions.RayError as error:
                raise LookalikeError(
                    f"Ray failed: {_first_line(error)} Run the command again to go on."
                ) from None

    def _row(self, tasks: list[Task]) -> dict[str, bytes]:
        expected = _identities(self._descriptors, {place for task in tasks for place in task.wanted})
        return {"tasks": pickle.dumps((tasks, expected))}

    def close(self) -> None:
        self._undo.close()


def _check_reachable(address: str) -> None:
    """Ray itself goes on trying a wrong address for many minutes."""
    host, _, port = address.rpartition(":")
    if address == "auto":
        return
    if not (host and port.isdecimal() and int(port) < 65536) or "://" in host:
        raise UsageError(f"--ray takes HOST:PORT of the cluster's head node, or auto, not {address!r}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise LookalikeError(
            f"No Ray cluster answers at {address} ({error.strerror or error}); start one with `ray start --head`."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
