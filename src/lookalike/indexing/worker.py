"""A worker process: answers each batch on standard input with its outcomes on standard output."""

import gc
import logging
import os
import pickle
import signal
import sys
import time


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    os.environ["LOOKALIKE_STANDALONE"] = "1"  # See kernels.py.
    gc.set_threshold(100_000)  # Importing Numba makes many objects and no garbage.
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    last_sign = 0.0

    def still_working() -> None:
        nonlocal last_sign
        if time.monotonic() > last_sign + 0.05:  # It is called for each part of a video that is read.
            last_sign = time.monotonic()
            reply(("working",))

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            reply(("log", record.levelno, record.getMessage()))

    logger = logging.getLogger("lookalike")
    logger.addHandler(Forward())
    logger.setLevel(logging.INFO)

    from .batch import describe_batch

    try:
        descriptors = pickle.load(requests)
        reply(("done",))
        while True:
            tasks = pickle.load(requests)
            start = time.perf_counter()
            outcomes = describe_batch(descriptors, tasks, still_working)
            reply(("done", outcomes, time.perf_counter() - start))
    except (EOFError, BrokenPipeError):
        os._exit(0)  # Nothing is left to save, and unloading the libraries takes a while.


if __name__ == "__main__":
    main()
