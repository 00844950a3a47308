"""An LRU cache, in memory, for the things that later requests refer to."""

import math
import threading
from typing import Generic, TypeVar

from starlette.exceptions import HTTPException

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """The least recently used go first. Asking for one that has gone is refused with `absence`."""

    def __init__(self, absence: str, most: int, heaviest: float = math.inf) -> None:
        self._absence, self._most, self._heaviest = absence, most, heaviest
        self._kept: dict[str, tuple[Value, int]] = {}
        self._lock = threading.Lock()

    def add(self, name: str, value: Value, weight: int = 0) -> str:
        with self._lock:
            kept = self._kept
            kept.pop(name, None)
            kept[name] = value, weight
            while len(kept) > self._most or sum(weight for _, weight in kept.values()) > self._heaviest:
                del kept[next(iter(kept))]
        return name

    def get(self, name: str) -> Value:
        with self._lock:
            if name not in self._kept:
                raise HTTPException(404, self._absence)
            self._kept[name] = self._kept.pop(name)
            return self._kept[name][0]
