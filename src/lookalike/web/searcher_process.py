"""The program that searches for the server. Queries come in and results go out, pickled, until its input ends."""

import gc
import logging
import os
import pickle
import signal
import sys
from contextlib import suppress
from typing import Any

from lookalike import Index, LookalikeError, Query, Results

LENGTH_BYTES = 8


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(LENGTH_BYTES) + data


def _next() -> Any:
    sys.stdin.buffer.read(LENGTH_BYTES)
    return pickle.load(sys.stdin.buffer)


def _answer(index: Index, query: Query) -> Results | Exception:
    try:
        results = index.search(query)
    except Exception as error:  # Another library's may not survive a pickle.
        return error if isinstance(error, LookalikeError) else RuntimeError(repr(error))
    return Results(results, results.method, results.notes)  # Without the query's pictures.


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A service manager sends it to every process at once.
    gc.set_threshold(100_000)  # Importing Numba makes many objects and no garbage.
    logging.getLogger("lookalike").addHandler(logging.NullHandler())  # The results have the notes.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # The server has ended.
        kind, folders, partial, query = _next()
        index = kind(folders, partial=partial)
        while True:
            replies.write(framed(_answer(index, query)))
            replies.flush()
            query = _next()
    os._exit(0)
