"""How every pixel loop and scan is compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event

Kernel = Callable[..., Any]


def kernel(function: Kernel) -> Kernel:
    """Compile on first use, with IEEE arithmetic. Serial and without the GIL, so safe on any thread."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def summing_kernel(function: Kernel) -> Kernel:
    """Like `kernel`, but float sums may be reordered, which lets them use vector instructions."""
    reordering = {"reassoc", "contract", "nsz", "arcp"}
    return numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=reordering)(function)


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
