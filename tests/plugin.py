"""Descriptors that let tests see, slow down or break what workers do. Loaded through LOOKALIKE_PLUGINS."""

import os
import signal
import sys
import time

import lookalike

CRASH_WIDTH, HANG_WIDTH, FAIL_WIDTH = 41, 42, 43


@lookalike.register("spy", distance="l2")
def spy(pixels, pause=0.0):
    """Mean colour. It notes each call in SPY_LOG, and misbehaves on pictures of certain widths."""
    if log := os.environ.get("SPY_LOG"):
        with open(log, "a") as file:
            file.write(".")
    width = pixels.shape[1]
    if width == CRASH_WIDTH:
        os.kill(os.getpid(), signal.SIGSEGV)
    if width == FAIL_WIDTH:
        raise ZeroDivisionError("on purpose")
    if "worker" in sys.argv[0]:
        print("noise from a library")
    time.sleep(3600 if width == HANG_WIDTH else pause)
    return pixels.mean(axis=(0, 1))
