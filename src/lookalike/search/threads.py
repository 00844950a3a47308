"""Keeping BLAS on the calling thread while a search runs.

A search's matrices are small. BLAS's own threads spin between calls, and when anything else wants a core,
waiting for them makes a 3 ms search take 40.
"""

import contextlib
import threading

from threadpoolctl import ThreadpoolController


class _OneBlasThread(contextlib.ContextDecorator):
    """The setting is the whole process's, so the first search in sets it and the last out restores it."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._inside, self._undo = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._undo.enter_context(self._blas.limit(limits=1))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()


one_blas_thread = _OneBlasThread()
