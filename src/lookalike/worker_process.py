"""A worker process that runs calls for its parent: `Worker` is the parent's end, and `serve` the worker's.

A worker is started as a program. It is never forked, since FAISS hangs after a fork, and it never imports the
caller's script. Calls go to its standard input and replies come from its standard output, both pickled.
"""

import contextlib
import gc
import importlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO, Any, NoReturn, TypeVar

Result = TypeVar("Result")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_HEARTBEAT_SECONDS, _PING_SECONDS = 0.05, 0.5

at_parents_end: list[Callable[[], None]] = []
"""In a worker: what it does before it follows its parent."""
_replies: IO[bytes]
_sending, _last_heartbeat = threading.Lock(), 0.0


class WorkerLost(Exception):
    """A worker ended without answering. The message says how."""


class Worker:
    """Starts at once, and imports `module`. Workers that share the set `logged` repeat no log message."""

    def __init__(self, module: str, environment: Mapping[str, str], logged: set[str] | None = None) -> None:
        self._logged = set() if logged is None else logged
        self._last_heard, self._hung = 0.0, False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Result], *arguments: Any, timeout: float | None = None) -> Result:
        """One call at a time. The worker is lost if the call raises, or has no `heartbeat` for `timeout` seconds."""
        process, done = self._process, threading.Event()
        assert process.stdin and process.stdout
        self._last_heard = time.monotonic()
        if timeout:
            threading.Thread(target=self._watchdog, args=(timeout, done), daemon=True).start()
        try:
            pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            while True:
                match pickle.load(process.stdout):
                    case "result", result:
                        return result
                    case "heartbeat":
                        self._last_heard = time.monotonic()
                    case "log", level, message if message not in self._logged:
                        self._logged.add(message)
                        logging.getLogger("lookalike").log(level, message)
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise WorkerLost(
                f"hung for {timeout:g} s" if self._hung else f"crashed with status {process.returncode}"
            ) from None
        except BaseException:  # After Ctrl-C, its reply would be taken for that of the next call.
            self.close()
            raise
        finally:
            done.set()

    def _watchdog(self, timeout: float, done: threading.Event) -> None:
        while (left := self._last_heard + timeout - time.monotonic()) > 0:
            if done.wait(left):
                return
        self._hung = True
        self.kill()

    def kill(self) -> None:
        """For another thread, to make a call that is under way fail. `close` must follow."""
        self._process.kill()

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self.kill()
        self._process.wait()


def heartbeat() -> None:
    """In a worker: say that a long call is making progress. Cheap enough to call in a loop."""
    global _last_heartbeat
    if time.monotonic() > _last_heartbeat + _HEARTBEAT_SECONDS:
        _last_heartbeat = time.monotonic()
        _send("heartbeat")


def _send(reply: object) -> None:
    try:
        with _sending:
            pickle.dump(reply, _replies, pickle.HIGHEST_PROTOCOL)
            _replies.flush()
    except OSError:
        _follow_parent()


def _follow_parent() -> NoReturn:
    for step in at_parents_end:
        step()
    os._exit(0)  # Unloading libraries is slow.


def _ping() -> None:
    """A write fails once the parent has ended, which stops a worker even in the middle of a call."""
    while True:
        time.sleep(_PING_SECONDS)
        _send("ping")


class _LogToParent(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send(("log", record.levelno, record.getMessage()))


def serve(module: str) -> None:
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    os.environ["LOOKALIKE_STANDALONE"] = "1"  # See kernels.py.
    gc.set_threshold(100_000)  # Importing Numba or torch makes many objects and no garbage.
    _replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not end up among the replies.
    logging.getLogger("lookalike").addHandler(_LogToParent())
    logging.getLogger("lookalike").setLevel(logging.INFO)
    threading.Thread(target=_ping, daemon=True).start()
    importlib.import_module(module)
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            _follow_parent()
        _send(("result", function(*arguments)))


if __name__ == "__main__":
    # The calls import this module under its own name, and `heartbeat` must find the pipe there.
    importlib.import_module("lookalike.worker_process").serve(sys.argv[1])
