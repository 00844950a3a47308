"""How every pixel loop and scan is compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import caching, event
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Kernel = Callable[..., Any]

_QUICK_CACHE_TESTED = [(0, 68)]
"""It relies on Numba's internals, so other versions keep the usual cache."""


class _QuickCache(caching.FunctionCache):
    """Loads compiled code without first importing all that compiling needs, which is a third of a search."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def _compiled(function: Kernel, fastmath: set[str] | bool) -> Kernel:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    if numba.version_info.short in _QUICK_CACHE_TESTED:
        dispatcher._cache = _QuickCache(function)
    else:
        dispatcher.enable_caching()
    return dispatcher


def kernel(function: Kernel) -> Kernel:
    """Compile on first use, with IEEE arithmetic. Serial and without the GIL, so safe on any thread."""
    return _compiled(function, fastmath=False)


def summing_kernel(function: Kernel) -> Kernel:
    """Like `kernel`, but float sums may be reordered, which lets them use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _count_ones(_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


count_ones: Any = intrinsic(_count_ones)
"""For use inside kernels: the processor's own count of set bits."""


def frozen(array: np.ndarray, dtype: np.typing.DTypeLike | None = None) -> np.ndarray:
    """A contiguous, read-only view. Numba compiles once per array flavour, so kernels get only this one."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, _: event.Event) -> None:
        if not self.told:
            self.told = True
            logging.getLogger("lookalike").info("Compiling for this processor; later runs reuse the result.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
