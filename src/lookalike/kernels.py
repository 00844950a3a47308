"""Numba compilation of every pixel loop and scan, with its cache."""

import functools
import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic, typeof_impl

from .version import __version__

_SCIPY_BLAS = "scipy.linalg.cython_blas"


@contextmanager
def _without_scipy() -> Iterator[None]:
    """Before its first kernel, Numba imports SciPy's BLAS if it can. That takes 0.1 s, and no kernel uses it.

    Only in Lookalike's own processes, since a host program's kernels may want it.
    """
    hiding = "LOOKALIKE_STANDALONE" in os.environ and _SCIPY_BLAS not in sys.modules
    if hiding:
        sys.modules[_SCIPY_BLAS] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hiding:
            sys.modules.pop(_SCIPY_BLAS, None)


class Kernel:
    """A function that Numba compiles on first use. A cache that fails costs time, and nothing else."""

    __name__: str
    __qualname__: str

    def __init__(self, function: Callable[..., Any], fastmath: set[str] | bool) -> None:
        functools.update_wrapper(self, function)
        # Numba names its cache files after the function, and misses changes to helpers in other files.
        function.__qualname__ += "_v" + __version__.replace(".", "_")
        self._jit: Callable[..., Any] = functools.partial(
            numba.njit, function, nogil=True, error_model="numpy", fastmath=fastmath
        )
        self._run: Callable[..., Any] = self._first_run

    def __call__(self, *arguments: Any) -> Any:
        # Kernels touch no files, so these errors are the cache's, and come before the kernel has started.
        try:
            try:
                return self._run(*arguments)
            except (EOFError, pickle.UnpicklingError):
                self._jit(cache=True).recompile()  # Empties the damaged cache.
                return self._run(*arguments)
        except OSError:
            self._run = self.uncached
            return self._run(*arguments)

    def _first_run(self, *arguments: Any) -> Any:
        try:
            self._run = self._jit(cache=True)
        except RuntimeError:  # Numba found no folder that it may write to.
            _notice.text = "Compiling for this run only; set NUMBA_CACHE_DIR to a writable folder to keep it."
            self._run = self.uncached
        with _without_scipy():
            return self._run(*arguments)

    @functools.cached_property
    def uncached(self) -> Callable[..., Any]:
        return self._jit()

    def __reduce__(self) -> str:
        """Pickled by name, as a function is."""
        return self.__qualname__


@typeof_impl.register(Kernel)
def _type_inside_a_kernel(called: Kernel, _context: Any) -> Any:
    """The caller's cache holds the code of the kernels that it calls."""
    return numba.typeof(called.uncached)


def kernel(function: Callable[..., Any]) -> Kernel:
    """Compile on first use, with IEEE arithmetic. Serial and without the GIL, so safe on any thread."""
    return Kernel(function, fastmath=False)


def summing_kernel(function: Callable[..., Any]) -> Kernel:
    """Like `kernel`, but float sums may be reordered, which lets them use vector instructions."""
    return Kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _count_ones(_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


count_ones: Any = intrinsic(_count_ones)
"""For use inside kernels: the processor's own count of set bits."""


def frozen(array: np.ndarray, dtype: np.typing.DTypeLike | None = None) -> np.ndarray:
    """A contiguous, read-only view. Numba compiles once per array layout and flags, so kernels get only these."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


class _CompileNotice(event.Listener):
    text = "Compiling for this processor; later runs reuse the result."
    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("lookalike").info(self.text)

    def on_end(self, _: event.Event) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
