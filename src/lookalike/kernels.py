"""How every pixel loop and scan is compiled."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import intrinsic

Kernel = Callable[..., Any]


def _compiled(function: Kernel, fastmath: set[str] | bool) -> Kernel:
    compile_with = functools.partial(numba.njit, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        return compile_with(cache=True)(function)
    except RuntimeError:  # Numba found no folder that it may write to.
        return compile_with()(function)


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
