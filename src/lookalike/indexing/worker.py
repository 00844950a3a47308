"""What an indexing worker process runs."""

import pickle
import time

from ..descriptors import Descriptor
from ..worker_process import heartbeat
from .batch import Outcome, Task, describe_batch

_descriptors: list[Descriptor] = []


def load_descriptors(pickled: bytes) -> None:
    _descriptors[:] = pickle.loads(pickled)


def describe(tasks: list[Task]) -> tuple[list[Outcome], float]:
    """The outcomes, and the seconds that they took."""
    start = time.perf_counter()
    return describe_batch(_descriptors, tasks, heartbeat), time.perf_counter() - start
