"""What follows a stream of puts now and then, on a thread of its own: the matrices get their rows and a new fit."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from ..catalogue import Catalogue
from ..errors import LookalikeError
from ..search.threads import one_blas_thread
from ..vectors import derive

_AT_ONCE_UP_TO = 128
"""So few pictures get no PCA, and their fit takes a few milliseconds."""
_COUNTED_UP_TO = 2**14
_LONGEST_LOG = 2**26

Opener = Callable[[], AbstractContextManager[Catalogue]]


def _tolerance(count: int) -> float:
    """The drift at which so many pictures are fitted anew. A small fit is quick, and suits new pictures less."""
    return 0 if count <= _AT_ONCE_UP_TO else min(max(count / 30_000, 0.02), 0.1)


def _step(count: int) -> int:
    """How many frames are put between two turns: a power of two up to 512, which adds at most half to the drift."""
    return 1 if count <= _AT_ONCE_UP_TO else 2 ** max(1, int(math.log2(count * _tolerance(count) / 2)))


def _needs_writer(catalogue: Catalogue) -> bool:
    return bool(catalogue.models.request()) or catalogue.database.log_size() > _LONGEST_LOG


class Refitter:
    def __init__(self, reading: Opener, writing: Opener) -> None:
        self._reading, self._writing = reading, writing
        self._lock, self._is_due = threading.Lock(), False
        self._thread: threading.Thread | None = None

    def follow(self, catalogue: Catalogue, before: int) -> None:
        """After puts, which found `before` frames. Whoever puts many at once waits, as that hardly slows them.

        The turns go by the frames' ids, so programs that each put one picture take theirs too.
        """
        after, count = catalogue.frames.length(), catalogue.pictures.files_up_to(_COUNTED_UP_TO)
        if after - before >= (step := _step(count)):
            derive(catalogue, _tolerance(count))
            if not _needs_writer(catalogue):
                return
        if after // step > before // step:
            with self._lock:
                self._is_due = True
                if not (self._thread and self._thread.is_alive()):  # A fork leaves a dead one.
                    self._thread = threading.Thread(target=self._run, name="lookalike-refit")
                    self._thread.start()

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._is_due:
                    self._thread = None
                    return
                self._is_due = False
            try:
                self._refit()
            except Exception as error:  # Nobody is there to catch it, and searches can do this work too.
                level = logging.DEBUG if isinstance(error, LookalikeError) else logging.WARNING
                logging.getLogger("lookalike").log(level, f"The index was not fitted anew: {error}")

    @one_blas_thread
    def _refit(self) -> None:
        with self._reading() as catalogue:
            derive(catalogue, _tolerance(catalogue.pictures.files_up_to(_COUNTED_UP_TO)))
            needs_writer = _needs_writer(catalogue)
        if needs_writer:
            with self._writing() as catalogue:  # It ends by learning again.
                catalogue.database.empty_log(1)  # While searches overlap, it would only ever grow.

    def wait(self) -> None:
        if thread := self._thread:
            thread.join()
